/* A perf.data file holds no names of generated code, but its processes may have left their perf
 * maps on this machine. */
#pragma once

#include "pipeline/pipeline.h"

/* For a pipeline on an offline machine. */
void left_maps_connect(struct pipeline *pipeline);
