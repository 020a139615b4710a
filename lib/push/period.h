/* Turns one period's recording into requests for Pyroscope's /ingest: for each container, a pprof
 * file of the first event, and one of the waits. */
#pragma once

#include "load/input.h"
#include "push/outbox.h"
#include "push/series.h"

/* Pyroscope's defaults. It never takes more than its burst of 2 MiB, which counts labels too. */
#define PERIOD_MAX_STACKS 16000
#define PERIOD_MAX_PLAIN_BYTES 2000000

/* It changes the input's filter. */
void period_enqueue(struct input *input, struct given_labels *labels, struct outbox *outbox,
                    uint64_t now);
