#include "load/rewrite.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "demangle/demangle.h"
#include "view/cpu_time.h"

#define CPU_TIME_NAME "cpu-time"

/* Leaves the table empty. The caller releases the result. */
static struct row_set take_table(struct profile *profile, enum table table, size_t row_size)
{
	struct row_set rows = profile->tables[table];

	row_set_init(&profile->tables[table], row_size);
	return rows;
}

static struct sample_log take_samples(struct profile *profile)
{
	struct sample_log samples = profile->samples;

	profile->samples = (struct sample_log){ 0 };
	return samples;
}

/* An account that is cut still says what each of the remaining samples stands for. One that never
 * had samples lacks none, and counts as far as its run's spans reach. */
static void clip_accounts(struct profile *profile, uint64_t first, uint64_t last)
{
	struct row_set accounts = take_table(profile, TABLE_ACCOUNT, sizeof(struct account_row));

	for (row_id id = 1; id < accounts.len; id++) {
		struct account_row account = *(const struct account_row *)row_set_at(&accounts, id);
		bool is_cut = !account_lies_between(&account, first, last);

		account.is_partial |= is_cut && account.weight;
		account.is_cut |= is_cut && !account.weight;
		if (account.end_time >= first && account.begin_time < last)
			profile_add_account(profile, account);
	}
	row_set_deinit(&accounts);
}

static void clip_tables(struct profile *profile, uint64_t first, uint64_t last)
{
	struct row_set spans = take_table(profile, TABLE_SPAN, sizeof(struct span_row));
	struct row_set usage = take_table(profile, TABLE_USAGE, sizeof(struct usage_row));

	for (row_id id = 1; id < spans.len; id++) {
		struct span_row span = *(const struct span_row *)row_set_at(&spans, id);

		if (span.begin_time > last || (span.begin_time < first && span.end_time <= first))
			continue;
		span.begin_time = max_u64(span.begin_time, first);
		if (span.end_time > last)
			span.end_time = last + 1;
		profile_add_span(profile, span);
	}
	for (row_id id = 1; id < usage.len; id++) {
		const struct usage_row *row = row_set_at(&usage, id);

		if (row->time >= first && row->time <= last)
			profile_add_usage(profile, *row);
	}
	row_set_deinit(&spans);
	row_set_deinit(&usage);
	clip_accounts(profile, first, last);
}

bool rewrite_keep_time(struct profile *profile, uint64_t first, uint64_t last)
{
	struct sample_log samples = take_samples(profile);

	for (struct sample_iter it = sample_log_iter(&samples); sample_next(&it);) {
		if (it.sample.time >= first && it.sample.time <= last)
			sample_log_append(&profile->samples, &it.sample);
	}
	sample_log_deinit(&samples);
	clip_tables(profile, first, last);
	return profile->samples.len || profile_count(profile, TABLE_SPAN) > 1;
}

/* Marks those that the filter takes only some samples of. It edits their rows. */
static void mark_split_accounts(struct profile *profile, const struct filter *filter)
{
	struct cpu_timer timer;

	cpu_timer_init(&timer, profile, filter, SUM_OF_CONTAINERS);
	for (row_id id = 1; id < profile_count(profile, TABLE_ACCOUNT); id++) {
		struct account_row *account = row_set_at(&profile->tables[TABLE_ACCOUNT], id);

		account->is_partial |= cpu_timer_splits(&timer, account);
	}
	cpu_timer_deinit(&timer);
}

void rewrite_samples(struct profile *profile, bool (*edit)(void *context, struct sample *sample),
                     void *context)
{
	struct sample_log samples = take_samples(profile);

	for (struct sample_iter it = sample_log_iter(&samples); sample_next(&it);) {
		struct sample sample = it.sample;

		if (edit(context, &sample))
			sample_log_append(&profile->samples, &sample);
	}
	sample_log_deinit(&samples);
}

static bool renumber_event(void *new_ids, struct sample *sample)
{
	sample->event = ((const row_id *)new_ids)[sample->event];
	return sample->event;
}

/* `is_kept` has a flag for each event. */
static void keep_events(struct profile *profile, const bool *is_kept)
{
	struct row_set events = take_table(profile, TABLE_EVENT, sizeof(struct event_row));
	struct row_set accounts = take_table(profile, TABLE_ACCOUNT, sizeof(struct account_row));
	auto_free row_id *new_ids = xcalloc(events.len, sizeof(*new_ids));

	for (row_id id = 1; id < events.len; id++) {
		if (is_kept[id])
			new_ids[id] =
				row_set_add(&profile->tables[TABLE_EVENT], row_set_at(&events, id));
	}
	for (row_id id = 1; id < accounts.len; id++) {
		struct account_row account = *(const struct account_row *)row_set_at(&accounts, id);

		account.event = new_ids[account.event];
		if (account.event)
			profile_add_account(profile, account);
	}
	rewrite_samples(profile, renumber_event, new_ids);
	row_set_deinit(&events);
	row_set_deinit(&accounts);
}

void rewrite_keep_events(struct profile *profile, bool (*is_kept)(const struct event_row *event))
{
	row_id count = profile_count(profile, TABLE_EVENT);
	auto_free bool *flags = xcalloc(count, sizeof(*flags));

	for (row_id id = 0; id < count; id++)
		flags[id] = !id || is_kept(profile_event(profile, id));
	if (memchr(flags, false, count))
		keep_events(profile, flags);
}

static bool passes(void *filter, struct sample *sample)
{
	return filter_passes(filter, sample);
}

void rewrite_keep_passing(struct profile *profile, const struct filter *filter)
{
	mark_split_accounts(profile, filter);
	rewrite_samples(profile, passes, (void *)filter);
	keep_events(profile, filter->event_passes);
	clip_tables(profile, filter->first_time, filter->last_time);
}

void rewrite_stacks(struct profile *profile, stack_rewriter rewrite, void *context)
{
	row_id count = profile_count(profile, TABLE_STACK);
	auto_free row_id *new_ids = xcalloc(count, sizeof(*new_ids));
	struct row_set stacks;

	row_set_init(&stacks, sizeof(struct stack_row));
	for (row_id id = 1; id < count; id++)
		new_ids[id] = rewrite(context, profile, id,
		                      new_ids[profile_stack(profile, id)->parent], &stacks);
	row_set_deinit(&profile->tables[TABLE_STACK]);
	profile->tables[TABLE_STACK] = stacks;
	sample_log_renumber_stacks(&profile->samples, new_ids, count);
}

void rewrite_drop_notes(struct profile *profile, row_id first)
{
	struct row_set notes = take_table(profile, TABLE_NOTE, sizeof(struct note_row));

	for (row_id id = 1; id < first; id++)
		row_set_add(&profile->tables[TABLE_NOTE], row_set_at(&notes, id));
	row_set_deinit(&notes);
}

static bool is_timed_cycles(const struct event_row *event)
{
	return event->unit == UNIT_CYCLES && event->frequency;
}

static bool is_clock(const struct event_row *event)
{
	return event->unit == UNIT_NANOSECONDS || is_timed_cycles(event);
}

static bool has_several_machines(const struct profile *profile)
{
	for (row_id id = 2; id < profile_count(profile, TABLE_HOST); id++) {
		const struct host_row *first = profile_host(profile, 1);
		const struct host_row *host = profile_host(profile, id);

		if (host->name != first->name || host->boot_id != first->boot_id)
			return true;
	}
	return false;
}

static bool clocks_differ(const struct profile *profile)
{
	string_id name = 0;
	bool has_cycles = false;

	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		const struct event_row *event = profile_event(profile, id);

		if (!is_clock(event))
			continue;
		if (name && event->name != name)
			return true;
		name = event->name;
		has_cycles |= is_timed_cycles(event);
	}
	return has_cycles && has_several_machines(profile);
}

/* Such a run measured the same time twice. */
static bool a_run_has_two_clocks(const struct profile *profile)
{
	auto_free row_id *clocks = xcalloc(profile_count(profile, TABLE_HOST), sizeof(*clocks));

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		row_id group = profile_task(profile, it.sample.task)->container;
		row_id *clock = &clocks[profile_container(profile, group)->host];

		if (!is_clock(profile_event(profile, it.sample.event)))
			continue;
		if (*clock && *clock != it.sample.event)
			return true;
		*clock = it.sample.event;
	}
	return false;
}

static void weigh_cycles_in_time(struct profile *profile)
{
	struct row_set accounts = take_table(profile, TABLE_ACCOUNT, sizeof(struct account_row));
	struct sample_log samples = take_samples(profile);

	for (struct sample_iter it = sample_log_iter(&samples); sample_next(&it);) {
		struct sample sample = it.sample;

		if (is_timed_cycles(profile_event(profile, sample.event)))
			sample.weight = sample_cpu_ns(profile, &sample);
		sample_log_append(&profile->samples, &sample);
	}
	for (row_id id = 1; id < accounts.len; id++) {
		struct account_row account = *(const struct account_row *)row_set_at(&accounts, id);

		if (account.weight && is_timed_cycles(profile_event(profile, account.event)))
			account.weight = account_sampled_ns(&account);
		profile_add_account(profile, account);
	}
	sample_log_deinit(&samples);
	row_set_deinit(&accounts);
}

void rewrite_as_cpu_time(struct profile *profile)
{
	if (profile_count(profile, TABLE_HOST) <= 2 || !clocks_differ(profile) ||
	    a_run_has_two_clocks(profile))
		return;
	accounts_index(profile);
	weigh_cycles_in_time(profile);
	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		struct event_row *event = row_set_at(&profile->tables[TABLE_EVENT], id);

		if (!is_clock(event))
			continue;
		event->was_cycles = is_timed_cycles(event);
		event->name = profile_add_string(profile, CPU_TIME_NAME);
		event->unit = UNIT_NANOSECONDS;
	}
}

static bool is_whole_beside_fractions(const struct profile *profile, row_id id)
{
	const struct event_row *event = profile_event(profile, id);

	for (row_id other = 1; event->period <= 1 && other < profile_count(profile, TABLE_EVENT);
	     other++) {
		if (profile_event(profile, other)->has_fractions &&
		    profile_event(profile, other)->name == event->name)
			return !event->has_fractions;
	}
	return false;
}

struct scaling {
	row_id event;
	bool overflows;
};

static bool weigh_in_millionths(void *context, struct sample *sample)
{
	struct scaling *scaling = context;

	if (sample->event == scaling->event)
		scaling->overflows |=
			__builtin_mul_overflow(sample->weight, MILLIONTHS, &sample->weight);
	return true;
}

/* Only the events of other tools have names for their units. */
static int check_units(const struct profile *profile, const struct event_row *event,
                       struct error *err)
{
	for (row_id id = 1; event->unit_name && id < profile_count(profile, TABLE_EVENT); id++) {
		const struct event_row *other = profile_event(profile, id);

		if (other->name == event->name && other->unit_name != event->unit_name)
			return err_set(err, 0,
			               "only some inputs have %s in %s, so they do not add up; "
			               "read them one at a time, or compare them with prof diff",
			               profile_string(profile, event->name),
			               profile_string(profile, event->unit_name));
	}
	return 0;
}

int rewrite_on_one_scale(struct profile *profile, struct error *err)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		struct event_row *event = row_set_at(&profile->tables[TABLE_EVENT], id);
		struct scaling scaling = { .event = id };

		if (check_units(profile, event, err) < 0)
			return -1;
		if (!is_whole_beside_fractions(profile, id))
			continue;
		rewrite_samples(profile, weigh_in_millionths, &scaling);
		event->has_fractions = true;
		if (scaling.overflows)
			return err_set(
				err, 0,
				"one input has counts with fractions, and another has counts "
				"above 10^13; read them one at a time");
	}
	return 0;
}

string_id *readable_names_add(struct profile *profile)
{
	string_id *readable = xcalloc(profile->strings.strings.len, sizeof(*readable));
	auto_buffer struct buffer text = { 0 };

	for (row_id id = 1; id < profile_count(profile, TABLE_FUNCTION); id++) {
		string_id name = profile_function(profile, id)->name;

		if (!name || readable[name])
			continue;
		text.len = 0;
		readable[name] = name;
		if (demangle(profile_string(profile, name), &text))
			readable[name] = profile_add_string(profile, buffer_text(&text));
	}
	return readable;
}

void readable_names_apply(struct profile *profile, const string_id *readable)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_FUNCTION); id++) {
		struct function_row *function = row_set_at(&profile->tables[TABLE_FUNCTION], id);

		function->name = readable[function->name];
	}
}
