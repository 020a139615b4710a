/* What was only renamed between the two sides, such as app-v1 and app-v2. Each name of a pair is
 * on one side alone. */
#pragma once

#include "view/diff/diff_noise.h"
#include "view/diff/diff_side.h"

struct diff_pair {
	const char *key; /* the sort key whose values these are */
	char *names[DIFF_SIDES];
};

typedef VEC(struct diff_pair) pair_list;

/* Pairs objects, and also commands, containers and pods if they are among the sides' keys. */
void diff_pairs_find(pair_list *pairs, const struct diff_side sides[DIFF_SIDES]);
/* The pair that has this name on either side, or NULL. */
const struct diff_pair *diff_pair_of(const pair_list *pairs, const char *key, const char *name);
void diff_pairs_deinit(pair_list *pairs);
