/* Everything that the pipeline asks of the world apart from its events: the clock, /proc, files and
 * the kernel's names. It has three forms:
 *
 *   record/live_machine.c   this machine; jobs run on the pool, and answer later
 *   load/offline/           the one behind a perf.data file; jobs run inside machine_submit
 *   test/replay/            a scripted one, with a clock that only the script moves
 *
 * So code that submits a job must be ready for its `finish` before the call returns. A job that is
 * stuck outlives the pipeline, so a machine with threads is never freed. */
#pragma once

#include <poll.h>

#include "machine/job.h"
#include "system/cgroupfs.h"
#include "system/host.h"
#include "system/process_usage.h"
#include "system/procfs.h"
#include "system/sleeping.h"

/* Each belongs to the folder that asks the question. */
struct container_names;
struct image_tables;
struct jit_file;
struct jit_piece;
struct jit_target;
struct kernel_reading;
struct load_request;
struct locate_request;
struct located_file;
struct placement;
enum verdict;

struct machine {
	struct host_view host;
	size_t max_leases;   /* files that may be held open before a sample needs them */
	size_t awaited_jobs; /* unfinished ones of a class that is_awaited */

	uint64_t (*now)(struct machine *machine); /* monotonic; for any thread */

	/* For the main thread. The first three are as in pool.h. */
	void (*submit)(struct machine *machine, struct job *job);
	void (*promote)(struct machine *machine, struct job *job);
	size_t (*collect)(struct machine *machine);
	/* Returns at the deadline, or once a descriptor is readable or a job is done. It may append
	 * to `fds`. The result is a signal that asks the recording to stop, or 0. */
	int (*wait)(struct machine *machine, pollfd_list *fds, uint64_t deadline);
	void (*list_processes)(struct machine *machine, pid_list *ret);

	/* For jobs: any of these can hang. `scan` and `read_cpu` are NULL if it cannot tell. */
	/* `compares_text`: also find anonymous code that is a file's text, which opens files. */
	void (*scan)(struct machine *machine, bool compares_text, struct proc_snapshot *snapshot);
	/* The same for its maps alone, and NULL with `scan`. Returns the length of their text. */
	size_t (*read_maps)(struct machine *machine, bool compares_text,
	                    struct proc_snapshot *snapshot);
	/* The placement comes with what events have told, and a machine that knows better replaces
	 * that. */
	void (*place)(struct machine *machine, struct placement *placement);
	enum verdict (*name_container)(struct machine *machine, const struct placement *placement,
	                               bool is_new_cgroup, struct container_names *ret);
	/* Fails with ENOENT if the cgroup is gone. */
	int (*read_cpu)(struct machine *machine, const char *cgroup, struct cgroup_cpu *ret);
	/* Both are NULL if it cannot tell. See process_usage.h and cgroupfs.h. */
	bool (*read_usage)(struct machine *machine, bool is_last, struct process_usage *usage);
	bool (*read_pressure)(struct machine *machine, const char *cgroup, uint64_t *ret_ns);
	/* These four serve only --memory. See process_usage.h and cgroupfs.h. */
	int (*open_pagemap)(struct machine *machine, uint32_t pid);
	bool (*read_rss)(struct machine *machine, uint32_t pid, uint64_t *ret);
	uint64_t (*count_kills)(struct machine *machine); /* by the OOM killer, since the boot */
	uint64_t (*read_memory_limit)(struct machine *machine, const char *cgroup);
	void (*open)(struct machine *machine, const struct locate_request *request,
	             struct located_file *ret);
	void (*load)(struct machine *machine, const struct load_request *request,
	             struct image_tables *ret);
	void (*read_kernel)(struct machine *machine, struct kernel_reading *reading);
	void (*read_jit_file)(struct machine *machine, struct jit_file *file,
	                      const struct jit_target *target, const char *dump_path,
	                      struct jit_piece *ret);
	enum jit_gap (*attach_jvm)(struct machine *machine, const struct jit_target *target);
	/* NULL if it cannot tell. */
	struct user_place (*find_sleeper)(struct machine *machine, uint32_t tid);
	/* Likewise. */
	struct thread_queueing (*read_queueing)(struct machine *machine, uint32_t tid);
	/* These two serve only a source that takes chains. For the first, see other_memory.h. */
	size_t (*read_memory)(struct machine *machine, uint32_t pid, uint64_t address, void *ret,
	                      size_t len);
	/* A thread's id in its own pid namespace, or 0. */
	uint32_t (*inner_id)(struct machine *machine, uint32_t tid);
};

static inline uint64_t machine_now(struct machine *machine)
{
	return machine->now(machine);
}

/* Takes a job from malloc, whose first member is a struct job. */
void machine_submit(struct machine *machine, void *untyped);
/* Closes a target's file in a job. Even a close waits for the file's server, and the last one tears
 * a dead container's file system down. Takes -1. */
void machine_close(struct machine *machine, int fd, uint32_t container, uint64_t subject);
/* A job's subject for a file: its top-level directory, which stands for its mount. */
uint64_t subject_of_path(const char *path);
