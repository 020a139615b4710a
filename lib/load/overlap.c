/* A host row stands for one run of a recorder, and survives copies and merges unchanged. So two
 * inputs can share a sample only if they hold the same run, and their spans say which stretches
 * of it they cover. The rotated files of a run cover stretches that follow each other.
 *
 * This file decides from the spans alone which runs are suspect, so that inputs that do not
 * overlap cost next to nothing. Only then does repeats.c compare samples, for two merges with
 * different filters cover the same time and yet may share none.
 *
 * Usage, label and note rows need no work: their tables take equal rows once. */
#include "load/overlap.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"
#include "store/decoder.h"

static void add_stretch(struct overlap *overlap, const struct span_row *span)
{
	struct stretch next = { span->begin_time, span->end_time, span->host,
		                (uint32_t)overlap->parts.len };

	if (overlap->stretches.len) {
		struct stretch *last = &overlap->stretches.items[overlap->stretches.len - 1];

		if (last->part == next.part && last->host == next.host &&
		    last->end_time == next.begin_time) {
			last->end_time = next.end_time;
			return;
		}
	}
	vec_push(&overlap->stretches, next);
}

/* A table takes equal rows once, so the next part's spans show only if it starts empty. */
static void take_spans(struct overlap *overlap)
{
	struct row_set *table = &overlap->profile->tables[TABLE_SPAN];

	if (!overlap->spans.len)
		row_set_init(&overlap->spans, sizeof(struct span_row));
	for (row_id id = 1; id < table->len; id++) {
		add_stretch(overlap, row_set_at(table, id));
		row_set_add(&overlap->spans, row_set_at(table, id));
	}
	row_set_deinit(table);
	row_set_init(table, sizeof(struct span_row));
}

int overlap_end_part(struct overlap *overlap, const char *name, struct error *err)
{
	struct profile *profile = overlap->profile;
	struct part part = {
		.first = overlap->past.len,
		.count = profile->samples.len - overlap->past.len,
		.offset = overlap->past.encoded.len,
		.before = overlap->past.last,
		.times = profile->samples.times,
		.has_spans = profile_count(profile, TABLE_SPAN) > 1,
	};

	if (!part.count && !part.has_spans)
		return 0;
	take_spans(overlap);
	part.name = xstrdup(name);
	vec_push(&overlap->parts, part);
	overlap->past = profile->samples;
	profile->samples.times = (struct time_range){ 0 };
	if (overlap->spans.len > IDS_MAX || overlap->parts.len + overlap->stretches.len > IDS_MAX)
		return decoder_refuse_size(name, err);
	return 0;
}

static int by_host_and_time(const void *a, const void *b, void *context)
{
	const struct stretch *first = a;
	const struct stretch *second = b;

	(void)context;
	if (first->host != second->host)
		return compare_u64(first->host, second->host);
	return compare_u64(first->begin_time, second->begin_time);
}

/* The stretches of one run, in order of time. */
struct run {
	const struct stretch *stretches;
	size_t count;
};

static bool is_in_one_part(struct run run)
{
	for (size_t i = 1; i < run.count; i++) {
		if (run.stretches[i].part != run.stretches[0].part)
			return false;
	}
	return true;
}

/* A perf.data with one sample has a span of no length. */
static bool has_time_twice(struct run run)
{
	for (size_t i = 1; i < run.count; i++) {
		if (run.stretches[i].begin_time < run.stretches[i - 1].end_time ||
		    run.stretches[i].begin_time == run.stretches[i - 1].begin_time)
			return true;
	}
	return false;
}

/* A sample that waited for a file's names is written with a later span, perhaps to the next rotated
 * file. That file then shares it with a merge of the earlier time, though their spans lie apart. */
static bool has_samples_across_gap(const part_list *parts, struct run run)
{
	uint64_t latest = 0;
	uint64_t latest_before_gap = 0;

	for (size_t i = 0; i < run.count; i++) {
		struct time_range times = parts->items[run.stretches[i].part].times;

		if (i > 0 && run.stretches[i].begin_time > run.stretches[i - 1].end_time)
			latest_before_gap = latest;
		if (times.last && times.first <= latest_before_gap)
			return true;
		latest = max_u64(latest, times.last);
	}
	return false;
}

/* For each host, whether two parts may hold the same sample of its run. The caller frees it. */
static bool *find_suspect_runs(struct overlap *overlap)
{
	bool *is_suspect = xcalloc(profile_count(overlap->profile, TABLE_HOST), sizeof(bool));
	struct run run;

	vec_sort(&overlap->stretches, by_host_and_time, NULL);
	for (size_t at = 0; at < overlap->stretches.len; at += run.count) {
		row_id host = overlap->stretches.items[at].host;

		run = (struct run){ &overlap->stretches.items[at], 1 };
		while (at + run.count < overlap->stretches.len &&
		       run.stretches[run.count].host == host)
			run.count++;
		if (!is_in_one_part(run))
			is_suspect[host] =
				has_time_twice(run) || has_samples_across_gap(&overlap->parts, run);
	}
	return is_suspect;
}

static int by_host_and_bounds(const void *a, const void *b, void *context)
{
	const struct span_row *first = a;
	const struct span_row *second = b;

	(void)context;
	if (first->host != second->host)
		return compare_u64(first->host, second->host);
	if (first->begin_time != second->begin_time)
		return compare_u64(first->begin_time, second->begin_time);
	return compare_u64(first->end_time, second->end_time);
}

/* Spans of one run overlap only where a time window has cut them from the same span. Each piece
 * then has the losses of the whole. */
static void join_span(struct span_row *into, const struct span_row *other)
{
	into->end_time = max_u64(into->end_time, other->end_time);
	into->lost_samples = max_u64(into->lost_samples, other->lost_samples);
	into->skipped_samples = max_u64(into->skipped_samples, other->skipped_samples);
	into->lost_records = max_u64(into->lost_records, other->lost_records);
	into->dropped_branches = max_u64(into->dropped_branches, other->dropped_branches);
	into->branch_gaps = max_u64(into->branch_gaps, other->branch_gaps);
	into->detachments = max_u64(into->detachments, other->detachments);
	into->throttles = (uint32_t)max_u64(into->throttles, other->throttles);
}

/* Leaves `all` sorted, and so useless as a set. */
static void add_joined_spans(struct profile *profile, struct row_set *all)
{
	struct span_row *spans = row_set_at(all, 1);
	size_t count = all->len - 1;

	sort_items(spans, count, sizeof(*spans), by_host_and_bounds, NULL);
	for (size_t at = 0; at < count;) {
		struct span_row joined = spans[at++];

		while (at < count && spans[at].host == joined.host &&
		       spans[at].begin_time < joined.end_time)
			join_span(&joined, &spans[at++]);
		profile_add_span(profile, joined);
	}
}

static void return_spans(struct overlap *overlap, const bool *is_suspect)
{
	struct profile *profile = overlap->profile;
	struct row_set empty = profile->tables[TABLE_SPAN];

	if (memchr(is_suspect, true, profile_count(profile, TABLE_HOST))) {
		add_joined_spans(profile, &overlap->spans);
		return;
	}
	profile->tables[TABLE_SPAN] = overlap->spans;
	overlap->spans = empty;
}

static void describe(const part_list *parts, struct buffer *note)
{
	const char *name = NULL;
	bool has_others = false;
	uint64_t repeats = 0;

	vec_each(part, parts) {
		if (!part->repeats)
			continue;
		if (!name)
			name = part->name;
		has_others |= strcmp(name, part->name) != 0;
		repeats += part->repeats;
	}
	if (name)
		buffer_printf(note,
		              "The inputs overlap, and each sample counts once. Repeats left out "
		              "of %s%s: %" PRIu64 ".",
		              name, has_others ? " and others" : "", repeats);
}

void overlap_remove(struct overlap *overlap, struct buffer *note)
{
	if (!overlap->parts.len)
		return;

	auto_free bool *is_suspect = find_suspect_runs(overlap);

	return_spans(overlap, is_suspect);
	repeats_drop(overlap->profile, &overlap->parts, is_suspect);
	describe(&overlap->parts, note);
}

void overlap_deinit(struct overlap *overlap)
{
	vec_each(part, &overlap->parts)
		free(part->name);
	vec_free(&overlap->parts);
	vec_free(&overlap->stretches);
	row_set_deinit(&overlap->spans);
}
