/* One sample's registers, stack bytes and call chain to a stack row, in two steps: the walk, after
 * which the bytes are no longer needed, and the naming. Capture thread only. */
#pragma once

#include "track/frames.h"
#include "track/rules.h"
#include "track/tasks.h"
#include "track/walk_time.h"

/* The process as it was at the time of the sample. */
struct address_space {
	uint32_t pid;
	uint32_t mnt_inode;
	uint32_t relative_pid; /* of a parked sample, whose process the tasks may forget; or 0 */
	uint64_t time;         /* on the events' clock */
	uint64_t reset_time;   /* with the pid, it tells one program from the next */
	struct maps *maps;
	bool is_denied;
	bool is_on_host;
	bool is_in_exec; /* the user registers may still be those of the former program */
};

/* A walked stack, innermost first. It borrows its frames. */
struct trace {
	const struct walk_frame *frames;
	size_t depth;
	size_t kernel_depth;
	enum walk_end end;
};

#define RECENT_STACKS 16

struct recent_frame {
	struct walk_frame frame;
	row_id stack;
};

/* The outer frames of the last stack under some maps. The next one mostly shares them. */
struct recent_stack {
	uint64_t maps_history;
	VEC(struct recent_frame) frames; /* outermost first */
};

struct stack_builder {
	struct frames frames;
	struct rules rules;
	struct walk_times times;
	struct kernel kernel;
	struct files *files;
	struct jits *jits;
	const struct tasks *tasks;
	frame_list walked;
	struct recent_stack recent[RECENT_STACKS];
};

/* The trace is valid until the next walk. Returns a file whose tables are still being fetched, and
 * with which a later walk would do better; or NULL. */
struct mapped_file *stack_walk(struct stack_builder *builder, const struct sample_event *sample,
                               const struct address_space *space, struct trace *ret);
/* The same result for user frames that come from elsewhere. */
struct mapped_file *stack_fetch(struct stack_builder *builder, const struct trace *trace,
                                const struct address_space *space);
/* False while the trace needs the kernel's names and they are still being read. */
bool stack_can_be_named(struct stack_builder *builder, const struct trace *trace, uint64_t time);
row_id stack_add(struct stack_builder *builder, const struct trace *trace,
                 const struct address_space *space);
/* Rows go into this profile from now on. */
void stack_builder_enter(struct stack_builder *builder, struct profile *profile);
void stack_builder_deinit(struct stack_builder *builder);
