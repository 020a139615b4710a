/* A report's chart of CPU time, with a line of bars for each of the first containers. */
#pragma once

#include "view/containers/containers.h"

/* Besides those of the containers: an empty one, the clock, all containers, the busiest span. */
#define CHART_FIXED_LINES 4

/* Appends comment lines, with bars for at most `shown` containers. For none, or in a narrow
 * window, it only names the busiest span. */
void cpu_chart_put(struct buffer *out, const struct containers *containers, size_t width,
                   size_t shown);
