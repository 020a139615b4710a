#include "source/perfdata/perf_data_source.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/number.h"
#include "source/events/event_names.h"
#include "source/perfdata/lbr.h"

#define MAX_COUNTERS (1U << 22)
#define MISC_DROPPED_BY_FILTER (1U << 15)

bool perf_data_source_is_foreign(const struct perf_data_source *file)
{
	return file->data.meta.arch && strcmp(file->data.meta.arch, file->system.machine) != 0;
}

/* Any other branch stack holds the last jumps, which are no callers. */
static bool has_lbr_stacks(const struct perf_event_attr *attr)
{
	return (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) &&
	       !(attr->sample_type & PERF_SAMPLE_STACK_USER);
}

static struct sample_kind kind_of(const struct perf_meta *meta, const struct perf_meta_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct event_spec spec = { .type = attr->type,
		                   .config = attr->config,
		                   .is_trace = meta->bts_type && attr->type == meta->bts_type };
	struct sample_kind kind = { .row = event_spec_row(&spec, attr) };

	if (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY)
		kind.name = event->name ? xstrdup(event->name) : event_name_of(attr);
	if (has_lbr_stacks(attr))
		kind.row.stack_method = METHOD_LBR;
	return kind;
}

/* A pipe has told its events' names only by its first sample. */
static void add_kinds(struct perf_data_source *file)
{
	const struct perf_meta *meta = &file->data.meta;

	while (file->info.kinds.len < meta->events.len)
		vec_push(&file->info.kinds,
		         kind_of(meta, meta->events.items[file->info.kinds.len]));
}

static void complete_sample(struct perf_data_source *file, const struct perf_event_attr *attr,
                            struct sample_event *sample, struct cursor branches)
{
	if (!sample->period)
		sample->period = attr->freq ? 1 : attr->sample_period;
	/* perf leaves the user's chain out where it copies the stack. */
	sample->has_stack |= sample->has_user_part;
	sample->is_user_chain_withheld |= attr->exclude_callchain_user;
	if (has_lbr_stacks(attr))
		lbr_make_chain(sample, branches, &file->lbr_chain);
}

static void send_sample(struct perf_data_source *file, const struct perf_meta_event *source,
                        struct event *event)
{
	add_kinds(file);
	event->kind = (uint32_t)source->at;
	if (file->info.kinds.items[event->kind].name)
		deferred_chains_send(&file->deferred, event, file->sink);
}

/* By how much a counter has grown since it was last read. */
static uint64_t take_count(struct perf_data_source *file, uint64_t counter, uint64_t count)
{
	uint64_t *last = map_get(&file->counts, counter);

	if (!last) {
		last = xcalloc(1, sizeof(*last));
		map_put(&file->counts, counter, last);
		perf_data_limit(&file->data, file->counts.len, MAX_COUNTERS, "counters");
	}

	uint64_t growth = count - min_u64(count, *last);

	*last += growth;
	return growth;
}

/* With :S, a sample reads each counter of its group, and stands for one sample of each that has
 * grown. An inherited counter has its parent's id, and a count of its own. */
static void send_group(struct perf_data_source *file, const struct perf_event_attr *attr,
                       struct event *event, struct cursor counts)
{
	uint64_t format = attr->read_format;
	uint64_t times = format & PERF_FORMAT_GROUP ? 0 : format & READ_FORMAT_TIMES;

	while (counts.left) {
		uint64_t count = cur_u64(&counts);

		cur_take(&counts, (size_t)__builtin_popcountll(times) * sizeof(uint64_t));

		uint64_t id = cur_u64(&counts);
		const struct perf_meta_event *member = map_get(&file->data.meta.event_by_id, id);

		if (format & READ_FORMAT_LOST)
			cur_u64(&counts);
		event->sample.period = take_count(
			file, hash_mix(hash_mix(0, id), attr->inherit ? event->tid : 0), count);
		if (member && event->sample.period)
			send_sample(file, member, event);
	}
}

static void take_sample(struct perf_data_source *file, const struct perf_meta_event *source,
                        struct event *event, const struct sample_extras *extras)
{
	complete_sample(file, &source->attr, &event->sample, extras->branches);
	if (extras->counts.left && (source->attr.read_format & PERF_FORMAT_ID))
		send_group(file, &source->attr, event, extras->counts);
	else
		send_sample(file, source, event);
}

static void take_branches(struct perf_data_source *file, const struct perf_record *record)
{
	struct event event = { .type = EVENT_BRANCHES,
		               .tid = record->tid,
		               .cpu = record->cpu == UINT32_MAX ? 0 : record->cpu,
		               .time = record->time,
		               .branches = { record->bytes, record->follows_gap, false } };

	add_kinds(file);
	for (uint32_t kind = 0; kind < file->info.kinds.len; kind++) {
		if (file->info.kinds.items[kind].row.unit == UNIT_BRANCH)
			event.kind = kind;
	}
	/* The first thread in a trace is perf's COMMAND. */
	if (!file->info.command_pid)
		file->info.command_pid = record->tid;
	if (file->info.kinds.len)
		event_send(file->sink, &event);
}

static void take_side_band(struct perf_data_source *file, struct cursor record, struct event *event)
{
	struct cursor header = record;
	uint32_t type = cur_u32(&header);
	uint16_t misc = cur_u16(&header);

	if (event->type == EVENT_LOST) {
		if (!(misc & MISC_DROPPED_BY_FILTER))
			*(type == PERF_RECORD_LOST ? &file->lost : &file->lost_by_count) +=
				event->lost;
		return;
	}
	if (event->type == EVENT_MMAP &&
	    (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
		return;
	/* perf makes up a fork for a process that already ran. It inherits nothing. */
	if (event->type == EVENT_FORK && (misc & PERF_RECORD_MISC_FORK_EXEC))
		event->parent.tid = UINT32_MAX;
	deferred_chains_see(&file->deferred, event, record, file->sink);
	event_send(file->sink, event);
}

static void take_kernel_record(struct perf_data_source *file, const struct perf_record *record)
{
	struct sample_extras extras = { 0 };
	struct registers registers;
	struct event event;

	event_parse_fully(&record->source->layout, record->bytes, &event,
	                  perf_data_source_is_foreign(file) ? NULL : &registers, &extras);
	if (event.type == EVENT_SAMPLE)
		take_sample(file, record->source, &event, &extras);
	else
		take_side_band(file, record->bytes, &event);
}

/* The records come sorted, so each ends a round. A trace can come long after its thread ended. */
static void take_record(void *context, struct perf_record *record)
{
	struct perf_data_source *file = context;
	const struct perf_meta *meta = &file->data.meta;

	if (file->data.excess || file->data.is_bomb)
		return;
	if (file->wall_offset != meta->wall_offset) {
		file->wall_offset = meta->wall_offset;
		event_send(file->sink,
		           &(struct event){ EVENT_CLOCK, .wall_offset = meta->wall_offset });
	}
	if (record->source)
		take_kernel_record(file, record);
	else
		take_branches(file, record);
	event_send(file->sink, &(struct event){ EVENT_ROUND, .time = record->time,
	                                        .keeps_exited = meta->bts_type != 0 });
}

static void drain(struct source *source, enum drain drain, struct event_sink sink)
{
	struct perf_data_source *file = (struct perf_data_source *)source;

	(void)drain;
	file->sink = sink;
	file->status = perf_data_read(&file->data, file->stream, &file->error);
	deferred_chains_finish(&file->deferred, sink);
	add_kinds(file);
}

static int stop(struct source *source, struct event_sink sink, struct error *err)
{
	struct perf_data_source *file = (struct perf_data_source *)source;

	event_send(sink,
	           &(struct event){ EVENT_LOST, .lost = max_u64(file->lost, file->lost_by_count) });
	if (file->status < 0)
		*err = file->error;
	return file->status;
}

void perf_data_source_init(struct perf_data_source *file, struct stream *stream, const char *name)
{
	*file = (struct perf_data_source){
		.source = { .info = &file->info, .drain = drain, .stop = stop },
		.data = { .name = name, .rounds = { .sink = take_record, .context = file } },
		.stream = stream,
	};
	uname(&file->system);
}

void perf_data_source_deinit(struct perf_data_source *file)
{
	perf_meta_deinit(&file->data.meta);
	map_free_values(&file->counts);
	buffer_deinit(&file->lbr_chain);
	source_info_deinit(&file->info);
}
