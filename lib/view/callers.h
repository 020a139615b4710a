/* Gives the groups of a query what only whole stacks can tell: the samples taken in a group or in
 * what it calls, and the chains for its tree. Each distinct stack is walked once. */
#pragma once

#include "view/keys.h"
#include "view/tree.h"

struct stack_options {
	bool wants_children;
	enum tree_order tree;
	bool names_objects; /* of the addresses in a tree */
};

/* The key under which samples of one group and one stack are tallied. */
struct group_trace {
	row_id ids[SOURCE_COUNT];
	row_id stack;
	uint32_t is_cut;
};

struct group_stacks {
	struct amount children; /* a sample counts once, however often its stack meets the group */
	tail_list tails;
};

struct callers {
	struct stack_options options;
	VEC(struct group_stacks) of_group; /* empty if the options ask for nothing */
	struct forest forest;
};

void callers_init(struct callers *callers, struct stack_options options);
/* `representatives` has, for each frame, its id in a group's key, and `alike` is from
 * frames_first_alike. Callers without samples of their own are added to `groups`. */
void callers_count(struct callers *callers, const struct profile *profile,
                   const struct tally *traces, const row_id *representatives, const row_id *alike,
                   struct tally *groups);
void callers_deinit(struct callers *callers);
