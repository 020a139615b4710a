/* Many kernels, from 5.12 on, set the flag "has a build-id" in a header that all listeners to a
 * mapping share, and never clear it. A profiler that is served after ours and has asked for no
 * build-ids then reads a device and an inode as one: perf crashes on its own recording, or loses
 * its names. So prof asks for build-ids only where it has seen the kernel keep them apart. */
#pragma once

#include <stdbool.h>

#include "system/perf_abi.h"

/* `quiet` is an event that reports nothing. True also if the test cannot be made. */
bool build_id_may_leak(struct perf_event_attr quiet);
