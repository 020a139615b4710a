/* Writes the usage rows that tell how long each container or service waited for a CPU, and how its
 * resident memory changed. A job reads its processes' counters once a second.
 *
 * The threads' schedstat misses those that come and go between two readings, and a wait that has
 * not ended. The pressure file of a container or a service has both, but counts threads that wait
 * at the same time once. Each is a lower bound, so the larger total holds. Where there is no such
 * file, a process that is followed by its pid shows such a wait by its state. */
#pragma once

#include "pipeline/samples.h"

struct usage {
	struct samples *samples;
	struct map by_pid;   /* without those that the job has */
	uint64_t started_at; /* these two on the machine's clock; 0 before the first reading */
	uint64_t read_at;
	uint32_t turn; /* counts the readings */
	bool is_reading;
};

/* Call it at the start, about once a second, and at the end. */
void usage_read(struct usage *usage);
/* It must have no job. */
void usage_deinit(struct usage *usage);
