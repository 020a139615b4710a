/* With perf's `--call-graph lbr`, the CPU's last branch records work as a stack: a call adds one,
 * and its return takes it away. They stand in for the user part of a sample's chain. */
#pragma once

#include "base/buffer.h"
#include "source/event.h"

/* `branches` are the sample's, newest first. Its user chain then points into `room`. */
void lbr_make_chain(struct sample_event *sample, struct cursor branches, struct buffer *room);
