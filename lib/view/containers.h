/* What each container did in the samples that pass a query's filter. One that appears in several
 * recordings, with the same name, id and cid, counts as one. */
#pragma once

#include "view/cpu_time.h"
#include "view/query.h"

struct container_use {
	row_id label;
	row_id hottest_frame;
	struct amount total;
	struct amount kernel;
	struct amount hottest;
	struct cpu_time time;
	double cores; /* 0 if its time is not known */
	double blocked_seconds;
	double runnable_seconds;
	double periods;
	double throttled_periods;
};

typedef VEC(struct container_use) container_list;

/* Those with samples, busiest first. It counts one event: the first that measures CPU time, or
 * else the first. The caller frees the list. */
container_list containers_of(const struct query *query);

/* As a table shows them: 0.25, an estimate with its mark, or "-". */
void container_put_cores(const struct container_use *use, struct buffer *out);

/* Only where `periods` is not 0. */
static inline double container_throttled_percent(const struct container_use *use)
{
	return 100 * use->throttled_periods / use->periods;
}
