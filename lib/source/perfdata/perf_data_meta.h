/* What a perf.data file says beside its records: events, machine and build-ids. Zeroed is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "source/perf/perf_record.h"
#include "system/perf_abi.h"

struct perf_meta_event {
	struct perf_event_attr attr;
	struct event_layout layout;
	char *name; /* may be NULL */
	size_t at;  /* in the file's events */
};

struct perf_meta {
	VEC(struct perf_meta_event *) events;
	struct map event_by_id;
	struct map builds;      /* by the hash of a path */
	uint64_t build_records; /* how many have been read */
	char *host;             /* these three may be NULL */
	char *release;
	char *arch;
	uint32_t cpus;
	uint64_t wall_offset; /* from the events' clock; 0 if the file does not say */
	uint32_t bts_type;    /* of the intel_bts PMU; 0 if the file has no such trace */
	bool is_split;        /* its samples are in other files */
};

/* False if the attributes are malformed, or too many. */
bool perf_meta_add_event(struct perf_meta *meta, struct cursor attr, struct cursor ids);
bool perf_meta_wants_feature(uint64_t feature);
void perf_meta_add_feature(struct perf_meta *meta, uint64_t feature, struct cursor content);
/* A run of build-id records, with their headers. */
void perf_meta_add_builds(struct perf_meta *meta, struct cursor records);
/* The table of build-ids goes by path, so it proves nothing for a path that had two files. */
void perf_meta_add_mapping(struct perf_meta *meta, const struct mmap_event *mapping);
/* No id unless the file proves one. */
struct build_id perf_meta_build_of(const struct perf_meta *meta, const char *path);
/* The event that wrote one of the kernel's records. There must be at least one event. */
const struct perf_meta_event *perf_meta_event_of(const struct perf_meta *meta,
                                                 struct cursor record);
void perf_meta_deinit(struct perf_meta *meta);
