/* Writes perf.data in its file form, because in the pipe form some versions of perf take only
 * their own size of attr.
 *
 * perf replays a file: it learns of tasks and mappings from records, and looks up each sample's
 * addresses in what it has learnt. A recording has offsets into files and no run-time addresses,
 * so each image gets a made-up range outside all real memory, and is declared before its first
 * sample. To carry a function's name along, it is declared as one of the kernel's symbols, whose
 * record is the only one that holds a name. */
#include "export/formats.h"

#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/build_id.h"
#include "base/escape.h"
#include "base/map.h"
#include "base/number.h"
#include "model/builds.h"
#include "view/labels.h"
#include "view/names.h"
#include "view/time_order.h"

#define FILE_HEADER_SIZE 104
#define ATTR_ENTRY_SIZE (PERF_ATTR_SIZE_VER0 + 2 * sizeof(uint64_t))
#define RECORD_EVENT_UPDATE 78
#define UPDATE_NAME 2
#define MMAP_BUILD_ID_SIZE 20
#define READ_AND_EXECUTE 5

#define IMAGE_SLOTS (1ULL << 60)
#define IMAGE_SLOT_SIZE (1ULL << 34)
#define NAME_SLOTS (7ULL << 61)
#define NAME_SLOT_SIZE 16

/* These keep a record within its 16-bit size. */
#define MAX_TEXT 4000
#define MAX_CHAIN 8000

/* The records that must precede a sample, each written once. */
enum declaration_kind {
	DECLARED_EVENT = 1,
	DECLARED_CGROUP,
	DECLARED_NAME,
	DECLARED_MAPPING
};

struct declaration {
	uint32_t kind;
	uint32_t id;
	uint32_t pid;
};

struct writer {
	const struct profile *profile;
	const struct filter *filter;
	FILE *out; /* NULL while the records are only measured */
	uint64_t data_size;
	bool carries_all_names;
	row_id *labels;
	bool *has_namesake;  /* for each image */
	bool *has_shared_id; /* likewise */
	VEC(row_id) events;
	struct row_set declarations;
	struct map threads; /* from a tid to the task row that perf last heard of */
	struct buffer record;
	struct buffer chain;
};

static bool is_undeclared(struct writer *writer, enum declaration_kind kind, uint32_t id,
                          uint32_t pid)
{
	size_t known = writer->declarations.len;

	return row_set_add(&writer->declarations, &(struct declaration){ kind, id, pid }) == known;
}

static void put_word(struct writer *writer, uint64_t value)
{
	buffer_put_uint(&writer->record, value, sizeof(value));
}

static void put_pair(struct writer *writer, uint32_t first, uint32_t second)
{
	buffer_put_uint(&writer->record, first, sizeof(first));
	buffer_put_uint(&writer->record, second, sizeof(second));
}

/* perf prints names as they are, so control characters are escaped here. */
static void put_text(struct writer *writer, const char *text)
{
	auto_free char *bounded = xstrndup(text, MAX_TEXT);

	escape_for_terminal(&writer->record, bounded);
	buffer_put_uint(&writer->record, 0,
	                sizeof(uint64_t) - writer->record.len % sizeof(uint64_t));
}

static void put_name(struct writer *writer, name_fn name, row_id id)
{
	auto_buffer struct buffer text = { 0 };

	name(writer->profile, id, &text);
	put_text(writer, buffer_text(&text));
}

static void end_record(struct writer *writer, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { type, misc,
		                            (uint16_t)(sizeof(header) + writer->record.len) };

	if (writer->out) {
		fwrite(&header, sizeof(header), 1, writer->out);
		fwrite(writer->record.bytes, writer->record.len, 1, writer->out);
	}
	writer->data_size += header.size;
	writer->record.len = 0;
}

/* Events of one name are one event. */
static uint32_t event_id(const struct writer *writer, row_id event)
{
	return profile_event(writer->profile, event)->name + 1;
}

static void put_attr(struct writer *writer, row_id id)
{
	const struct event_row *event = profile_event(writer->profile, id);
	struct perf_event_attr attr = {
		.type = event->unit == UNIT_NANOSECONDS ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW,
		.size = PERF_ATTR_SIZE_VER0,
		.sample_period = event->frequency ? event->frequency : event->period,
		.freq = event->frequency != 0,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		               PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
		               PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP,
	};

	buffer_put(&writer->record, &attr, attr.size);
}

/* The header, each event's id, and each event's attr. */
static void write_head(struct writer *writer)
{
	size_t count = writer->events.len;
	uint64_t attrs_at = FILE_HEADER_SIZE + count * sizeof(uint64_t);

	buffer_put_text(&writer->record, "PERFILE2");
	put_word(writer, FILE_HEADER_SIZE);
	put_word(writer, ATTR_ENTRY_SIZE);
	put_word(writer, attrs_at);
	put_word(writer, count * ATTR_ENTRY_SIZE);
	put_word(writer, attrs_at + count * ATTR_ENTRY_SIZE);
	put_word(writer, writer->data_size);
	while (writer->record.len < FILE_HEADER_SIZE)
		put_word(writer, 0);
	vec_each(event, &writer->events)
		put_word(writer, event_id(writer, *event));
	for (size_t i = 0; i < count; i++) {
		put_attr(writer, writer->events.items[i]);
		put_word(writer, FILE_HEADER_SIZE + i * sizeof(uint64_t));
		put_word(writer, sizeof(uint64_t));
	}
	fwrite(writer->record.bytes, writer->record.len, 1, writer->out);
	writer->record.len = 0;
}

static void declare_event(struct writer *writer, row_id id)
{
	if (!is_undeclared(writer, DECLARED_EVENT, event_id(writer, id), 0))
		return;
	vec_push(&writer->events, id);
	put_word(writer, UPDATE_NAME);
	put_word(writer, event_id(writer, id));
	put_name(writer, name_event, id);
	end_record(writer, RECORD_EVENT_UPDATE, 0);
}

/* Returns the id of the cgroup that stands for its container. */
static uint32_t declare_task(struct writer *writer, row_id id)
{
	const struct task_row *task = profile_task(writer->profile, id);
	row_id label = writer->labels[task->container];
	uint32_t cgroup = profile_label(writer->profile, label)->name + 1;

	if (map_put(&writer->threads, task->tid, (void *)task) != task) {
		put_pair(writer, task->pid, task->tid);
		put_name(writer, name_comm, id);
		end_record(writer, PERF_RECORD_COMM, 0);
	}
	if (is_undeclared(writer, DECLARED_CGROUP, cgroup, 0)) {
		put_word(writer, cgroup);
		put_name(writer, name_container, label);
		end_record(writer, PERF_RECORD_CGROUP, 0);
	}
	return cgroup;
}

/* perf warns unless the kernel has a mapping. This one covers only the slot of the empty name,
 * which no sample is in, so perf never turns to the symbols of the kernel that it runs on. */
static void declare_kernel(struct writer *writer)
{
	put_pair(writer, UINT32_MAX, 0);
	put_word(writer, NAME_SLOTS);
	put_word(writer, NAME_SLOT_SIZE);
	put_word(writer, NAME_SLOTS);
	put_text(writer, "[kernel.kallsyms]_text");
	end_record(writer, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
}

static uint64_t declare_name(struct writer *writer, string_id name)
{
	uint64_t address = NAME_SLOTS + (uint64_t)name * NAME_SLOT_SIZE;

	if (is_undeclared(writer, DECLARED_NAME, name, 0)) {
		put_word(writer, address);
		put_pair(writer, NAME_SLOT_SIZE, PERF_RECORD_KSYMBOL_TYPE_OOL);
		put_text(writer, profile_string(writer->profile, name));
		end_record(writer, PERF_RECORD_KSYMBOL, 0);
	}
	return address;
}

/* perf opens whatever is at a path unless a build-id forbids it, and merges the rows of files
 * that share a base name. A suffix prevents both. */
static void declare_mapping(struct writer *writer, row_id id, uint32_t pid, uint64_t start)
{
	const struct image_row *image = profile_image(writer->profile, id);
	const char *hex = profile_string(writer->profile, image->build_id);
	struct build_id build_id = build_id_of_text(hex);
	bool is_provable =
		build_id.len && build_id.len <= MMAP_BUILD_ID_SIZE && !writer->has_shared_id[id];
	auto_buffer struct buffer path = { 0 };

	buffer_put_text(&path, profile_string(writer->profile, image->path));
	if (!is_provable)
		buffer_printf(&path, "@%u", id);
	else if (writer->has_namesake[id])
		buffer_printf(&path, "@%s", hex);
	put_pair(writer, pid, pid);
	put_word(writer, start);
	put_word(writer, IMAGE_SLOT_SIZE);
	put_word(writer, 0);
	buffer_put_uint(&writer->record, build_id.len, sizeof(uint32_t));
	buffer_put(&writer->record, build_id.bytes, MMAP_BUILD_ID_SIZE);
	put_pair(writer, READ_AND_EXECUTE, 0);
	put_text(writer, buffer_text(&path));
	end_record(writer, PERF_RECORD_MMAP2,
	           PERF_RECORD_MISC_USER | (is_provable ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
}

struct place {
	uint64_t address;
	bool is_kernel;
};

static struct place declare_frame(struct writer *writer, row_id id, uint32_t pid)
{
	const struct profile *profile = writer->profile;
	const struct frame_row *frame = profile_frame(profile, id);
	string_id name = profile_function(profile, frame->function)->name;
	uint32_t kind = profile_image(profile, frame->image)->kind;
	bool is_kernel = frame_is_kernel(profile, id);
	uint64_t start = IMAGE_SLOTS + frame->image * IMAGE_SLOT_SIZE;

	if (name && (is_kernel || writer->carries_all_names || kind == IMAGE_SOURCE))
		return (struct place){ declare_name(writer, name), true };
	if ((kind != IMAGE_FILE && kind != IMAGE_VDSO) || frame->off >= IMAGE_SLOT_SIZE)
		return (struct place){ frame->off, is_kernel };
	if (is_undeclared(writer, DECLARED_MAPPING, frame->image, pid))
		declare_mapping(writer, frame->image, pid, start);
	return (struct place){ start + frame->off, false };
}

static void make_chain(struct writer *writer, row_id stack, uint32_t pid)
{
	struct buffer *chain = &writer->chain;
	uint64_t context = 0;

	chain->len = 0;
	for (; stack && chain->len < MAX_CHAIN * sizeof(uint64_t);
	     stack = profile_stack(writer->profile, stack)->parent) {
		row_id frame = profile_stack(writer->profile, stack)->frame;

		/* perf finds inlined calls by itself in a file that it reads. */
		if (!writer->carries_all_names && frame_is_inlined(writer->profile, frame))
			continue;

		struct place place = declare_frame(writer, frame, pid);
		uint64_t wanted = place.is_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

		if (wanted != context)
			buffer_put_uint(chain, wanted, sizeof(wanted));
		context = wanted;
		buffer_put_uint(chain, place.address, sizeof(place.address));
	}
}

static bool write_sample(const struct sample *sample, void *context)
{
	struct writer *writer = context;
	const struct task_row *task = profile_task(writer->profile, sample->task);

	if (!filter_passes(writer->filter, sample))
		return true;

	uint32_t cgroup = declare_task(writer, sample->task);
	struct place own =
		declare_frame(writer, filter_frame_of(writer->filter, sample), task->pid);

	make_chain(writer, sample->stack, task->pid);
	put_word(writer, event_id(writer, sample->event));
	put_word(writer, own.address);
	put_pair(writer, task->pid, task->tid);
	put_word(writer, sample->time);
	put_pair(writer, sample->cpu, 0);
	put_word(writer, sample->weight);
	put_word(writer, writer->chain.len / sizeof(uint64_t));
	buffer_put(&writer->record, writer->chain.bytes, writer->chain.len);
	put_word(writer, cgroup);
	end_record(writer, PERF_RECORD_SAMPLE,
	           own.is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
	return !writer->out || !ferror(writer->out);
}

/* For each image, whether another build has its base name. */
static bool *find_namesakes(const struct profile *profile)
{
	row_id count = profile_count(profile, TABLE_IMAGE);
	auto_free row_id *firsts = xcalloc(count + 1, sizeof(*firsts)); /* for each name */
	auto_free uint32_t *name_ids = xcalloc(count, sizeof(*name_ids));
	bool *has_namesake = xcalloc(count, sizeof(*has_namesake));
	struct string_set names;

	string_set_init(&names);
	for (row_id id = 1; id < count; id++) {
		auto_buffer struct buffer name = { 0 };

		name_image(profile, id, &name);
		name_ids[id] = string_set_add(&names, buffer_text(&name));

		row_id *first = &firsts[name_ids[id]];

		if (!*first)
			*first = id;
		if (profile_image(profile, *first)->build_id !=
		    profile_image(profile, id)->build_id)
			has_namesake[*first] = true;
	}
	for (row_id id = 1; id < count; id++)
		has_namesake[id] = has_namesake[firsts[name_ids[id]]];
	string_set_deinit(&names);
	return has_namesake;
}

static void write_records(struct writer *writer)
{
	writer->threads = (struct map){ 0 };
	row_set_init(&writer->declarations, sizeof(struct declaration));
	for (row_id event = 1; event < profile_count(writer->profile, TABLE_EVENT); event++) {
		if (writer->filter->event_passes[event])
			declare_event(writer, event);
	}
	declare_kernel(writer);
	time_order_each(&writer->profile->samples, write_sample, writer);
	row_set_deinit(&writer->declarations);
	map_deinit(&writer->threads);
}

/* The header holds the size of the records, and a pipe cannot seek, so they are made twice. */
static void write_file(const struct profile *profile, const struct filter *filter,
                       bool carries_all_names, FILE *out)
{
	auto_free row_id *labels = labels_resolve(profile);
	auto_free bool *has_namesake = find_namesakes(profile);
	auto_free bool *has_shared_id = images_find_shared_ids(profile);
	struct writer writer = {
		.profile = profile,
		.filter = filter,
		.carries_all_names = carries_all_names,
		.labels = labels,
		.has_namesake = has_namesake,
		.has_shared_id = has_shared_id,
	};

	write_records(&writer);
	writer.out = out;
	write_head(&writer);
	write_records(&writer);
	vec_free(&writer.events);
	buffer_deinit(&writer.record);
	buffer_deinit(&writer.chain);
}

void perf_data_write(const struct profile *profile, const struct filter *filter, FILE *out)
{
	write_file(profile, filter, false, out);
}

void perf_data_write_named(const struct profile *profile, const struct filter *filter, FILE *out)
{
	write_file(profile, filter, true, out);
}
