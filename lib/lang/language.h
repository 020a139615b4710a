/* A source of names for code that no ELF file describes. The pipeline holds a list of these, and
 * gives each frame to the first that owns its mapping. A language keeps its own state for each
 * process, and reads a process only in jobs, through the machine. Main thread only. */
#pragma once

#include "model/profile.h"
#include "process/tasks.h"
#include "unwind/walk.h"

/* The first member of each language. */
struct language {
	/* Detects its code. It is called for most frames, so it must be quick. */
	bool (*owns)(struct language *language, const struct address_space *space,
	             const struct mapping *mapping);
	/* Whether `name` has any for the process, and whether for the address. */
	bool (*has_names)(struct language *language, const struct address_space *space);
	bool (*knows)(struct language *language, const struct address_space *space, uint64_t pc);
	/* Fetches what `name` needs for a sample. `is_ending`: put off nothing any more. */
	struct pending *(*fetch)(struct language *language, const struct address_space *space,
	                         bool is_ending);
	/* Adds the frame below the stack `caller`, as one row or, with inlined calls, as several.
	 * Returns the new stack, or 0 if it has no name for the frame. */
	row_id (*name)(struct language *language, const struct address_space *space,
	               struct walk_frame frame, struct profile *profile, row_id caller);
	/* Adds the reason to the image of a frame that it had no name for. Readers word it. Returns
	 * the frame's ticket, or 0 if no name can follow. */
	uint32_t (*explain)(struct language *language, const struct address_space *space,
	                    const struct mapped_file *file, uint64_t pc, struct image_row *image);
	/* After each round, which ends at `time`: adds the names that have come for tickets. With
	 * `is_ending` it seeks them one last time, and a call after its jobs adds those. */
	void (*redeem)(struct language *language, struct profile *profile, uint64_t time,
	               bool is_ending);
	/* Once a second, just before the profile is written: forgets processes that ended. */
	void (*tidy)(struct language *language);
	void (*destroy)(struct language *language);
};

typedef VEC(struct language *) language_list;

/* NULL for native code. `mapping` may be NULL. */
static inline struct language *language_of(const language_list *languages,
                                           const struct address_space *space,
                                           const struct mapping *mapping)
{
	vec_each(language, languages) {
		if (mapping && (*language)->owns(*language, space, mapping))
			return *language;
	}
	return NULL;
}
