/* What is counted apart from the rest. A scope is a target of the command line, or a container
 * within one. The counters of a cgroup include those below it, so what belongs to a scope alone is
 * its count less that of the scopes directly inside it. That is how `host` comes about. */
#pragma once

#include "container/groups.h"
#include "counters/counter_set.h"

struct scope {
	struct counter_set set;
	const char *path;   /* of its cgroup, borrowed; NULL for tasks and pid namespaces */
	uint64_t cgroup_id; /* 0 if it could not be opened */
	struct membership membership; /* which names it */
	bool is_target;
	bool is_wanted; /* its counters are open, or failed to */
	bool has_ended;
	bool has_idle_task; /* it is whole CPUs */
	uint64_t idle_ns;   /* their idle time: as of the latest reading, and as last taken */
	uint64_t taken_idle_ns;
	char *gap; /* what its rows lack, until the user has been told; or NULL */
};

/* A container's counts, one for each event. */
struct count_row {
	const char *container; /* valid until the pipeline's next step */
	struct count *counts;
};

typedef VEC(struct count_row) count_rows;

/* Set the first four in a zeroed one. */
struct scopes {
	const struct counted_events *events;
	struct groups *groups;
	const glob_list *selection; /* --container */
	size_t max_fds;
	VEC(struct scope *) all;
	struct map by_group; /* those that are no targets, by their group's serial */
	uint64_t started_at; /* 0 until the counters run */
	name_list notes;
};

struct scope *scopes_add(struct scopes *scopes);
/* Takes the text, which follows the container's name in a note. It may be NULL. */
void scope_set_gap(struct scope *scope, char *gap);
/* A COMMAND's counters need no enabling. */
void scopes_start(struct scopes *scopes, bool enables);
void scopes_read(struct scopes *scopes);
/* The rows from the former call up to the latest reading, the largest first. */
void scopes_take_rows(struct scopes *scopes, count_rows *ret);
void count_rows_deinit(count_rows *rows);
/* Drops the scopes that have ended. Without `were_taken`, containers stay for their rows. */
void scopes_forget_ended(struct scopes *scopes, bool were_taken);
