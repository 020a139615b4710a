/* When the files of runtimes are read. */
#pragma once

#include "base/clock.h"

/* How far perf's own clock is taken to drift from CLOCK_MONOTONIC. */
#define JIT_MAX_DRIFT_NS NS_PER_S

enum jit_mode {
	JIT_FOLLOWS,    /* the files, as they grow */
	JIT_ATTACHES,   /* that, and it asks each sampled HotSpot JVM to write its map */
	JIT_LOOKS_BACK, /* the events are long past, so every name is a late one */
};
