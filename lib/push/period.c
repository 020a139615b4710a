#include "push/period.h"

#include <ctype.h>

#include "export/pprof.h"
#include "view/labels.h"

/* Pyroscope files a profile among those of CPU time if any of its types is "samples", or has "cpu"
 * in its name. */
#define WAITS_TYPE "waiting"
#define OTHER_COUNT_TYPE "sample_count"

struct period {
	const struct profile *profile;
	struct outbox *outbox;
	uint64_t now;
	struct string_set names; /* of the series */
	uint32_t *series;        /* for each container row */
};

/* A container that restarted has several rows, and one name. */
static void find_series(struct period *period, struct given_labels *given)
{
	row_id count = profile_count(period->profile, TABLE_CONTAINER);
	auto_free row_id *labels = labels_resolve(period->profile);
	auto_buffer struct buffer name = { 0 };

	string_set_init(&period->names);
	period->series = xcalloc(count, sizeof(*period->series));
	for (row_id id = 0; id < count; id++) {
		name.len = 0;
		series_name(period->profile, labels[id], given, &name);
		period->series[id] = string_set_add(&period->names, buffer_text(&name));
	}
}

/* What is too large for one request is sent in parts, which the store adds up. Each begins a
 * millisecond later, since it takes profiles of one series and time for copies. */
static void enqueue_parts(const struct period *period, const char *name, struct pprof_content part)
{
	auto_buffer struct buffer query = { 0 };
	auto_buffer struct buffer body = { 0 };
	size_t left = part.count;

	buffer_printf(&query, "format=pprof&spyName=prof&from=%llu&until=%llu&name=",
	              part.begin_time / NS_PER_S, (part.end_time + NS_PER_S - 1) / NS_PER_S);
	for (; *name; name++)
		buffer_printf(&query, isalnum((uint8_t)*name) ? "%c" : "%%%02X", (uint8_t)*name);
	for (part.count = PERIOD_MAX_STACKS; left; body.len = 0) {
		part.count = min_u64(part.count, left);
		if (pprof_encode(period->profile, &part, &body) > PERIOD_MAX_PLAIN_BYTES &&
		    part.count > 1) {
			part.count /= 2;
			continue;
		}
		outbox_add(period->outbox, buffer_text(&query), buffer_cursor(&body), period->now);
		left -= part.count;
		part.stacks += part.count;
		part.amounts += part.count;
		part.begin_time += NS_PER_MS;
		part.end_time += NS_PER_MS;
	}
}

/* Pyroscope makes a series of each label that a sample has, so threads are not told apart. */
static void enqueue_series(const struct period *period, uint32_t series, const struct tally *sums,
                           struct pprof_content *content)
{
	struct tally own;

	tally_init(&own, sizeof(struct thread_stack));
	for (uint32_t i = 1; i < sums->amounts.len; i++) {
		struct thread_stack key = *(const struct thread_stack *)row_set_at(&sums->keys, i);

		if (period->series[profile_task(period->profile, key.task)->container] != series)
			continue;
		key.task = 0;
		tally_add(&own, &key, sums->amounts.items[i]);
	}
	pprof_content_take(content, &own);
	if (own.amounts.len > 1 || own.amounts.items[0].samples)
		enqueue_parts(period, period->names.strings.items[series], *content);
	tally_deinit(&own);
}

/* The bytes that one period left resident are not the memory in use, which the store would take
 * them for. Cycles without a frequency say nothing sure of time. */
static void enqueue_event(const struct period *period, struct filter *filter, bool of_waits)
{
	const struct profile *profile = period->profile;
	auto_buffer struct buffer type = { 0 };
	struct pprof_content content;
	struct tally sums;

	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		uint32_t unit = profile_event(profile, id)->unit;

		filter->event_passes[id] = unit != UNIT_BYTES && (unit == UNIT_WAITING) == of_waits;
	}
	filter_keep_one_event(filter, profile);
	pprof_content_init(&content, profile, filter, thread_stacks_sum(profile, filter, &sums));
	if (content.event.unit == UNIT_CYCLES && content.event.frequency) {
		content.event.unit = UNIT_NANOSECONDS;
		vec_each(amount, &sums.amounts)
			amount->weight = amount->cpu_seconds * NS_PER_S;
	}
	if (content.event.unit != UNIT_NANOSECONDS)
		content.count_type = OTHER_COUNT_TYPE;
	series_put_word(&type, profile_string(profile, content.event.name), "");
	content.type = of_waits ? WAITS_TYPE : buffer_text(&type);
	for (uint32_t series = 1; series < period->names.strings.len; series++)
		enqueue_series(period, series, &sums, &content);
	tally_deinit(&sums);
}

void period_enqueue(struct input *input, struct given_labels *labels, struct outbox *outbox,
                    uint64_t now)
{
	struct period period = { .profile = &input->profile, .outbox = outbox, .now = now };

	find_series(&period, labels);
	enqueue_event(&period, &input->filter, false);
	enqueue_event(&period, &input->filter, true);
	string_set_deinit(&period.names);
	free(period.series);
}
