/* The tracepoint sched:sched_wakeup, which fires as a thread joins a run queue. It fires in the
 * waker, which can be any task or an interrupt, so it is taken from whole CPUs, without stacks. Its
 * records go into the rings of samples, where they keep their order with the switches. */
#pragma once

#include "source/perf/sampler.h"

/* Sets the info's `tells_wakeups` if it succeeds. */
void wakeups_open(struct sampler *sampler);
/* For a record of a ring's `wakeup_id`. */
struct event wakeup_parse(const struct sampler *sampler, struct cursor record);
