#include "source/ptrace/unsampled.h"

#include "base/clock.h"
#include "base/number.h"
#include "system/procfs.h"

/* More cores than this, for the children that ended between two readings, mean that one of them was
 * old, and its time from before the recording. */
#define MAX_CORES_OF_CHILDREN 4
/* Less than these two is chance, or still waits for its thread's next sample. */
#define MIN_LOST_PERIODS 10
#define MIN_LOST_PERCENT 15

struct family_gain family_time_update(struct family_time *time, struct cursor stat, uint64_t now)
{
	struct family_time former = *time;

	*time = (struct family_time){
		max_u64(proc_stat_cpu_ns(stat, STAT_USER_TICKS), former.own_ns),
		max_u64(proc_stat_cpu_ns(stat, STAT_CHILDREN_TICKS), former.children_ns), now,
		.parent_pid = (uint32_t)proc_stat_number(stat, STAT_PARENT)
	};

	struct family_gain gain = { time->own_ns - former.own_ns,
		                    time->children_ns - former.children_ns };

	if (gain.children_ns > (now - former.read_at) * MAX_CORES_OF_CHILDREN)
		gain.children_ns = 0;
	return former.is_unknown ? (struct family_gain){ 0 } : gain;
}

static uint64_t all_used_ns(const struct unsampled *sums)
{
	return max_u64(sums->seen_ns, sums->family_ns);
}

static uint64_t missing_ns(const struct unsampled *sums)
{
	return all_used_ns(sums) - min_u64(all_used_ns(sums), sums->weighed_ns);
}

uint64_t unsampled_weigh(struct unsampled *sums, uint64_t used_ns, uint64_t wanted_ns)
{
	uint64_t spare_ns = missing_ns(sums) - min_u64(missing_ns(sums), sums->refused_ns);
	uint64_t weight = max_u64(used_ns, min_u64(wanted_ns, spare_ns));

	sums->weighed_ns += weight;
	return weight;
}

uint64_t unsampled_take_losses(struct unsampled *sums, uint64_t period_ns)
{
	uint64_t count = missing_ns(sums) / period_ns;
	uint64_t lost_ns = sums->lost_ns + count * period_ns;

	if (count < MIN_LOST_PERIODS || lost_ns * 100 < all_used_ns(sums) * MIN_LOST_PERCENT)
		return 0;
	sums->weighed_ns += count * period_ns;
	sums->lost_ns = lost_ns;
	return count;
}
