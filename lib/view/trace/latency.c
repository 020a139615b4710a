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

static struct string_set notes_of(const struct profile *profile, const struct calls *calls)
{
	struct string_set notes;

	string_set_init(&notes);
	for (row_id id = 1; id < profile_count(profile, TABLE_NOTE); id++)
		string_set_add(&notes, profile_string(profile, profile_note(profile, id)->text));
	if (!calls->groups.len)
		string_set_add(&notes, "No whole call was seen; check the target, or wait longer.");
	add_note(&notes, "Lost hits", summary_of(profile).lost_samples,
	         "They came too fast; choose a narrower target.");
	add_note(&notes, "Calls near a loss", calls->doubtful,
	         calls->has_only_doubtful ? "There are no others, so the longest may be false."
	                                  : "They are left out, as one may be two run together.");
	add_note(&notes, "Entries without a return", calls->unpaired_entries,
	         "Still running, left by a jump, nested over 64 deep, or lost.");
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
	for (size_t i = 0; i < COUNT_OF(figures); i++) {
		buffer_printf(out, "   %s ", figures[i].name);
		put_duration(out, 0, calls_percentile(group, figures[i].percent));
	}
	buffer_put_byte(out, '\n');
	put_bars(out, group);
	buffer_put_byte(out, '\n');
}

static void put_json_group(struct buffer *out, const char *container,
                           const struct call_group *group)
{
	histogram buckets = histogram_of(group);

	buffer_put_text(out, "\n  {\"container\": ");
	escape_for_json(out, container);
	buffer_put_text(out, ", \"event\": ");
	escape_for_json(out, group->function);
	buffer_printf(out, ", \"calls\": %zu", group->durations.len);
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		buffer_printf(out, ", \"%s_ns\": %" PRIu64, figures[i].name,
		              calls_percentile(group, figures[i].percent));
	buffer_put_text(out, ", \"histogram\": [");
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
                       void (*put)(struct buffer *, const char *, const struct call_group *),
                       const char *separator)
{
	vec_each(group, &calls->groups) {
		auto_buffer struct buffer container = { 0 };

		if (group != calls->groups.items)
			buffer_put_text(out, separator);
		name_container(profile, group->label, &container);
		put(out, buffer_text(&container), group);
	}
}

static void put_text(struct buffer *out, const struct profile *profile, const struct calls *calls,
                     const struct string_set *notes)
{
	put_groups(out, profile, calls, put_text_group, "");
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
	put_groups(out, profile, calls, put_json_group, ",");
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
