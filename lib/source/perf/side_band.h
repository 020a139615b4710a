/* Reads a sampler's side-band rings, and decides when they are read next. */
#pragma once

#include "source/perf/sampler.h"

/* Zeroed at the start. */
struct side_band {
	uint64_t busy_since;  /* records have kept coming since then, by our clock; or 0 */
	uint64_t newest_time; /* of any record */
};

bool side_band_has_doorbells(const struct sampler *sampler);
struct perf_event_attr attr_doorbell(unsigned features);
/* The numbers of bytes after which a ring is to wake us. */
uint32_t side_band_watermark(const struct sampler *sampler, size_t ring_bytes);
uint32_t doorbell_watermark(void);
/* Sends what the rings hold, and sets the time of the next drain in the sampler's info. */
void side_band_drain(struct side_band *side_band, struct sampler *sampler, struct event_sink sink);
