/* Makes one pprof file of some of a profile's stacks. pprof_write makes one of all that pass. */
#pragma once

#include "export/formats.h"

struct pprof_content {
	struct event_row event;
	const char *count_type; /* what its numbers of samples are called */
	const char *type; /* what its weights are called, unless they are CPU time or memory */
	bool has_estimates;
	uint64_t begin_time; /* after end_time if there are no times */
	uint64_t end_time;
	const struct thread_stack *stacks; /* one without a task gets no labels */
	const struct amount *amounts;      /* for each of them */
	size_t count;
};

/* Leaves the type and the stacks to the caller. */
void pprof_content_init(struct pprof_content *content, const struct profile *profile,
                        const struct filter *filter, row_id event);

/* The keys of `sums` are struct thread_stack. */
static inline void pprof_content_take(struct pprof_content *content, const struct tally *sums)
{
	content->stacks = row_set_at(&sums->keys, 0);
	content->amounts = sums->amounts.items;
	content->count = sums->amounts.len;
}

/* Appends the gzipped file, and returns how many bytes it unzips to. */
size_t pprof_encode(const struct profile *profile, const struct pprof_content *content,
                    struct buffer *out);
