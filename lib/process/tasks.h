/* Processes and threads as they were at the time of the last event applied. Events must come in
 * the order of time, which is the timeline's job. A process that execs or whose pid is used again
 * gets a new reset_time, and whatever was learnt before that time no longer applies to it. A zeroed
 * set is empty. Main thread only. */
#pragma once

#include "base/map.h"
#include "container/groups.h"
#include "process/maps_check.h"
#include "system/procfs.h"

/* How often /proc is asked about a busy process whose samples do not tell its cgroup. */
#define PLACE_AGAIN_NS (250 * NS_PER_MS)

#define MAX_FOREBEARS 4

/* A process whose memory another inherited, through forks with no exec since. */
struct forebear {
	uint32_t pid;
	uint32_t inner_pid;
	uint64_t reset_time;
	uint64_t began_time;
	uint64_t fork_time; /* when the heir's line parted from it; 0 ends a list of them */
};

struct process {
	unsigned refs; /* its threads, its children, and the table */
	uint32_t pid;
	uint32_t inner_pid;
	struct process *parent; /* may be NULL */
	unsigned living_threads;
	unsigned execs;
	struct maps *maps;
	struct maps_check *check; /* NULL until it is sampled */
	struct namespaces namespaces;
	struct membership membership;
	uint64_t placed_time; /* when /proc was last asked for those two; 0 if that is due */
	uint64_t reset_time;  /* of its birth or last exec */
	uint64_t began_time;  /* the same, but lost events leave it; 0 if no event told */
	uint64_t exit_time;   /* of the last thread that exited */
	bool is_in_exec;      /* no sample has shown its new registers yet */
	uint64_t loaded_time; /* when that exec mapped the vDSO, which comes last; or 0 */
	uint64_t doubted_at;  /* it may have changed untold up to then; 0 after a scan */
	bool wants_scan;      /* part of its history is missing */
	bool is_denied;       /* /proc does not show us its maps */

	struct forebear forebears[MAX_FOREBEARS]; /* those that events told of, nearest first */
};

struct thread {
	uint32_t tid;
	struct process *process;
	char comm[COMM_SIZE];
	uint64_t seen_time;  /* of its birth, or of the last scan that listed it */
	uint64_t named_time; /* of the last event that named it */
	bool has_exited;
	uint64_t exit_time;
};

/* A process as it was at the time of one sample. */
struct address_space {
	uint32_t pid;
	uint32_t container; /* its budget key */
	uint32_t mnt_inode;
	uint32_t relative_pid; /* of a parked sample, whose process the tasks may forget; or 0 */
	uint64_t time;         /* on the events' clock */
	uint64_t wall_time;
	uint64_t reset_time; /* with the pid, it tells one program from the next */
	struct maps *maps;
	bool is_denied;
	bool is_guest;   /* the addresses are a virtual machine's */
	bool is_in_exec; /* the user registers may still be those of the former program */
};

struct tasks {
	struct map processes;
	struct map threads;
	VEC(uint32_t) exited; /* tids, oldest first */
	size_t living_threads;
	bool hears_late;  /* the owner's to set: events have the time at which a change was found */
	uint64_t endings; /* counts the programs that exited, or gave way to an exec */
	VEC(struct proc_thread)
	detached; /* whose exec cost them their events; the owner clears it */
};

/* A thread that was not known is created, and its process wants a scan. */
struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);
/* `file` belongs to an EVENT_MMAP. */
void tasks_apply(struct tasks *tasks, const struct event *event, struct mapped_file *file);
/* Fills in what events have not told. `files` has one for each of the snapshot's maps. */
void tasks_apply_snapshot(struct tasks *tasks, const struct proc_snapshot *snapshot, uint64_t time,
                          struct mapped_file *const *files);
/* The snapshot of a process that is not known yet goes first. */
void tasks_apply_placement(struct tasks *tasks, const struct placement *placement,
                           struct membership membership, uint64_t time);
/* Events of the process up to `until` may be missing. It keeps its maps, but they name a sample
 * only if /proc confirms them, until a later scan has settled the doubt. */
void process_doubt(struct process *process, uint64_t until);
/* Records of any process may have been lost in that span. */
void tasks_doubt_all(struct tasks *tasks, uint64_t from, uint64_t until);
/* Samples still follow a thread's exit record, so it is kept a little longer. */
void tasks_forget_exited(struct tasks *tasks, uint64_t now);
/* Ends its threads that were last seen before `time`. Their exit records may have been lost. */
void tasks_end_process(struct tasks *tasks, uint32_t pid, uint64_t time);
/* The process's nearest living ancestor, if that is in the mount namespace; else 0. */
uint32_t tasks_living_relative(const struct tasks *tasks, uint32_t pid, uint32_t mnt_inode);
/* Through whom the process's files may be reached. */
struct mapper tasks_mapper(const struct tasks *tasks, const struct address_space *space,
                           const struct ns_home *home);
void tasks_deinit(struct tasks *tasks);
