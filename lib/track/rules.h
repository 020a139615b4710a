/* The unwind rule for an address in a mapping. Rules are cached by image and offset, so replicas
 * of a program share them. Capture thread only. */
#pragma once

#include "track/maps.h"
#include "unwind/walk.h"

struct rules {
	struct rule_slot *cache;
};

/* `mapping` may be NULL. A zeroed cache is empty. */
struct code_info rules_find(struct rules *rules, const struct mapping *mapping,
                            struct walk_frame frame);
void rules_deinit(struct rules *rules);
