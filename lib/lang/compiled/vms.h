/* The processes that run HotSpot or V8, and the jobs that read their memory. Each has one job at a
 * time, and its samples wait for one that began after them. Main thread only. */
#pragma once

#include "base/shares.h"
#include "lang/vm/call_sites.h"
#include "process/tasks.h"

struct vm_process {
	struct vm vm;
	struct call_sites sites;
	uint32_t pid;
	uint32_t container;
	uint64_t reset_time;
	uint64_t proven_from;  /* nothing of an earlier time can be named; 0 until it is open */
	uint64_t readable_pc;  /* any in the VM's own file */
	enum language_gap gap; /* why it is not open, or lacks facts */
	struct pending reading;
	bool has_job; /* without one, `reading` is asked while the job is put off */
	bool is_reading_ahead;
	unsigned fetches; /* that needed a read; each round halves it */
	unsigned waiting_samples;
	unsigned early_reads;
	uint64_t asked_at; /* these two on the machine's clock */
	uint64_t lacked_at;
	size_t counted_bytes;
};

/* Set the machine in a zeroed one. It must not move. */
struct vms {
	struct machine *machine;
	struct map processes;
	struct shares counts;
	struct shares bytes;
	uint64_t ended_jobs;
	size_t reading_ahead; /* jobs from vms_begin_round */
};

/* NULL if the process is not known to have a VM. */
struct vm_process *vms_get(const struct vms *vms, const struct address_space *space);
/* The same, but it takes the VM from the mapping's file, whose tables must have one. NULL if there
 * is no room. */
struct vm_process *vms_add(struct vms *vms, const struct address_space *space,
                           const struct mapping *mapping);
/* Whether its kind may step and expand frames. If that is yet to come, something is lacking. */
static inline bool vm_process_is_open(struct vm_process *process)
{
	if (!process->vm.is_open)
		process->vm.facts.is_lacking |= !process->vm.facts.is_closed;
	return process->vm.is_open;
}

/* After look-ups for one sample: has a job read what they lacked. Returns what to wait for. */
struct pending *vms_fetch(struct vms *vms, struct vm_process *process, bool is_ending);
/* Starts a job for each busy VM. If that ends before the round's samples are taken, few of them
 * have to wait. */
void vms_begin_round(struct vms *vms);
/* Starts the jobs that were put off. */
void vms_end_round(struct vms *vms, bool is_ending);
/* Once a second. */
void vms_tidy(struct vms *vms, const struct tasks *tasks);
/* It must have no job. */
void vms_deinit(struct vms *vms);
