/* A process's memory as a machine gives it, for a job. */
#pragma once

#include "lang/chain/target_memory.h"
#include "machine/machine.h"

struct process_memory {
	struct memory memory;
	struct machine *machine;
	uint32_t pid;
};

static inline bool process_memory_read(const struct memory *memory, uint64_t address, void *ret,
                                       size_t len)
{
	const struct process_memory *process = (const struct process_memory *)memory;

	return process->machine->read_memory(process->machine, process->pid, address, ret, len) ==
	       len;
}

/* Any thread's id will do for `pid`. */
static inline struct process_memory process_memory_of(struct machine *machine, uint32_t pid)
{
	return (struct process_memory){ { process_memory_read }, machine, pid };
}
