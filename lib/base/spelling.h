/* Finds the names that a misspelt one may have meant. */
#pragma once

#include "base/error.h"

#define SPELLING_NEAREST 3
#define SPELLING_MAX_LEN 127

/* Set `wanted`, zero the rest, and offer every name. */
struct spelling {
	const char *wanted;
	unsigned count;
	struct near_name {
		unsigned distance;
		char name[SPELLING_MAX_LEN + 1];
	} nearest[SPELLING_NEAREST]; /* nearest first */
};

/* The insertions, deletions, changes and swaps of neighbours that turn one into the other,
 * whatever their case. UINT_MAX if either is longer than SPELLING_MAX_LEN. */
unsigned spelling_distance(const char *a, const char *b);
void spelling_offer(struct spelling *spelling, const char *name);
/* Offers a name for its nearness in one word, which may be a part of it. */
void spelling_offer_as(struct spelling *spelling, const char *word, const char *name);
/* Appends "; did you mean A, B or C?", or else `otherwise`, as the error's fix. Returns -1. */
int spelling_suggest(const struct spelling *spelling, const char *otherwise, struct error *err);
