#include "track/walk_time.h"

#include "base/alloc.h"
#include "base/clock.h"

/* An account earns one part in so many of the time that passes, and a usual walk's cost for each
 * sample. */
#define PART_OF_TIME 3
#define EARNED_BY_SAMPLE_NS (30 * NS_PER_US)
/* A cold start may use the first. After an overdraft, no pause buys enough to overflow a ring. */
#define MAX_SAVINGS_NS (500 * NS_PER_MS)
#define MAX_SAVINGS_AFTER_OVERDRAFT_NS (10 * NS_PER_MS)
/* The CPU clock costs a system call. Up to here the wall clock will do; a longer walk may only have
 * been preempted. */
#define QUICK_WALK_NS (100 * NS_PER_US)
#define FORGET_AFTER_NS (60 * NS_PER_S)

struct walk_account {
	int64_t balance_ns;
	int64_t max_savings_ns;
	uint64_t used_at;
	bool has_slow_walks;
};

static uint64_t cpu_time(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

struct walk_meter walk_meter_start(struct walk_times *times, uint32_t tenant)
{
	struct walk_account *account = map_get(&times->by_tenant, tenant);
	uint64_t now = monotonic_ns();

	if (!account) {
		account = xmalloc(sizeof(*account));
		*account = (struct walk_account){ MAX_SAVINGS_NS, MAX_SAVINGS_NS, now, false };
		map_put(&times->by_tenant, tenant, account);
	}
	account->balance_ns +=
		(int64_t)((now - account->used_at) / PART_OF_TIME + EARNED_BY_SAMPLE_NS);
	if (account->balance_ns > account->max_savings_ns)
		account->balance_ns = account->max_savings_ns;
	account->used_at = now;
	return (struct walk_meter){ .account = account,
		                    .started_at = now,
		                    .cpu_since = account->has_slow_walks ? cpu_time() : 0,
		                    .has_run_out = account->balance_ns < 0 };
}

static int64_t spent(struct walk_meter *meter)
{
	uint64_t elapsed = monotonic_ns() - meter->started_at;

	if (elapsed <= QUICK_WALK_NS)
		return (int64_t)elapsed;
	meter->account->has_slow_walks = true;
	if (!meter->cpu_since)
		meter->cpu_since = cpu_time();
	return (int64_t)(cpu_time() - meter->cpu_since);
}

void walk_meter_check(struct walk_meter *meter)
{
	if (meter->account && spent(meter) > meter->account->balance_ns)
		meter->has_run_out = true;
}

void walk_meter_stop(struct walk_meter *meter)
{
	struct walk_account *account = meter->account;

	if (!account)
		return;
	account->balance_ns -= spent(meter);
	if (account->balance_ns < 0)
		account->max_savings_ns = MAX_SAVINGS_AFTER_OVERDRAFT_NS;
}

void walk_times_trim(struct walk_times *times)
{
	uint64_t now = monotonic_ns();
	struct map kept = { 0 };

	map_each(slot, &times->by_tenant) {
		struct walk_account *account = slot->value;

		if (now < account->used_at + FORGET_AFTER_NS)
			map_put(&kept, slot->key, account);
		else
			free(account);
	}
	map_deinit(&times->by_tenant);
	times->by_tenant = kept;
}

void walk_times_deinit(struct walk_times *times)
{
	map_each(slot, &times->by_tenant)
		free(slot->value);
	map_deinit(&times->by_tenant);
}
