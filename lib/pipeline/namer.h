/* The last stage of a sample: its frames to interned rows, with whatever names are there. It starts
 * no job. Three caches save most of the work: stacks by a hash of their addresses, frames by
 * image and offset, and image rows. They hold row numbers, so they last for one segment. */
#pragma once

#include "kernel/kernel_names.h"
#include "lang/source_stack.h"
#include "pipeline/segment.h"
#include "pipeline/walk/walker.h"

#define IMAGE_SLOTS 64

struct image_slot {
	uint64_t serial;
	uint64_t bias;
	row_id row;
	bool has_bias;
};

/* A native frame together with all that lies outside it. */
struct call_path {
	uint64_t key;
	size_t sources_left; /* how many source frames lie inside it */
};

/* Set the first three in a zeroed one. */
struct namer {
	struct segment *segment;
	const struct kernel *kernel;
	const language_list *languages;
	struct namer_caches *caches;
	struct image_slot images[IMAGE_SLOTS];
	VEC(struct call_path) paths; /* of the stack at hand, by the index of its user frames */
};

row_id namer_add_stack(struct namer *namer, const struct trace *trace,
                       const struct source_stack *source, const struct address_space *space);
/* The stack of a thread that was found waiting for a CPU, of which nothing tells where. */
row_id namer_add_run_queue(struct namer *namer);
/* For a new segment, and at the end. */
void namer_forget(struct namer *namer);
