#include "view/trace/latency.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/number.h"
#include "view/summary.h"
#include "view/trace/calls.h"

#define BAR "########################################"
#define BAR_COLUMNS (sizeof(BAR) - 1)

static const struct {
	const char *name;
	unsigned percent;
} figures[] = { { "p50", 50 }, { "p90", 90 }, { "p99", 99 }, { "max", 100 } };

/* Why a call has no duration: the word in JSON, and the text. */
static const struct {
	const char *name;
	const char *text;
} reasons[CALL_END_COUNT] = {
	[CALL_UNWOUND] = { "unwound", "left by an exception, a panic or longjmp" },
	[CALL_JUMPED_AWAY] = { "tail_call", "left by a tail call whose return was not seen" },
	[CALL_UNSEEN_EXIT] = { "unseen_exit",
	                       "left by an exit that could not be probed, or unwound" },
	[CALL_AMBIGUOUS] = { "ambiguous", "could not be told from other calls on the same stack" },
	[CALL_TOO_DEEP] = { "too_deep", "had too many calls of the function open inside them" },
	[CALL_UNFINISHED] = { "unfinished",
	                      "still ran at the end, or were the last to be unwound" },
};

/* The durations from `from_ns` up to, but without, `to_ns`. Each bucket is twice as wide as the
 * one before. */
struct bucket {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t calls;
};

typedef VEC(struct bucket) histogram;

static histogram histogram_of(const struct call_group *group)
{
	histogram buckets = { 0 };
	struct bucket bucket = { .to_ns = 1 };

	vec_each(duration, &group->durations) {
		while (*duration >= bucket.to_ns && bucket.to_ns <= UINT64_MAX / 2) {
			if (bucket.calls || buckets.len)
				vec_push(&buckets, bucket);
			bucket = (struct bucket){ bucket.to_ns, 2 * bucket.to_ns, 0 };
		}
		bucket.calls++;
	}
	vec_push(&buckets, bucket);
	return buckets;
}

static void add_note(struct string_set *notes, const char *what, uint64_t count, const char *why)
{
	auto_buffer struct buffer note = { 0 };

	if (!count)
		return;
	buffer_printf(&note, "%s: %" PRIu64 ". %s", what, count, why);
	string_set_add(notes, buffer_text(&note));
}

static uint64_t untimed_count(const struct call_group *group)
{
	uint64_t count = 0;

	for (size_t end = 0; end < CALL_END_COUNT; end++)
		count += group->untimed[end];
	return count;
}

/* The kernel's return probe would kill a program that throws, so it is not offered for one. */
static bool would_force_help(const struct calls *calls)
{
	uint64_t missed = 0;

	vec_each(group, &calls->groups) {
		if (group->untimed[CALL_UNWOUND] ||
		    (group->roles & (SITE_HAS_TRAMPOLINE | SITE_IN_GOROUTINE)))
			return false;
		missed += group->untimed[CALL_JUMPED_AWAY] + group->untimed[CALL_UNSEEN_EXIT];
	}
	return missed;
}

static struct string_set notes_of(const struct profile *profile, const struct calls *calls)
{
	struct string_set notes;

	string_set_init(&notes);
	for (row_id id = 1; id < profile_count(profile, TABLE_NOTE); id++)
		string_set_add(&notes, profile_string(profile, profile_note(profile, id)->text));
	if (would_force_help(calls))
		string_set_add(&notes,
		               "To time the calls whose exits were not seen, " FORCE_ADVICE ".");
	if (!calls->groups.len)
		string_set_add(&notes, "No whole call was seen; check the target, or wait longer.");
	add_note(&notes, "Lost hits", summary_of(profile).lost_samples,
	         "They came too fast; choose a narrower target.");
	add_note(&notes, "Calls near a loss", calls->doubtful,
	         calls->has_only_doubtful ? "There are no others, so the longest may be false."
	                                  : "They are left out, as one may be two run together.");
	add_note(&notes, "Entries without a return", calls->unpaired_entries,
	         "They are the untimed calls.");
	add_note(&notes, "Returns without an entry", calls->unpaired_returns,
	         "Entered before the start or before a fork, or lost.");
	return notes;
}

static void put_duration(struct buffer *out, int columns, uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s " };
	double amount = (double)ns;
	size_t unit = 0;

	for (; amount >= 1000 && unit + 1 < COUNT_OF(units); unit++)
		amount /= 1000;
	buffer_printf(out, "%*.*f %s", columns, unit ? 2 : 0, amount, units[unit]);
}

static void put_bars(struct buffer *out, const struct call_group *group)
{
	histogram buckets = histogram_of(group);
	uint64_t tallest = 1;

	vec_each(bucket, &buckets)
		tallest = max_u64(tallest, bucket->calls);
	vec_each(bucket, &buckets) {
		int columns = (int)((bucket->calls * BAR_COLUMNS + tallest - 1) / tallest);

		put_duration(out, 8, bucket->from_ns);
		buffer_put_text(out, " ..");
		put_duration(out, 7, bucket->to_ns);
		buffer_printf(out, " %10" PRIu64 " |%.*s\n", bucket->calls, columns, BAR);
	}
	vec_free(&buckets);
}

static void put_text_group(struct buffer *out, const char *container,
                           const struct call_group *group)
{
	escape_for_terminal(out, container);
	buffer_put_text(out, "  ");
	escape_for_terminal(out, group->function);
	buffer_printf(out, "\n  calls %zu", group->durations.len);
	for (size_t i = 0; group->durations.len && i < COUNT_OF(figures); i++) {
		buffer_printf(out, "   %s ", figures[i].name);
		put_duration(out, 0, calls_percentile(group, figures[i].percent));
	}
	buffer_put_byte(out, '\n');
	for (size_t end = 0; end < CALL_END_COUNT; end++) {
		if (group->untimed[end])
			buffer_printf(out, "  untimed %" PRIu64 ": %s\n", group->untimed[end],
			              reasons[end].text);
	}
	if (group->durations.len)
		put_bars(out, group);
	buffer_put_byte(out, '\n');
}

static void begin_json_object(struct buffer *out, const char *container,
                              const struct call_group *group)
{
	bool is_first = out->bytes[out->len - 1] == '[';

	buffer_printf(out, "%s\n  {\"container\": ", is_first ? "" : ",");
	escape_for_json(out, container);
	buffer_put_text(out, ", \"event\": ");
	escape_for_json(out, group->function);
}

static void put_json_untimed(struct buffer *out, const char *container,
                             const struct call_group *group)
{
	for (size_t end = 0; end < CALL_END_COUNT; end++) {
		if (!group->untimed[end])
			continue;
		begin_json_object(out, container, group);
		buffer_printf(out, ", \"reason\": \"%s\", \"calls\": %" PRIu64 "}",
		              reasons[end].name, group->untimed[end]);
	}
}

static void put_json_group(struct buffer *out, const char *container,
                           const struct call_group *group)
{
	if (!group->durations.len)
		return;

	histogram buckets = histogram_of(group);

	begin_json_object(out, container, group);
	buffer_printf(out, ", \"calls\": %zu", group->durations.len);
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		buffer_printf(out, ", \"%s_ns\": %" PRIu64, figures[i].name,
		              calls_percentile(group, figures[i].percent));
	buffer_printf(out, ", \"untimed\": %" PRIu64 ", \"histogram\": [", untimed_count(group));
	vec_each(bucket, &buckets)
		buffer_printf(out,
		              "%s{\"from_ns\": %" PRIu64 ", \"to_ns\": %" PRIu64
		              ", \"calls\": %" PRIu64 "}",
		              bucket == buckets.items ? "" : ", ", bucket->from_ns, bucket->to_ns,
		              bucket->calls);
	buffer_put_text(out, "]}");
	vec_free(&buckets);
}

static void put_groups(struct buffer *out, const struct profile *profile, const struct calls *calls,
                       void (*put)(struct buffer *, const char *, const struct call_group *))
{
	vec_each(group, &calls->groups) {
		auto_buffer struct buffer container = { 0 };

		name_container(profile, group->label, &container);
		put(out, buffer_text(&container), group);
	}
}

static void put_text(struct buffer *out, const struct profile *profile, const struct calls *calls,
                     const struct string_set *notes)
{
	put_groups(out, profile, calls, put_text_group);
	for (size_t i = 1; i < notes->strings.len; i++) {
		buffer_put_text(out, "# ");
		escape_for_terminal(out, notes->strings.items[i]);
		buffer_put_byte(out, '\n');
	}
}

static void put_json(struct buffer *out, const struct profile *profile, const struct calls *calls,
                     const struct string_set *notes)
{
	struct summary summary = summary_of(profile);

	buffer_printf(out,
	              "{\"recording\": {\"seconds\": %.3f, \"lost\": %" PRIu64
	              ", \"calls_near_loss\": %" PRIu64 ", \"unpaired_entries\": %" PRIu64
	              ", \"unpaired_returns\": %" PRIu64 "},\n \"notes\": [",
	              summary.seconds, summary.lost_samples, calls->doubtful,
	              calls->unpaired_entries, calls->unpaired_returns);
	for (size_t i = 1; i < notes->strings.len; i++) {
		buffer_put_text(out, i > 1 ? ", " : "");
		escape_for_json(out, notes->strings.items[i]);
	}
	buffer_put_text(out, "],\n \"rows\": [");
	put_groups(out, profile, calls, put_json_group);
	buffer_put_text(out, "],\n \"untimed\": [");
	put_groups(out, profile, calls, put_json_untimed);
	buffer_put_text(out, "]}\n");
}

void latency_write(const struct profile *profile, bool is_json, FILE *out)
{
	auto_buffer struct buffer text = { 0 };
	struct calls calls;

	calls_init(&calls, profile);

	struct string_set notes = notes_of(profile, &calls);

	(is_json ? put_json : put_text)(&text, profile, &calls, &notes);
	fputs(buffer_text(&text), out);
	string_set_deinit(&notes);
	calls_deinit(&calls);
}
