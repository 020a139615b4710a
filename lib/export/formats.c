#include "export/formats.h"

#include <string.h>

#include "base/number.h"
#include "view/walks.h"

static const struct export_format formats[] = {
	{ .name = "folded", .holds_one_event = true, .write = folded_write },
	{ .name = "pprof",
	  .holds_one_event = true,
	  .is_binary = true,
	  .takes_raw_frames = true,
	  .write = pprof_write },
	{ .name = "speedscope", .holds_one_event = true, .write = speedscope_write },
	{ .name = "perf", .is_binary = true, .write = perf_data_write },
	{ .name = "perf-named", .is_binary = true, .write = perf_data_write_named },
};

const struct export_format *export_format_find(const char *name, struct error *err)
{
	auto_buffer struct buffer known = { 0 };

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (strcmp(formats[i].name, name) == 0)
			return &formats[i];
		buffer_printf(&known, " %s", formats[i].name);
	}
	err_usage(err, "unknown format '%s'", name);
	err_fix(err, "choose from:%s", buffer_text(&known));
	return NULL;
}

row_id thread_stacks_sum(const struct profile *profile, const struct filter *filter,
                         struct tally *sums)
{
	row_id event = 0;

	tally_init(sums, sizeof(struct thread_stack));
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct sample *sample = &it.sample;
		struct thread_stack key = { sample->task, sample->stack, stack_is_cut(sample) };

		if (!filter_passes(filter, sample))
			continue;
		if (!event)
			event = sample->event;

		struct amount amount = amount_of_sample(profile, sample);

		/* Other tools show a clock's weights as time. */
		if (profile_event(profile, sample->event)->unit == UNIT_NANOSECONDS)
			amount.weight = (double)sample_cpu_ns(profile, sample);
		tally_add(sums, &key, amount);
	}
	return event;
}
