/* Compares two queries with the same keys. Rows are joined on their names, because addresses
 * differ between builds, and compared as shares, because recordings differ in length and rate. */
#pragma once

#include <stdio.h>

#include "view/query.h"

/* In standard errors. Chance exceeds it in one row of 2,000, and a table has many rows. */
#define DIFF_NOISE_LIMIT 3.5

enum diff_side {
	DIFF_OLD,
	DIFF_NEW,
	DIFF_SIDES,
};

struct diff_row {
	const struct query *query; /* with `ids`, it names the row */
	const row_id *ids;
	double percent[DIFF_SIDES];
	double delta;
	bool is_noise; /* sampling alone could have made this change */
};

struct diff {
	const key_list *keys;
	uint64_t samples[DIFF_SIDES];
	VEC(struct diff_row) rows; /* largest change first */
};

/* Borrows the queries, and takes the first table of each. Neither may be without one. */
void diff_init(struct diff *diff, const struct query queries[DIFF_SIDES]);
/* Looks only at the numbers of samples, and at the row's shares and delta. */
bool diff_is_noise(const struct diff *diff, const struct diff_row *row);
/* The row that grew most, if by more than `points` and beyond noise; else NULL. */
const struct diff_row *diff_find_growth(const struct diff *diff, double points);
/* Appends the row's names, raw, with a space between them. */
void diff_name_row(const struct diff *diff, const struct diff_row *row, struct buffer *out);
/* Both leave out rows that changed by less than `min_points`. */
void diff_write_text(const struct diff *diff, double min_points, FILE *out);
void diff_write_json(const struct diff *diff, double min_points, FILE *out);
void diff_deinit(struct diff *diff);
