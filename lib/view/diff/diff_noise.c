/* Suppose that a part is the same on both sides. The variance of a sum of samples is the sum of
 * their squared weights, which is the sum itself times a typical sample's weight. A side has such a
 * weight, its grain, and a part's samples may be coarser or finer than that. With equal weights
 * this is the test for two Poisson rates, and for shares the test for two proportions. */
#include "view/diff/diff_noise.h"

/* Sums of shares carry rounding errors, and a row of 100% has no variance to cover them. */
#define ROUNDING 1e-9

static double coarseness(double squares, double shares)
{
	return shares > ROUNDING ? squares / shares : 1;
}

bool diff_is_noise(const struct diff_scale *scale, const struct diff_part *part)
{
	double grains = 0;
	double precision = 0;
	double pooled = 0;
	double shares = 0;
	double squares = 0;

	for (int side = 0; side < DIFF_SIDES; side++) {
		double grain = scale->points[side] / scale->samples[side];

		grains += grain;
		precision += 1 / grain;
		pooled += part->points[side] / grain;
		shares += part->points[side] / scale->points[side];
		squares += part->squares[side] / 100;
	}
	pooled /= precision;

	double factor = coarseness(squares, shares);
	double share = pooled / 100;

	/* A share also moves with the samples that are not its own. */
	if (scale->is_share)
		factor = (1 - share) *
		         ((1 - share) * factor +
		          share * coarseness(DIFF_SIDES - squares, DIFF_SIDES - shares));
	return diff_change(part) * diff_change(part) <=
	       DIFF_NOISE_LIMIT * DIFF_NOISE_LIMIT * pooled * grains * factor + ROUNDING;
}
