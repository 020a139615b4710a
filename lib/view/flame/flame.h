/* What a flame graph shows: a tree of names, and how much was sampled at each node in each slot.
 * A slot is a stretch of time, or in a comparison an enum diff_which. */
#pragma once

#include "view/diff/diff.h"
#include "view/flame/flame_slots.h"

/* The first byte of a label. The page and the SVG use it as the name of a CSS class. */
enum flame_kind {
	FLAME_CONTAINER = 'c',
	FLAME_COMMAND = 't',
	FLAME_NATIVE = 'u',
	FLAME_KERNEL = 'k',
	FLAME_JIT = 'j',
	FLAME_PYTHON = 'p',
	FLAME_RUBY = 'b',
	FLAME_PHP = 'h',
	FLAME_JAVA = 'v',
	FLAME_JS = 's',
	FLAME_CUT = 'x',
};

/* Node 0 is the root, and a parent comes before its children. */
struct flame_node {
	uint32_t parent;
	uint32_t label;
	uint32_t place; /* nodes that differ only in this make one box */
};

struct flame_cell {
	uint32_t node;
	uint32_t slot;
};

struct flame {
	struct string_set labels; /* a kind, then a name without control characters */
	struct string_set places; /* "file.c:12" */
	struct row_set nodes;
	struct tally cells;
	VEC(double) squares;     /* in a comparison: each cell's sum of squared weights */
	const struct diff *diff; /* or NULL */
	struct buffer title;
	struct buffer subtitle;
	struct buffer remarks;    /* lines */
	struct flame_slots slots; /* none in a comparison */
	bool has_places;
	bool has_containers;
	bool has_commands;
	bool is_off_cpu;
	bool is_memory;
	bool starts_late; /* set by the command: --since has moved the start that --time counts from
	                   */
};

typedef void (*flame_writer)(const struct flame *flame, FILE *out);

/* Only the page can take `has_places`. */
void flame_init(struct flame *flame, const struct profile *profile, const struct filter *filter,
                bool has_places);
/* Containers and commands are levels only if they are among the keys, since they would keep equal
 * stacks apart. It borrows the diff, and goes by its measure and its pairs. */
void flame_init_diff(struct flame *flame, const char *title, const struct diff *diff);
void flame_deinit(struct flame *flame);

static inline bool flame_is_function(const char *label)
{
	return *label != FLAME_CONTAINER && *label != FLAME_COMMAND;
}

/* What follows a figure in a comparison that is not by share. */
static inline const char *flame_unit_name(const struct diff *diff)
{
	if (diff->measure == DIFF_BY_BYTES)
		return "MB";
	return diff->measure == DIFF_BY_CORES ? "cores" : "seconds";
}

/* By the name's ending; "-" is the page. NULL, with a usage error, for any other name. */
flame_writer flame_writer_for(const char *path, struct error *err);
void flame_write_page(const struct flame *flame, FILE *out);
void flame_write_svg(const struct flame *flame, FILE *out);
