/* Sizes a sampler's rings and its copies of the stack together, from the rate and from the locked
 * memory that is allowed. */
#pragma once

#include "source/sampler.h"

/* Call it once the events are settled and before they are opened. */
int sampler_create_rings(struct sampler *sampler, struct error *err);
void rings_unmap(ring_list *rings);
