/* A sample of pprof is a sum, with a value for each of the file's types, such as "samples/count"
 * and "cpu/nanoseconds". Each type becomes an event, and each value the weight of one entry of the
 * log. A type that counts comes before the one that it counts for, and gives that entry its count.
 */
#include "foreign/pprof_samples.h"

#include "base/clock.h"
#include "base/number.h"
#include "foreign/given_rows.h"
#include "foreign/pprof_locations.h"
#include "store/decoder.h"

#define MAX_TYPES 64
/* In all stacks together, since a few bytes can name a location with many lines. */
#define MAX_FRAMES (1U << 27)
#define MAX_TIME (UINT64_MAX / 4)
/* prof's own exports have the time that the kernel accounted, which is near the period's. */
#define PERIOD_TOLERANCE 0.1
/* No profiler samples faster. Values with a smaller divisor were measured, not counted. */
#define MIN_PERIOD_NS 100000

struct value_type {
	string_id name;
	string_id unit;
	uint64_t cpu_ns; /* in one of its units; 0 unless it is CPU time */
	uint64_t period; /* the value of one sample, or 0 */
	bool is_count;
	bool is_counted; /* by the type before it */
	bool has_negatives;
	row_id event; /* 0 if it is left out */
};

struct pprof_reader {
	const char *name;
	struct profile *profile;
	struct pprof_file file;
	struct pprof_locations locations;
	struct value_type types[MAX_TYPES];
	size_t type_count;
	string_id period_unit;
	struct task_row unlabelled;
	uint64_t start_time;
	uint64_t frames;
	number_list values; /* of one sample */
	number_list ids;    /* likewise */
};

static bool is_called(const struct pprof_reader *reader, string_id id, const char *text)
{
	return strcmp(profile_string(reader->profile, id), text) == 0;
}

static uint64_t cpu_ns_in(const struct pprof_reader *reader, const struct value_type *type)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
		                             "seconds" };
	struct cursor name = cur_of_text(profile_string(reader->profile, type->name));
	uint64_t ns = cur_accept(&name, "cpu") || cur_accept(&name, "task-clock");

	for (size_t i = 0; i < COUNT_OF(units); i++, ns *= 1000) {
		if (is_called(reader, type->unit, units[i]))
			return ns;
	}
	return 0;
}

static void read_types(struct pprof_reader *reader)
{
	struct pprof_file *file = &reader->file;

	reader->type_count = min_u64(file->lists[SAMPLE_TYPE].len, MAX_TYPES);
	file->is_damaged |= !reader->type_count || file->lists[SAMPLE_TYPE].len > MAX_TYPES;
	for (size_t i = 0; i < reader->type_count; i++) {
		struct proto_numbers given = pprof_numbers(file, file->lists[SAMPLE_TYPE].items[i]);
		struct value_type *type = &reader->types[i];

		type->name = pprof_string(file, reader->profile, given.of[VALUE_TYPE]);
		type->unit = pprof_string(file, reader->profile, given.of[VALUE_UNIT]);
		type->cpu_ns = cpu_ns_in(reader, type);
		type->is_count = is_called(reader, type->unit, "count") ||
		                 is_called(reader, type->unit, COUNTS_EVENT);
		type->is_counted =
			i && type[-1].is_count &&
			(!type->is_count || is_called(reader, type[-1].name, COUNTS_EVENT));
	}
	vec_each(given, &file->lists[PERIOD_TYPE])
		reader->period_unit = pprof_string(file, reader->profile,
		                                   pprof_numbers(file, *given).of[VALUE_UNIT]);
}

/* False if the sample has not one value for each type. */
static bool read_values(struct pprof_reader *reader, struct cursor sample)
{
	pprof_repeated(&reader->file, sample, SAMPLE_VALUE, &reader->values);
	reader->file.is_damaged |= reader->values.len != reader->type_count;
	return !reader->file.is_damaged;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

/* The file's period is taken only if the values bear it out: Pyroscope's is a second, whatever the
 * rate was. Without counts, the values' divisor then tells how many samples each one is. */
static void examine_values(struct pprof_reader *reader, size_t at)
{
	struct value_type *type = &reader->types[at];
	uint64_t stated = reader->file.numbers[PERIOD];
	uint64_t divisor = 0;
	double total = 0;
	double deviation = 0;

	vec_each(sample, &reader->file.lists[SAMPLE]) {
		if (!read_values(reader, *sample))
			return;

		uint64_t value = reader->values.items[at];
		double count = type->is_counted ? (double)reader->values.items[at - 1] : 0;

		type->has_negatives |= value > INT64_MAX;
		divisor = greatest_common_divisor(value, divisor);
		total += (double)value;
		deviation += __builtin_fabs((double)value - count * (double)stated);
	}
	if (type->cpu_ns && type->is_counted)
		type->period = deviation <= PERIOD_TOLERANCE * total ? stated : 0;
	else if (type->cpu_ns)
		type->period = stated && divisor % stated == 0 ? stated : divisor;
	if (type->period < MIN_PERIOD_NS / max_u64(type->cpu_ns, 1) && !type->is_counted)
		type->period = 0;
}

static void add_event(struct pprof_reader *reader, size_t at)
{
	struct value_type *type = &reader->types[at];
	bool is_samples = type->is_count && is_called(reader, type->name, COUNTS_EVENT);
	bool has_fractions = is_called(reader, type->unit, MILLIONTHS_NAME);
	struct event_row event = { .name = type->name, .unit = UNIT_VALUE };

	if (is_samples && at + 1 < reader->type_count && type[1].is_counted)
		return;
	examine_values(reader, at);
	if (type->has_negatives) {
		given_note(
			reader->profile,
			"%s of %s was left out, since it has negative values: give prof diff the "
			"two profiles that it is the difference of.",
			profile_string(reader->profile, type->name), reader->name);
		return;
	}
	if (type->cpu_ns)
		event = (struct event_row){ type->period * type->cpu_ns, .name = type->name,
			                    .unit = UNIT_NANOSECONDS };
	else if (is_samples || has_fractions)
		event = (struct event_row){ 1, .name = type->name, .unit = UNIT_COUNT,
			                    .has_fractions = has_fractions };
	else if (!type->is_count)
		event.unit_name = type->unit;
	type->event = profile_add_event(reader->profile, event);
}

/* A view that shows one event takes the first, so that is the one which pprof would show. */
static void add_events(struct pprof_reader *reader)
{
	struct pprof_file *file = &reader->file;
	string_id wanted = pprof_string(file, reader->profile, file->numbers[DEFAULT_SAMPLE_TYPE]);
	size_t first = reader->type_count - 1;

	for (size_t i = 0; wanted && i < reader->type_count; i++)
		first = reader->types[i].name == wanted ? i : first;
	add_event(reader, first);
	for (size_t i = 0; i < reader->type_count; i++) {
		if (i != first)
			add_event(reader, i);
	}
}

/* Profiles of one moment may hold different samples, so the file's content is a part of what tells
 * its run from others. */
static void add_run(struct pprof_reader *reader)
{
	struct pprof_file *file = &reader->file;
	struct profile *profile = reader->profile;
	uint64_t start = min_u64(file->numbers[TIME_NANOS], MAX_TIME);
	uint64_t duration = min_u64(file->numbers[DURATION_NANOS], MAX_TIME);
	row_id host =
		profile_add_host(profile, (struct host_row){ start, start, RUN_HAS_ONLY_SUMS,
	                                                     .recorder_pid = file->checksum });

	profile_add_span(profile, (struct span_row){ start, start + duration, .host = host });
	reader->start_time = start;
	reader->unlabelled = (struct task_row){
		.container = profile_add_container(profile, (struct container_row){ .host = host }),
		.comm = profile_add_string(profile, "[pprof]"),
	};
}

static row_id add_container(const struct pprof_reader *reader, struct label_row label)
{
	struct profile *profile = reader->profile;
	struct container_row group = *profile_container(profile, reader->unlabelled.container);

	group.serial = label.name;
	label.container = profile_add_container(profile, group);
	label.cid = CID_UNKNOWN;
	profile_add_label(profile, label);
	return label.container;
}

static row_id add_task(struct pprof_reader *reader, struct cursor sample)
{
	struct pprof_file *file = &reader->file;
	struct task_row task = reader->unlabelled;
	struct label_row container = { 0 };

	for (struct proto_field field; pprof_next_field(file, &sample, &field);) {
		if (field.number != SAMPLE_LABEL)
			continue;

		struct proto_numbers label = pprof_numbers(file, field.bytes);
		struct cursor key = pprof_text(file, label.of[LABEL_KEY]);
		string_id text = pprof_string(file, reader->profile, label.of[LABEL_TEXT]);

		if (cur_equals(key, "container"))
			container.name = text;
		else if (cur_equals(key, "pod"))
			container.pod = text;
		else if (text && (cur_equals(key, "thread") || cur_equals(key, "thread_name")))
			task.comm = text;
		else if (cur_equals(key, "pid"))
			task.pid = (uint32_t)label.of[LABEL_NUMBER];
		else if (cur_equals(key, "tid"))
			task.tid = (uint32_t)label.of[LABEL_NUMBER];
	}
	if (!container.name)
		container.name = container.pod;
	if (container.name && !is_called(reader, container.name, "host"))
		task.container = add_container(reader, container);
	return profile_add_task(reader->profile, task);
}

static int add_stack(struct pprof_reader *reader, struct cursor sample, row_id *ret,
                     struct error *err)
{
	uint64_t most = min_u64(reader->frames + STACK_DEPTH_MAX, MAX_FRAMES);

	pprof_repeated(&reader->file, sample, SAMPLE_LOCATION, &reader->ids);
	while (reader->ids.len) {
		uint64_t id = reader->ids.items[--reader->ids.len];

		for (const row_id *frame = pprof_location_frames(&reader->locations, id); *frame;
		     frame++) {
			if (++reader->frames > most)
				return decoder_refuse_size(reader->name, err);
			*ret = profile_add_stack(reader->profile,
			                         (struct stack_row){ *ret, *frame });
		}
	}
	if (!*ret)
		*ret = given_unknown_stack(reader->profile);
	return 0;
}

/* Go samples one allocation in so many bytes, or one wait in so many, and scales each pair of
 * values up by that period. This is at most how many samples the pair that `type` belongs to was
 * made from. */
static uint64_t most_samples(const struct pprof_reader *reader, const struct value_type *type,
                             const uint64_t *value)
{
	uint64_t period = reader->file.numbers[PERIOD];
	bool is_first = type + 1 < reader->types + reader->type_count && type[1].is_counted;
	int other = is_first ? 1 : -(int)type->is_counted;

	if (period <= 1 || type->cpu_ns ||
	    is_called(reader, type[other < 0 ? other : 0].name, COUNTS_EVENT))
		return UINT64_MAX;

	int scaled = type->unit == reader->period_unit ? 0 : other;

	return type[scaled].unit == reader->period_unit ? (value[scaled] + period / 2) / period
	                                                : UINT64_MAX;
}

static uint64_t count_of(const struct value_type *type, const uint64_t *value)
{
	if (type->is_counted)
		return value[-1] > INT64_MAX ? 1 : value[-1];
	if (type->is_count)
		return *value;
	return type->period ? *value / type->period : 1;
}

static int add_sample(struct pprof_reader *reader, struct cursor message, struct error *err)
{
	struct sample sample = { .time = reader->start_time, .task = add_task(reader, message) };

	if (add_stack(reader, message, &sample.stack, err) < 0)
		return -1;
	if (!read_values(reader, message))
		return pprof_file_check(&reader->file, reader->name, err);
	for (size_t i = 0; i < reader->type_count; i++) {
		const struct value_type *type = &reader->types[i];
		const uint64_t *value = &reader->values.items[i];

		if (!type->event || !*value)
			continue;
		sample.event = type->event;
		sample.count = max_u64(
			min_u64(count_of(type, value), most_samples(reader, type, value)), 1);
		if (__builtin_mul_overflow(*value, max_u64(type->cpu_ns, 1), &sample.weight))
			return decoder_refuse_size(reader->name, err);
		sample_log_append(&reader->profile->samples, &sample);
		if (given_check_size(reader->profile, reader->name, err) < 0)
			return -1;
	}
	return 0;
}

static int add_samples(struct pprof_reader *reader, struct error *err)
{
	read_types(reader);
	if (!pprof_locations_init(&reader->locations, &reader->file, reader->profile))
		return decoder_refuse_size(reader->name, err);
	if (pprof_file_check(&reader->file, reader->name, err) < 0)
		return -1;
	add_run(reader);
	add_events(reader);
	vec_each(sample, &reader->file.lists[SAMPLE]) {
		if (add_sample(reader, *sample, err) < 0)
			return -1;
	}
	return pprof_file_check(&reader->file, reader->name, err);
}

int pprof_read(struct stream *stream, const char *name, struct profile *profile, struct error *err)
{
	struct pprof_reader reader = { .name = name, .profile = profile };
	int status = pprof_file_init(&reader.file, stream, name, err);

	if (status == 0)
		status = add_samples(&reader, err);
	pprof_locations_deinit(&reader.locations);
	pprof_file_deinit(&reader.file);
	vec_free(&reader.values);
	vec_free(&reader.ids);
	return status;
}
