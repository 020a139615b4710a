#include "view/flame/flame_slots.h"

#include "base/clock.h"
#include "view/summary.h"

#define MAX_SLOTS 150
#define SHORTEST_SLOT_NS (NS_PER_S / 50)

void flame_slots_init(struct flame_slots *strip, const struct profile *profile,
                      const struct filter *filter)
{
	uint64_t start = summary_start_time(profile);
	uint64_t first = UINT64_MAX;
	uint64_t last = 0;
	uint64_t ns = SHORTEST_SLOT_NS;
	/* A long wait comes in parts of a second, and each falls into one slot. */
	uint64_t shortest = filter->off_cpu ? NS_PER_S : ns;

	*strip = (struct flame_slots){ 0 };
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		if (!filter_passes(filter, &it.sample))
			continue;
		first = min_u64(first, it.sample.time);
		last = max_u64(last, it.sample.time);
	}
	if (!first || first > last || summary_traits(profile).of_any & RUN_HAS_ONLY_SUMS)
		return;
	first = max_u64(first, start);
	last = max_u64(last, start);
	/* Round lengths: 20, 50, 100, 200, 500 ms... */
	for (unsigned step = 0; ns < shortest || (last - first) / ns >= MAX_SLOTS; step++)
		ns = ns / 2 * (step % 3 ? 4 : 5);
	strip->start_time = start;
	strip->slots = time_slots_up_to(first - (first - start) % ns, ns, last);
	strip->recorded = time_slots_recorded(&strip->slots, profile, filter);
}

void flame_slots_deinit(struct flame_slots *strip)
{
	free(strip->recorded);
}
