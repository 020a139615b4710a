/* One blob of the code cache: a compiled method, or stubs. */
#pragma once

#include "lang/hotspot/hotspot_layout.h"
#include "lang/hotspot/hotspot_scopes.h"

struct java_code {
	struct fact fact;
	uint64_t start_pc;
	uint64_t stubs_pc; /* a compiled method's own stubs, which make no frame, begin here */
	uint64_t deopt_handlers[2];
	uint32_t original_pc_offset; /* in a frame that returns to one of those */
	int16_t frame_words;         /* at a call; 0 if it varies */
	frame_runs frames;
	scope_list scopes; /* empty for stubs */
	scope_runs places;
};

/* For scope_runs_make. In JDK 8, longer guesses often disagree with DebugNonSafepoints. */
static inline uint32_t java_longest_guess(const struct vm_build *build)
{
	return build->values[JDK] == OLDEST_JDK ? 128 : UINT32_MAX;
}

/* These are for a job. The first gives 0 unless a blob in use begins at the address. */
uint64_t java_code_identify(const struct vm_build *build, const struct memory *memory,
                            uint64_t blob);
/* NULL unless the address lies in a blob. For tests, `records` may ask for its debug records. */
struct fact *java_code_read(const struct vm_build *build, const struct memory *memory, uint64_t pc,
                            record_list *records);
