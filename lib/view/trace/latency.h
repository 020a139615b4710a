/* How long probed functions took: percentiles and a histogram for each container. */
#pragma once

#include <stdio.h>

#include "model/profile.h"

/* Scripts depend on the shape of the JSON: add fields, and change none. */
void latency_write(const struct profile *profile, bool is_json, FILE *out);
