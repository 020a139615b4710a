/* The samples of a log in order of time. Those of one time stay in order of arrival. */
#pragma once

#include "model/sample_log.h"

/* Returns whether to go on. */
typedef bool (*sample_fn)(const struct sample *sample, void *context);

/* Memory grows with the disorder: little for one recording, two copies of each sample for several
 * that overlap in time. */
void time_order_each(const struct sample_log *log, sample_fn visit, void *context);
