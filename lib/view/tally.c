#include "view/tally.h"

#include "base/clock.h"
#include "base/number.h"

void tally_init(struct tally *tally, size_t key_size)
{
	*tally = (struct tally){ 0 };
	row_set_init(&tally->keys, key_size);
	vec_push(&tally->amounts, (struct amount){ 0 });
}

uint32_t tally_add(struct tally *tally, const void *key, struct amount amount)
{
	uint32_t index = row_set_add(&tally->keys, key);

	if (index == tally->amounts.len)
		vec_push(&tally->amounts, amount);
	else
		amount_add(&tally->amounts.items[index], amount);
	return index;
}

void tally_deinit(struct tally *tally)
{
	row_set_deinit(&tally->keys);
	vec_free(&tally->amounts);
}

struct amount amount_of_sample(const struct profile *profile, const struct sample *sample)
{
	const struct event_row *event = profile_event(profile, sample->event);
	struct amount amount = { .samples = 1, .weight = (double)sample->weight };

	if (event->unit == UNIT_NANOSECONDS)
		amount.cpu_seconds = amount_seconds(amount);
	else if (event->unit == UNIT_CYCLES && event->frequency)
		amount.cpu_seconds = 1.0 / event->frequency;
	return amount;
}

int amount_compare(struct amount first, struct amount second)
{
	if (first.weight != second.weight)
		return first.weight > second.weight ? 1 : -1;
	return compare_u64(first.samples, second.samples);
}

double amount_seconds(struct amount amount)
{
	return amount.weight / NS_PER_S;
}

double amount_percent(struct amount part, struct amount whole)
{
	if (whole.weight > 0)
		return 100 * part.weight / whole.weight;
	return whole.samples ? 100 * (double)part.samples / (double)whole.samples : 0;
}
