/* Which samples a reader looks at. Names are compared once for each row, so that a sample costs
 * a few array look-ups. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

/* Borrowed words. An empty list lets everything pass. */
struct choices {
	char *const *words;
	size_t len;
};

/* A zeroed spec lets everything pass but waiting. */
struct filter_spec {
	struct choices containers; /* globs */
	struct choices comms;
	struct choices pids;
	struct choices dsos;    /* of the innermost frame: base names or whole paths */
	struct choices symbols; /* of the innermost frame */
	struct choices events;  /* with or without their modifiers */
	const char *time;       /* "A,B" in seconds from the start; either may be left out */
	bool off_cpu;           /* the samples of waiting, in place of all others */
};

struct filter {
	uint64_t first_time;
	uint64_t last_time;
	bool off_cpu;
	uint64_t candidates; /* the samples that `off_cpu` alone lets pass */
	bool *event_passes;
	bool *task_passes;
	bool *stack_passes;
};

/* The profile must not grow afterwards. On failure there is nothing to release. */
int filter_init(struct filter *filter, const struct profile *profile,
                const struct filter_spec *spec, struct error *err);
void filter_deinit(struct filter *filter);
/* Keeps only the first event that passes, and its namesakes. Returns it if that dropped another
 * event, and otherwise 0. */
row_id filter_keep_one_event(struct filter *filter, const struct profile *profile);

static inline bool filter_passes(const struct filter *filter, const struct sample *sample)
{
	return sample->time >= filter->first_time && sample->time <= filter->last_time &&
	       filter->event_passes[sample->event] && filter->task_passes[sample->task] &&
	       filter->stack_passes[sample->stack];
}
