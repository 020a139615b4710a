#include "load/import.h"

#include "base/alloc.h"
#include "base/number.h"
#include "load/offline/left_maps.h"
#include "load/offline/offline_machine.h"
#include "pipeline/pipeline.h"
#include "store/decoder.h"

#define MAX_THREADS (1U << 20)
#define MAX_CGROUPS (1U << 18)

struct import {
	struct perf_data_source file;
	struct offline_machine machine;
	struct pipeline pipeline;
	struct profile *profile;
	uint64_t begin_time; /* of its samples, on the wall clock */
	uint64_t end_time;
};

/* A pipe has told of its machine only by its first sample, so the host's row is added then. */
static void reach_time(struct import *import, uint64_t time)
{
	const struct perf_meta *meta = &import->file.data.meta;
	struct profile *profile = import->profile;
	struct host_row host = { .start_time = time + meta->wall_offset,
		                 .start_monotonic = time,
		                 .cpus = meta->cpus };

	import->end_time = max_u64(import->end_time, host.start_time);
	if (import->pipeline.segment.profile)
		return;
	import->begin_time = host.start_time;
	host.name = profile_add_text(profile, meta->host);
	host.kernel = profile_add_text(profile, meta->release);
	host.arch = profile_add_text(profile, meta->arch);
	pipeline_begin_segment(&import->pipeline, profile, profile_add_host(profile, host));
}

static void check_limits(struct import *import)
{
	struct perf_data *data = &import->file.data;
	const struct pipeline *pipeline = &import->pipeline;

	perf_data_limit(data, pipeline->timeline.tasks.threads.len, MAX_THREADS, "threads at once");
	perf_data_limit(data, pipeline->groups.by_id.len, MAX_CGROUPS, "cgroups");
	perf_data_limit(data, profile_count(import->profile, TABLE_STACK), IDS_MAX,
	                "distinct stacks");
	perf_data_limit(data, import->profile->samples.len, SAMPLES_MAX, "samples");
}

static void take_event(void *context, struct event *event)
{
	struct import *import = context;

	if (event->type == EVENT_SAMPLE || event->type == EVENT_BRANCHES)
		reach_time(import, event->time);
	pipeline_take(&import->pipeline, event);
	if (event->type == EVENT_ROUND)
		check_limits(import);
}

static void add_note(struct import *import, const char *what)
{
	segment_add_note(&import->pipeline.segment,
	                 xasprintf("%s %s", import->file.data.name, what));
}

static void note_local_files(struct import *import)
{
	const struct offline_machine *machine = &import->machine;
	auto_free char *what =
		xasprintf("gives no build-id for %s%s: inode and times prove that the file here is "
	                  "the one that ran",
	                  machine->first_local_path, machine->local_files > 1 ? " and others" : "");

	add_note(import, what);
}

static void finish(struct import *import)
{
	const struct perf_data *data = &import->file.data;

	reach_time(import, 0);
	pipeline_flush(&import->pipeline, import->begin_time, import->end_time);
	if (data->is_cut_short || data->malformed_records) {
		import->profile->is_incomplete = true;
		add_note(import, "is incomplete: it is damaged or cut short, or perf was killed or "
		                 "is still running");
	}
	if (data->has_other_trace)
		add_note(import,
		         "holds a hardware trace that was left out: only BTS by thread is read");
	if (import->machine.local_files)
		note_local_files(import);
	if (perf_data_source_is_foreign(&import->file))
		add_note(import, "is of another architecture: copies of stacks are not unwound");
}

int import_perf_data(struct stream *stream, const char *name, const struct debug_places *places,
                     struct profile *profile, struct error *err)
{
	static const glob_list every_container;
	struct import import = { .profile = profile };
	struct source *source = &import.file.source;

	perf_data_source_init(&import.file, stream, name);
	offline_machine_init(&import.machine, &import.file, places);
	pipeline_init(&import.pipeline, source, &import.machine.machine, &every_container);
	import.pipeline.kernel.find_recorded_module = offline_machine_find_module;
	import.file.data.look_ahead = offline_machine_look_ahead;
	import.file.data.look_ahead_context = &import.machine;
	left_maps_connect(&import.pipeline);
	source->drain(source, DRAIN_ROUND, (struct event_sink){ take_event, &import });

	int status = pipeline_stop(&import.pipeline, err);

	if (status == 0)
		finish(&import);
	pipeline_deinit(&import.pipeline);
	offline_machine_deinit(&import.machine);
	perf_data_source_deinit(&import.file);
	return status;
}
