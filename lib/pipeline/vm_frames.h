/* Gives a walked sample its Java or JavaScript frames. It goes only by the facts that are there. */
#pragma once

#include "lang/interpreted/interpreters.h"
#include "pipeline/walk/walker.h"

/* Adds to the stack, and tells what a job could still find. */
struct vm_needs vm_frames_add(struct walker *walker, const struct interpreted_sample *sample,
                              struct vm_chain taken, struct source_stack *stack);
