/* The last stage of a sample: its frames to interned rows, with whatever names are there. It starts
 * no job. Three caches save most of the work: frames by image and offset, image rows, and the outer
 * frames of recent stacks. They hold row numbers, so they last for one segment. */
#pragma once

#include "kernel/kernel_names.h"
#include "lang/source_stack.h"
#include "pipeline/segment.h"
#include "pipeline/walker.h"

#define IMAGE_SLOTS 64
#define RECENT_STACKS 16

struct image_slot {
	uint64_t serial;
	uint64_t bias;
	row_id row;
	bool has_bias;
};

struct recent_frame {
	uint64_t key; /* of the native frame, and of the source frames just outside it */
	row_id stack;
};

/* The outer frames of the last stack under some maps. The next one mostly shares them. */
struct recent_stack {
	uint64_t maps_history;
	VEC(struct recent_frame) frames; /* outermost first */
};

/* Set the first three in a zeroed one. */
struct namer {
	struct segment *segment;
	const struct kernel *kernel;
	const language_list *languages;
	struct frame_slot *frames;
	struct image_slot images[IMAGE_SLOTS];
	struct recent_stack recent[RECENT_STACKS];
};

/* Starts to fetch the cache line that namer_add_stack will need for this frame of an image. */
void namer_prefetch(const struct namer *namer, const struct image *image, uint64_t off);
row_id namer_add_stack(struct namer *namer, const struct trace *trace,
                       const struct source_stack *source, const struct address_space *space);
/* The stack of a thread that was found waiting for a CPU, of which nothing tells where. */
row_id namer_add_run_queue(struct namer *namer);
/* For a new segment, and at the end. */
void namer_forget(struct namer *namer);
