/* Tells a change from the noise of sampling. web/sums.js has the same test. */
#pragma once

#include <stdbool.h>

/* In standard errors. Chance exceeds it in one row of 2,000, and a table has many rows. */
#define DIFF_NOISE_LIMIT 3.5

enum diff_which {
	DIFF_OLD,
	DIFF_NEW,
	DIFF_SIDES,
};

/* The whole of both sides. */
struct diff_scale {
	double samples[DIFF_SIDES]; /* from effective_samples */
	double points[DIFF_SIDES];  /* 100, but by time the new side is in percent of the old */
	bool is_share;
};

/* A row, or a box of a flame graph. */
struct diff_part {
	double points[DIFF_SIDES];
	double squares[DIFF_SIDES]; /* its percent of the side's squared weights */
};

/* How many samples of equal weight would be as exact as those with these sums. */
static inline double effective_samples(double weight, double squared_weight, double samples)
{
	return squared_weight > 0 ? weight * weight / squared_weight : samples;
}

static inline double diff_change(const struct diff_part *part)
{
	return part->points[DIFF_NEW] - part->points[DIFF_OLD];
}

static inline double diff_size(const struct diff_part *part)
{
	return __builtin_fabs(diff_change(part));
}

bool diff_is_noise(const struct diff_scale *scale, const struct diff_part *part);
