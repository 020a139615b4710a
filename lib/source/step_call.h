/* The one call that --from traces: where it can begin, and when it is over. */
#pragma once

#include "ns.h"
#include "probe/probe.h"
#include "source/step_machine.h"

struct step_call {
	uint32_t tid; /* 0 until it has begun */
	uint64_t entry_sp;
	uint64_t link_pc;
	bool is_on_signal_stack;
};

/* The function's entries in the thread's process: none if its file is not mapped yet, and -1
 * if its mappings cannot be read. */
int step_call_find_entries(const struct ns_home *home, const struct probe *function, uint32_t pid,
                           uint32_t tid, uint64_t ret_pcs[MAX_BREAKPOINTS]);
/* To be asked after each step. True once it has returned, or was left by longjmp or a throw. */
bool step_call_is_over(struct step_call *call, const struct step_registers *registers,
                       bool enters_handler);
