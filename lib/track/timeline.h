/* Side-band records and /proc scans, from the moment they are read to the moment they apply.
 * Whatever cannot wait, such as opening a file, starts on arrival. The tasks change only when the
 * samples have reached that time. Capture thread only. */
#pragma once

#include "event/order.h"
#include "track/tasks.h"

/* Where an exec has put a process. Samples that are taken before the placer answers refer to it. */
struct exec_place {
	unsigned refs;
	uint64_t time;
	bool is_answered;
	struct membership membership; /* empty if the process was gone */
	struct namespaces namespaces;
};

/* These two take NULL. */
struct exec_place *exec_place_ref(struct exec_place *place);
void exec_place_unref(struct exec_place *place);

struct timeline {
	struct files *files;
	struct groups *groups;
	struct worker *placer; /* it opens no file of a target's, so a slow disk cannot delay it */
	struct tasks tasks;
	struct order waiting;
	uint64_t newest_time;     /* of any event seen */
	uint64_t loss_end_time;   /* records up to here may have lost successors */
	uint64_t wall_offset;     /* from the events' clock to the wall clock */
	size_t scans;             /* under way */
	size_t snapshots;         /* those of them that read maps */
	bool owes_scans;          /* since a loss */
	struct map scanned_files; /* lets the processes of one scan share their files */
	struct map exec_places;   /* each pid's latest, while it has no answer */
};

/* `record` is copied, and `event` was parsed from it by `layout`. */
void timeline_add(struct timeline *timeline, const struct event_layout *layout,
                  struct cursor record, const struct event *event);
/* Records went missing from this time on. */
void timeline_add_loss(struct timeline *timeline, uint64_t time);
/* Reads the process from /proc on a worker. The result applies from the newest time seen. */
void timeline_scan(struct timeline *timeline, uint32_t pid);
/* The same for its cgroup and namespaces alone. */
void timeline_place(struct timeline *timeline, uint32_t pid, uint64_t time);
/* The unanswered question about an exec of the process up to that time, or NULL. */
struct exec_place *timeline_open_place(const struct timeline *timeline, uint32_t pid,
                                       uint64_t time);
void timeline_advance(struct timeline *timeline, uint64_t until);
void timeline_deinit(struct timeline *timeline);
