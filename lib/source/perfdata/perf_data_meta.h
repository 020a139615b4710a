/* What a perf.data file says beside its records: events and machine. Zeroed is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "source/perf/perf_record.h"
#include "source/perfdata/perf_data_builds.h"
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
	size_t event_types; /* how many have been read */
	struct perf_builds builds;
	char *host; /* these three may be NULL */
	char *release;
	char *arch;
	uint32_t cpus;
	uint64_t wall_offset; /* from the events' clock; 0 if the file does not say */
	uint32_t bts_type;    /* of the intel_bts PMU; 0 if the file has no such trace */
	bool is_split;        /* its samples may be in other files */
};

/* False if the attributes are malformed, or too many. */
bool perf_meta_add_event(struct perf_meta *meta, struct cursor attr, struct cursor ids);
bool perf_meta_wants_feature(uint64_t feature);
void perf_meta_add_feature(struct perf_meta *meta, uint64_t feature, struct cursor content);
/* Both take the body of a record that may name an event. The second also takes a run of them. */
void perf_meta_update_event(struct perf_meta *meta, struct cursor update);
void perf_meta_name_tracepoints(struct perf_meta *meta, struct cursor types);
/* The event that wrote one of the kernel's records. There must be at least one event. */
const struct perf_meta_event *perf_meta_event_of(const struct perf_meta *meta,
                                                 struct cursor record);
void perf_meta_deinit(struct perf_meta *meta);
