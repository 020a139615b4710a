/* Addresses to frame rows, with their images and functions. Capture thread only. */
#pragma once

#include "model/profile.h"
#include "track/kernel.h"
#include "track/maps.h"

#define IMAGE_SLOTS 64

struct image_slot {
	uint64_t serial;
	uint64_t bias;
	row_id row;
	bool has_bias;
};

struct frames {
	struct profile *profile;
	struct frame_slot *cache;
	struct image_slot images[IMAGE_SLOTS];
};

void frames_init(struct frames *frames, struct profile *profile);
void frames_deinit(struct frames *frames);
/* Says that frames_add_user is about to be called for this address. */
void frames_prefetch(const struct frames *frames, const struct mapping *mapping, uint64_t pc);
/* `pc` is already stepped back into the call if is_return. `mapping` may be NULL. */
row_id frames_add_user(struct frames *frames, const struct mapping *mapping, uint64_t pc,
                       bool is_return);
row_id frames_add_kernel(struct frames *frames, const struct kernel *kernel, uint64_t pc,
                         bool is_return, uint64_t time);
/* The whole stack of a process whose maps we may not read. */
row_id frames_add_denied(struct frames *frames);
