/* Sums for each distinct key, in order of arrival. */
#pragma once

#include "base/buffer.h"
#include "base/number.h"
#include "view/accounts.h"

#define BYTES_PER_MB 1e6

struct amount {
	uint64_t samples;
	double weight;         /* not an integer: no recording can make it wrap around */
	double cpu_seconds;    /* 0 for an event that does not measure CPU time */
	uint64_t longest_wait; /* the greatest whole_wait of its samples */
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
	sum->longest_wait = max_u64(sum->longest_wait, more.longest_wait);
}

/* As tally_add, but tries `*hint` first and leaves the index there. */
static inline void tally_add_hinted(struct tally *tally, const uint32_t *key, size_t words,
                                    struct amount amount, uint32_t *hint)
{
	const uint32_t *known = row_set_at(&tally->keys, *hint);
	uint32_t difference = 0;

#pragma GCC unroll 9
	for (size_t i = 0; i < words; i++)
		difference |= key[i] ^ known[i];
	if (difference)
		*hint = tally_add(tally, key, amount);
	else
		amount_add(&tally->amounts.items[*hint], amount);
}

static inline struct amount amount_of_sample(const struct profile *profile,
                                             const struct sample *sample)
{
	return (struct amount){ sample_count(sample), (double)sample->weight,
		                sample_cpu_seconds(profile, sample), sample->whole_wait };
}

/* The squared weights of the samples that it stands for, which are taken to be equal. */
static inline double sample_squared_weight(const struct sample *sample)
{
	return (double)sample->weight * (double)sample->weight / (double)sample_count(sample);
}

static inline uint64_t whole_weight(struct amount amount)
{
	return amount.weight < (double)INT64_MAX ? (uint64_t)amount.weight : INT64_MAX;
}

/* -1, 0 or 1: by weight, then by samples. */
int amount_compare(struct amount first, struct amount second);
/* Only for an event that weighs nanoseconds. */
double amount_seconds(struct amount amount);
/* By weight, or by samples where there is no weight at all. */
double amount_percent(struct amount part, struct amount whole);
/* "12.3 MB", of a million bytes each. */
void put_megabytes(struct buffer *out, double bytes);
/* As printf's "%*.2f%%", where `width` counts the sign too. */
void put_percent(struct buffer *out, double percent, int width);
