#include "track/import.h"

#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/number.h"
#include "store/decoder.h"
#include "symbol/running_kernel.h"
#include "track/branches.h"
#include "track/import_builds.h"
#include "track/jit.h"
#include "track/labels.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define MAX_REGISTERS 64
#define MAX_THREADS (1U << 20)
#define MAX_CGROUPS (1U << 18)

struct import {
	struct files files; /* first, so that a file leads here */
	struct perf_data data;
	struct host_view host;
	struct naming naming;
	struct groups groups;
	struct timeline timeline;
	struct segment segment;
	struct samples samples;
	struct branches branches;
	struct jits jits;
	struct span_row span;
	uint64_t lost_by_events; /* perf's closing count of the same losses */
	struct build_id running_kernel;
	struct build_id mapped_kernel; /* from its mapping's record */
	uint64_t text_pc;
	bool is_foreign; /* its registers are another architecture's */
};

static struct build_id kernel_of(const struct import *import)
{
	return import->mapped_kernel.len ? import->mapped_kernel
	                                 : perf_meta_build_of(&import->data.meta, KERNEL_PATH);
}

/* In a pipe, a file's build-id can come after its mapping. */
static void fetch_file(struct mapped_file *file)
{
	const struct import *import = (const struct import *)file->files;

	if (file->gap && file->mapping.build_id.len)
		return;
	if (!file->mapping.build_id.len)
		file->mapping.build_id = perf_meta_build_of(&import->data.meta, file->mapping.path);
	import_file(file);
}

static enum weight_unit unit_of(const struct perf_meta *meta, const struct perf_event_attr *attr)
{
	struct event_spec spec = { .type = attr->type, .config = attr->config };

	spec.is_trace = meta->bts_type && attr->type == meta->bts_type;
	return segment_unit_of(&spec);
}

static void add_event(struct import *import, const struct perf_meta_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct profile *profile = &import->segment.profile;
	auto_free char *numbers =
		xasprintf("%u:%#llx", attr->type, (unsigned long long)attr->config);
	bool is_dummy = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
	struct event_row row = {
		.period = attr->freq ? 0 : attr->sample_period,
		.frequency = attr->freq ? (uint32_t)attr->sample_freq : 0,
		.name = profile_add_string(profile, event->name ? event->name : numbers),
		.unit = unit_of(&import->data.meta, attr),
		.user_only = attr->exclude_kernel,
	};

	if (row.unit == UNIT_BRANCH)
		import->branches.event_at = event->at;
	vec_push(&import->segment.events, is_dummy ? 0 : profile_add_event(profile, row));
}

/* A pipe has told its machine and its events' names by its first sample. */
static void add_host(struct import *import, uint64_t time)
{
	const struct perf_meta *meta = &import->data.meta;
	struct profile *profile = &import->segment.profile;
	struct host_row host = { .start_time = time + meta->wall_offset,
		                 .start_monotonic = time,
		                 .cpus = meta->cpus };
	struct utsname system = { 0 };

	host.name = profile_add_text(profile, meta->host);
	host.kernel = profile_add_text(profile, meta->release);
	host.arch = profile_add_text(profile, meta->arch);
	import->segment.host = profile_add_host(profile, host);
	import->span.host = import->segment.host;
	import->span.begin_time = host.start_time;
	import->timeline.wall_offset = meta->wall_offset;
	import->naming.wants_code = meta->bts_type != 0;
	uname(&system);
	import->is_foreign = meta->arch && strcmp(meta->arch, system.machine) != 0;
}

static void reach_time(struct import *import, uint64_t time)
{
	const struct perf_meta *meta = &import->data.meta;

	if (!import->segment.host)
		add_host(import, time);
	while (import->segment.events.len < meta->events.len)
		add_event(import, meta->events.items[import->segment.events.len]);
	import->span.end_time = max_u64(import->span.end_time, time + import->timeline.wall_offset);
}

/* perf samples more registers than the walk takes, and leaves the user's chain out beside them. */
static void adapt_registers(const struct import *import, const struct event_layout *layout,
                            struct sample_event *sample, uint64_t words[MAX_REGISTERS])
{
	static const uint64_t empty_chain = PERF_CONTEXT_USER;
	uint64_t wanted = UNWIND_NATIVE->sampled_mask;
	size_t count = 0;

	if (import->is_foreign || (wanted & ~layout->user_regs_mask) ||
	    !(layout->sample_type & PERF_SAMPLE_STACK_USER))
		sample->regs_abi = 0;
	if (!sample->regs_abi)
		return;
	for (uint64_t left = layout->user_regs_mask; left; left &= left - 1) {
		words[count] = cur_u64(&sample->user_regs);
		count += (wanted >> __builtin_ctzll(left)) & 1;
	}
	sample->user_regs = cur_make(words, count * sizeof(*words));
	if (!sample->callchain.left)
		sample->callchain = cur_make(&empty_chain, sizeof(empty_chain));
}

/* Samples tell a process's cgroup, and other records its namespaces. */
static void place_process(struct import *import, const struct event *event)
{
	struct tasks *tasks = &import->timeline.tasks;
	const struct process *process = tasks_thread(tasks, event->pid, event->tid)->process;
	const struct group *cgroup = map_get(&import->groups.by_id, event->sample.cgroup_id);
	struct placement placement = { .pid = event->pid,
		                       .namespaces = process->namespaces,
		                       .cgroup = cgroup ? cgroup->path : (char *)"",
		                       .cgroup_id = cgroup ? cgroup->id : 0 };

	if (cgroup || has_own_pids(process->namespaces))
		tasks_apply_placement(tasks, &placement, groups_place(&import->groups, &placement),
		                      event->time);
}

static void take_sample(struct import *import, struct perf_record *record)
{
	struct event *event = &record->event;
	struct kernel *kernel = &import->samples.stacks.kernel;
	uint64_t registers[MAX_REGISTERS];
	bool is_user = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

	reach_time(import, event->time);
	if (!import->segment.events.items[record->source->at])
		return;
	if (!kernel->is_read && !is_user) {
		struct build_id id = kernel_of(import);

		import_kernel(kernel, &id, import->text_pc, &import->naming.places);
	}
	if (!event->sample.period)
		event->sample.period =
			record->source->attr.freq ? 1 : record->source->attr.sample_period;
	adapt_registers(import, &record->source->layout, &event->sample, registers);
	place_process(import, event);

	struct pending_sample sample =
		pending_describe(&import->timeline, event, record->source->at);

	/* A guest's addresses are not its host process's, nor is a straggler of the new program. */
	if (!(is_user || event->sample.in_kernel) || event->time < sample.space.reset_time)
		sample.space.maps = NULL;
	if (!event->pid)
		strcpy(sample.comm, "swapper");
	samples_try_finish(&import->samples, &sample, MUST_FINISH);
}

static void take_branches(struct import *import, const struct perf_record *record)
{
	const struct event *event = &record->event;
	const struct thread *thread = map_get(&import->timeline.tasks.threads, event->tid);
	struct branch_batch batch = { .pid = thread ? thread->process->pid : event->tid,
		                      .tid = event->tid,
		                      .cpu = event->cpu == UINT32_MAX ? 0 : event->cpu,
		                      .time = event->time,
		                      .records = record->bytes,
		                      .follows_gap = record->follows_gap };

	reach_time(import, event->time);
	if (!import->segment.events.len)
		return;
	if (!import->branches.command_pid)
		import->branches.command_pid = batch.pid;
	branches_add(&import->branches, &batch);
	branches_place(&import->branches);
	branches_write(&import->branches, MUST_FINISH);
}

/* A new file has our own vDSO, which has to be the one that ran. */
static void check_vdso(struct import *import, struct mapped_file *file)
{
	struct build_id listed = perf_meta_build_of(&import->data.meta, file->mapping.path);
	struct build_id kernel = kernel_of(import);

	if (build_id_matches(&listed, &file->image->identity.build_id) ||
	    build_id_matches(&kernel, &import->running_kernel))
		return;
	images_release(&import->files.images, file->image);
	file->image = NULL;
	file->gap = GAP_UNPROVEN;
	file->mapping.build_id = listed;
}

static void take_mapping(struct import *import, const struct perf_record *record)
{
	const struct event *event = &record->event;
	uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode == PERF_RECORD_MISC_KERNEL && strcmp(event->mmap.path, KERNEL_PATH "_text") == 0) {
		import->text_pc = event->mmap.file_off;
		import->mapped_kernel = event->mmap.build_id;
	}
	if (mode != PERF_RECORD_MISC_USER)
		return;

	struct mapped_file *file = files_add(&import->files, &event->mmap,
	                                     event->time + import->data.meta.wall_offset);

	if (file->image)
		check_vdso(import, file);
	tasks_apply(&import->timeline.tasks, event, file);
	file_unref(file);
}

static void take_loss(struct import *import, const struct perf_record *record)
{
	struct cursor header = record->bytes;

	if (cur_u32(&header) == PERF_RECORD_LOST)
		import->span.lost_samples += record->event.lost;
	else
		import->lost_by_events += record->event.lost;
}

static void check_limits(struct import *import)
{
	struct perf_data *data = &import->data;
	const struct profile *profile = &import->segment.profile;

	perf_data_limit(data, import->timeline.tasks.threads.len, MAX_THREADS, "threads at once");
	perf_data_limit(data, import->groups.by_id.len, MAX_CGROUPS, "cgroups");
	perf_data_limit(data, profile_count(profile, TABLE_STACK), IDS_MAX, "distinct stacks");
	perf_data_limit(data, profile->samples.len, SAMPLES_MAX, "samples");
}

static void take_record(void *context, struct perf_record *record)
{
	struct import *import = context;
	struct event *event = &record->event;

	if (import->data.excess)
		return;
	switch (event->type) {
	case EVENT_OTHER:
		take_branches(import, record);
		break;
	case EVENT_SAMPLE:
		take_sample(import, record);
		break;
	case EVENT_MMAP:
		take_mapping(import, record);
		break;
	case EVENT_CGROUP:
		groups_add_cgroup(&import->groups, event->cgroup.id, event->cgroup.path);
		break;
	case EVENT_KERNEL_CODE:
		kernel_add_event(&import->samples.stacks.kernel, NULL, event);
		break;
	case EVENT_LOST:
		take_loss(import, record);
		break;
	case EVENT_THROTTLE:
		import->span.throttles++;
		break;
	default:
		/* perf makes up a fork for a process that already ran. It inherits nothing. */
		if (event->type == EVENT_FORK && (record->misc & PERF_RECORD_MISC_FORK_EXEC))
			event->parent.tid = UINT32_MAX;
		tasks_apply(&import->timeline.tasks, event, NULL);
	}
	/* A trace can be copied long after its thread has ended. */
	if (!import->data.meta.bts_type)
		tasks_forget_exited(&import->timeline.tasks, event->time);
	check_limits(import);
}

static void add_note(struct import *import, const char *what)
{
	auto_free char *text = xasprintf("%s %s", import->data.name, what);

	profile_add_note_text(&import->segment.profile, import->segment.host, text);
}

static void finish(struct import *import)
{
	struct profile *profile = &import->segment.profile;
	struct span_row *span = &import->span;

	reach_time(import, 0);
	span->lost_samples = max_u64(span->lost_samples, import->lost_by_events);
	span->dropped_branches = import->branches.dropped;
	span->branch_gaps = import->branches.gaps;
	profile_add_span(profile, *span);
	labels_flush(&import->segment, &import->groups, span->end_time);
	if (import->data.is_cut_short || import->data.malformed_records) {
		profile->is_incomplete = true;
		add_note(import, "is incomplete: it is damaged or cut short, or perf was killed or "
		                 "is still running");
	}
	if (import->data.has_other_trace)
		add_note(import,
		         "holds a hardware trace that was left out: only BTS by thread is read");
	if (import->samples.stacks.kernel.gap)
		add_note(import, "gives no build-id and address of a kernel whose names are here, "
		                 "so its kernel counts as restricted");
	if (import->is_foreign)
		add_note(import, "is of another architecture: copies of stacks are not unwound");
}

static void import_init(struct import *import)
{
	static const glob_list every_container;

	import->host.home = (struct ns_home){ -1, -1, -1, 0, 0 };
	import->host.cid = CID_UNKNOWN;
	import->running_kernel = kernel_build_id();
	import->data.rounds = (struct perf_rounds){ .sink = take_record, .context = import };
	files_init(&import->files, &import->host.home, NULL, NULL, 0);
	import->files.fetch = fetch_file;
	import->files.images.naming = &import->naming;
	import->groups.host = &import->host;
	import->timeline = (struct timeline){ .files = &import->files, .groups = &import->groups };
	samples_init(&import->samples, &import->timeline, &import->segment, &every_container);
	import->samples.stacks.jits = &import->jits;
	import->branches.samples = &import->samples;
}

static void import_deinit(struct import *import)
{
	branches_deinit(&import->branches);
	samples_deinit(&import->samples);
	timeline_deinit(&import->timeline);
	files_deinit(&import->files);
	groups_deinit(&import->groups);
	perf_meta_deinit(&import->data.meta);
	vec_free(&import->segment.events);
}

int import_perf_data(struct stream *stream, const char *name, const struct debug_places *places,
                     struct profile *profile, struct error *err)
{
	/* The segment has the profile on loan. */
	struct import import = { .data.name = name,
		                 .naming.places = *places,
		                 .segment.profile = *profile };

	import_init(&import);

	int status = perf_data_read(&import.data, stream, err);

	if (status == 0)
		finish(&import);
	import_deinit(&import);
	*profile = import.segment.profile;
	return status;
}
