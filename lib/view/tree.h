/* Call trees, drawn as perf draws them. A tree is never built: the chains of a row are sorted
 * into branches while it is drawn, so a branch that is too small costs nothing below its top. */
#pragma once

#include <stdio.h>

#include "view/tally.h"

/* Of the table's total, as in perf. */
#define TREE_MIN_PERCENT 0.5

enum tree_order {
	TREE_NONE,
	TREE_CALLER, /* callers above what they call */
	TREE_CALLEE,
};

/* One stack in the order of drawing: its forest's steps from `start` up to a 0. */
struct chain {
	size_t start;
	struct amount amount;
};

/* A chain without its first `skipped` steps. */
struct tail {
	uint32_t chain;
	uint32_t skipped;
};

#define TAILS_PER_BLOCK 7

struct tail_block {
	struct tail tails[TAILS_PER_BLOCK];
	size_t earlier; /* the index of the block before it in its list */
};

/* Blocks linked through the forest, because thousands of growing arrays keep malloc busy. */
typedef struct {
	uint32_t last;
	uint32_t len;
} tail_list;

/* What the trees of one query share. */
struct forest {
	struct string_set names; /* escaped */
	VEC(uint32_t) steps;     /* indexes of names */
	VEC(struct chain) chains;
	VEC(struct tail_block) blocks;
	struct painter *painter; /* memory that one tree leaves to the next */
};

void forest_init(struct forest *forest);
void forest_deinit(struct forest *forest);
/* Adds a tail of the newest chain. */
void forest_add_tail(struct forest *forest, tail_list *list, size_t skipped);
/* Draws the tree of the tails and an empty line, or nothing if every branch is too small. Names
 * are shortened to `width`, unless that is 0 or a deep branch leaves too little of it. */
void tree_write(const struct forest *forest, const tail_list *tails, struct amount total,
                size_t width, FILE *out);
