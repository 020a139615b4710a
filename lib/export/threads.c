#include "export/threads.h"

#include "view/walks.h"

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
		tally_add(sums, &key, amount_of_sample(profile, sample));
	}
	return event;
}
