/* What single-stepping must know of this architecture. Each thread is a stopped tracee. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bts.h"
#include "system/tracing.h"

#define MAX_BREAKPOINTS 4
#define MAX_WAY_BRANCHES 4

static inline bool trace_read_word(uint32_t tid, uint64_t address, uint64_t *ret)
{
	return trace_request(PTRACE_PEEKTEXT, tid, address, (uintptr_t)ret) == 0;
}

struct step_registers {
	uint64_t pc; /* of the instruction that runs next */
	uint64_t sp;
	uint64_t link_pc;          /* 0 where a call pushes its return address */
	uint64_t system_call;      /* its number, if the thread is in one */
	uint64_t next_system_call; /* the same, if it is about to make one */
};

enum step_flow {
	FLOW_STRAIGHT, /* also a repeated string instruction, which stays where it is */
	FLOW_ALWAYS_TAKEN,
	FLOW_CONDITIONAL,
	FLOW_SYSTEM_CALL,
	FLOW_PUSH_FLAGS,
	FLOW_UNREADABLE,
	FLOW_EXCLUSIVE, /* from an exclusive load to its store, which a step would make fail */
};

/* The branches that are taken on one way through an exclusive sequence. */
struct step_way {
	size_t count;
	struct branch taken[MAX_WAY_BRANCHES];
};

struct step_instruction {
	enum step_flow flow;
	uint64_t pc;
	uint64_t next_pc;
	/* Where an exclusive sequence can end, and the way to each of these places. */
	size_t exit_count;
	uint64_t exit_pcs[MAX_BREAKPOINTS];
	struct step_way ways[MAX_BREAKPOINTS];
};

/* Fails with ENOEXEC for a 32-bit thread. */
int step_read_registers(uint32_t tid, struct step_registers *ret);
struct step_instruction step_read_instruction(uint32_t tid, uint64_t pc);
/* Replaces the thread's breakpoints. They are in debug registers: the code is never written. */
int step_set_breakpoints(uint32_t tid, const uint64_t *pcs, size_t count);
/* Whether this SIGTRAP is how the kernel ends a step over a system call. */
bool step_ends_system_call(const siginfo_t *info);
/* Undoes what stepping may have left in the registers. */
void step_clean_registers(uint32_t tid);
/* The same for the flags that it has just pushed, and may pop when nobody traces it. */
int step_clean_pushed_flags(uint32_t tid);
