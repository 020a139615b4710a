/* What is read of a function after its first sample: its lines, and in Ruby its class. A job takes
 * these only if the function's objects give the sample's digest both before and after it has read
 * them. A function that was freed meanwhile keeps its name, and has no lines. Main thread only. */
#pragma once

#include "lang/interpreted/instances.h"

/* Set the machine in a zeroed one. It must not move. */
struct code_cache {
	struct machine *machine;
	struct map by_key;
	struct shares bytes;
};

/* Asks for what the chain's frames lack. Returns what to wait for. */
struct pending *code_cache_fetch(struct code_cache *cache, const struct instance *instance,
                                 const struct address_space *space,
                                 const struct frame_chain *chain);
/* NULL if they are not there. */
const struct code_details *code_cache_find(const struct code_cache *cache,
                                           const struct instance *instance,
                                           const struct address_space *space,
                                           const struct chain_frame *frame);
/* Once a second. */
void code_cache_tidy(struct code_cache *cache);
/* It must have no job. */
void code_cache_deinit(struct code_cache *cache);
