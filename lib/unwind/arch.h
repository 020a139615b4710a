/* What a walk must know of an architecture. Each has one file. */
#pragma once

#include "unwind/state.h"

#define NO_REGISTER UINT8_MAX

struct unwind_arch {
	uint64_t sampled_mask; /* for perf_event_attr.sample_regs_user */
	uint8_t pc;
	uint8_t sp;
	uint8_t saved[SLOT_COUNT]; /* the return address's is NO_REGISTER without a link register */
	bool record_tops_frame;    /* the caller's stack pointer is just above the frame record */
	bool signs_returns;        /* a signature may fill the bits above a return address */
	struct registers (*read_sampled)(struct cursor words);
	/* The interrupted registers, from the signal frame at `sp`. False if it is not in the copy.
	 */
	bool (*read_signal_frame)(const struct stack_copy *stack, uint64_t sp,
	                          struct registers *ret);
	/* Whether the frame pointer points at this frame's own record while the rule holds. */
	bool (*keeps_frame_record)(const struct unwind_rule *rule);
};

extern const struct unwind_arch unwind_x86_64;
extern const struct unwind_arch unwind_arm64;

#ifdef __aarch64__
#define UNWIND_NATIVE (&unwind_arm64)
#else
#define UNWIND_NATIVE (&unwind_x86_64)
#endif
