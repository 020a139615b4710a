/* What each container did in the samples that pass a query's filter. One that appears in several
 * recordings, with the same name, id and cid, counts as one. */
#pragma once

#include "view/containers/cpu_history.h"
#include "view/containers/where.h"
#include "view/query.h"

/* Waiting for a CPU matters from this share of the time. */
#define NOTABLE_QUEUE_PERCENT 25

/* From the usage rows. These are of a whole container, whichever of its samples pass. */
struct container_usage {
	row_id limit_label; /* the label that has its limit, or 0 */
	double periods;
	double throttled_periods;
	double throttled_seconds;
	double seconds; /* that the figures below are of; 0 if there are none */
	double queued_seconds;
	double rss_change;
	double rss_bytes;      /* at the end */
	uint64_t memory_limit; /* 0: none, or recorded without --memory */
	bool has_queue;
	bool grows_steadily;
};

struct container_use {
	uint32_t index; /* in the list of all */
	row_id label;
	string_id unit_cgroup; /* a cgroup of its systemd unit, if it is a service of the host */
	bool is_chosen;        /* a task of it passes the filter */
	row_id hottest_frame;
	row_id where_frame; /* unnamed if no name explains its time */
	const char *language;
	struct amount total;
	struct amount kernel;
	struct amount hottest;
	struct amount where;
	struct cpu_time time;
	double cores; /* 0 if its time is not known */
	double blocked_seconds;
	double runnable_seconds;
	struct container_usage usage;
};

typedef VEC(struct container_use) container_list;

struct containers {
	const struct query *query;
	double seconds;        /* of the recording, within the filter's time */
	string_id event;       /* the one that is counted */
	container_list all;    /* in no order, and also those without samples */
	container_list busy;   /* those with samples or in trouble, busiest first */
	uint32_t *use_of_task; /* these two hold indexes into `all` */
	uint32_t *use_of_group;
	struct where *wheres; /* for each stack */
	bool joins_services;  /* "host" has tasks of systemd units */
	struct cpu_history history;
};

#define NO_HISTORY UINT64_MAX

/* It counts one event: the first that measures CPU time, or else the first. With `by_service` each
 * systemd unit of the host counts as a container. It borrows the query. It makes a history if there
 * is at least `history_ns` of time. */
void containers_init(struct containers *containers, const struct query *query, bool by_service,
                     uint64_t history_ns);
void containers_deinit(struct containers *containers);
/* A part of containers_init. */
void containers_add_usage(struct containers *containers);

/* Its name or its unit, not yet escaped. */
void container_put_name(const struct profile *profile, const struct container_use *use,
                        struct buffer *out);
/* As a table shows them: 0.25, an estimate with its mark, or "-". */
void container_put_cores(const struct container_use *use, struct buffer *out);
/* The function that explains its time, and what follows that name: " 45% (libz.so.1)". */
void container_put_where(const struct profile *profile, const struct container_use *use,
                         struct buffer *name, struct buffer *rest);
/* With as many decimals as it needs, and at least one: 2.0, 0.25, 0.125; or "-". */
void container_put_limit(const struct profile *profile, const struct container_use *use,
                         struct buffer *out);
/* Whose limit it has: "container", "service", "pod", or a cgroup's path. NULL if it has none. */
const char *container_limit_source(const struct profile *profile, const struct container_use *use);

/* For --memory: whether the samples are all those of their containers' growth. */
bool containers_explain_growth(const struct containers *containers);
/* Its stacks' bytes as a part of its growth, or -1 where that says nothing. */
double container_explained_percent(const struct containers *containers,
                                   const struct container_use *use);

/* Only where `periods` is not 0. */
static inline double container_throttled_percent(const struct container_use *use)
{
	return 100 * use->usage.throttled_periods / use->usage.periods;
}

/* Only with `has_queue`. The waits of several threads can add up to more than the time. */
static inline double container_queue_percent(const struct container_use *use)
{
	double share = use->usage.queued_seconds / use->usage.seconds;

	return share < 1 ? 100 * share : 100;
}
