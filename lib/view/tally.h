/* Sums for each distinct key, in order of arrival. */
#pragma once

#include "model/profile.h"

struct amount {
	uint64_t samples;
	double weight;      /* not an integer: no recording can make it wrap around */
	double cpu_seconds; /* 0 for an event that does not measure CPU time */
};

struct tally {
	struct row_set keys;
	VEC(struct amount) amounts; /* by the index of the key; the all-zero key is always there */
};

/* Keys are compared as bytes, so their type must have no padding. */
void tally_init(struct tally *tally, size_t key_size);
/* Returns the index of the key. */
uint32_t tally_add(struct tally *tally, const void *key, struct amount amount);
void tally_deinit(struct tally *tally);

static inline void amount_add(struct amount *sum, struct amount more)
{
	sum->samples += more.samples;
	sum->weight += more.weight;
	sum->cpu_seconds += more.cpu_seconds;
}

struct amount amount_of_sample(const struct profile *profile, const struct sample *sample);
/* -1, 0 or 1: by weight, then by samples. */
int amount_compare(struct amount first, struct amount second);
/* Only for an event that weighs nanoseconds. */
double amount_seconds(struct amount amount);
/* By weight, or by samples where there is no weight at all. */
double amount_percent(struct amount part, struct amount whole);
