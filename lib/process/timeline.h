/* Side-band events and scans of /proc, from the moment they are read to the moment they apply.
 *
 * They arrive ahead of the samples and out of order. Whatever cannot wait, such as opening a file
 * whose process may be about to end, starts on arrival. The change itself is queued, and applied to
 * the tasks only when the samples have reached its time, so that each sample sees the maps of its
 * own moment. A scan fills in what no event has told: processes that ran before the recording, and
 * what changed during a gap in the events. Main thread only. */
#pragma once

#include "base/order.h"
#include "process/maps_checker.h"

/* The cgroup and namespaces of a process after an exec. A runtime moves a process into its
 * container just before one, and no event tells of that, so /proc is asked. The samples and the
 * files of the new program wait for the answer. */
struct exec_placement {
	unsigned refs;
	uint64_t time;
	struct pending answer;
	struct membership membership; /* empty if the process was gone */
	struct namespaces namespaces;
	uint32_t inner_pid;
	VEC(struct mapped_file *) files;
};

/* These two take NULL. */
struct exec_placement *exec_placement_ref(struct exec_placement *placement);
void exec_placement_unref(struct exec_placement *placement);

/* Set the first three in a zeroed one, and begin `checker`. */
struct timeline {
	struct machine *machine;
	struct files *files;
	struct groups *groups;
	struct tasks tasks;
	struct maps_checker checker;
	struct order changes;
	uint64_t newest_time;     /* of any event seen */
	uint64_t gap_end_time;    /* events before this may have lost successors */
	uint64_t wall_offset;     /* from the events' clock to the wall clock */
	size_t scans;             /* under way */
	struct map scanned_pids;  /* a set: scans under way, for a move or a missing history */
	bool has_begun;           /* it has been advanced, so the first scans are done */
	bool owes_scans;          /* since a gap */
	struct map scanned_files; /* lets the processes of one scan share their files */
	struct map execs;         /* each pid's latest exec_placement, until that applies */
};

void timeline_add(struct timeline *timeline, const struct event *event);
/* Reads the process from /proc. The result applies from the newest time seen by then. */
void timeline_scan(struct timeline *timeline, uint32_t pid);
/* The same if part of its history is missing, and never twice at a time. */
void timeline_scan_if_wanted(struct timeline *timeline, struct process *process);
/* Reads its cgroup and namespaces alone, as of `time`. `cgroup_id` is a sample's, or 0. */
void timeline_place(struct timeline *timeline, const struct process *process, uint64_t cgroup_id,
                    uint64_t time);
/* The unanswered question about an exec of the process up to that time, or NULL. */
struct exec_placement *timeline_open_exec(const struct timeline *timeline, uint32_t pid,
                                          uint64_t time);
void timeline_advance(struct timeline *timeline, uint64_t until);
void timeline_deinit(struct timeline *timeline);
