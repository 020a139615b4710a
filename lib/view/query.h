/* Groups the samples that pass a filter by sort keys, into a table for each event. Rows of the
 * profile that show the same names fall into one group, whichever recording they came from. */
#pragma once

#include "view/callers.h"
#include "view/filter.h"
#include "view/keys.h"
#include "view/tally.h"
#include "view/walks.h"

struct query_row {
	row_id ids[SOURCE_COUNT]; /* of one member of the group, for the keys to name */
	struct amount amount;
	double percent;         /* of its table */
	struct amount children; /* with what it calls, if that was asked for; else as `amount` */
	double children_percent;
	double max_seconds;     /* of the longest whole wait that has a part in `children` */
	const tail_list *tails; /* for its tree, or NULL */
};

struct query_table {
	row_id event;
	struct amount total;
	VEC(struct query_row) rows; /* heaviest first, by `children` */
};

struct query {
	const struct profile *profile;
	const struct filter *filter;
	const key_list *keys;
	row_id *labels;                    /* for each container row, the label that holds */
	VEC(struct query_table) tables;    /* of the events with samples that passed */
	uint64_t samples;                  /* that passed */
	uint64_t *frame_samples;           /* for each frame: of those, how many were taken in it */
	uint64_t stacks[STACK_KIND_COUNT]; /* of the samples that passed */
	struct callers callers;
	struct query *calls; /* for a recording of branches: those that enter a function; or NULL */
	bool counts_calls;   /* this is such a query */
	key_list call_keys;
};

/* Borrows the profile, the filter and the keys. */
void query_init(struct query *query, const struct profile *profile, const struct filter *filter,
                const key_list *keys, struct stack_options options);
/* Puts the rows that reach the limit in the order of time. Within a slot the heaviest stay first.
 */
void query_order_by_time(struct query *query, double percent_limit);
void query_deinit(struct query *query);
