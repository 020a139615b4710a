#include "container/cpu_account.h"

void cpu_account_open(struct cpu_account *account, uint64_t time)
{
	if (!account->written.time)
		account->written = account->settled = (struct account_point){ .time = time };
}

void cpu_account_take_reading(struct cpu_account *account, uint64_t time, uint64_t cpu_ns)
{
	/* The first reading stays, or the time up to the second would have no account. */
	if (account->written.time || !account->pending.time)
		account->pending = (struct account_point){ .time = time, .cpu_ns = cpu_ns };
}

void cpu_account_settle(struct cpu_account *account, uint64_t time)
{
	if (!account->pending.time || account->pending.time > time)
		return;
	account->settled = account->pending;
	account->settled.weight = account->weight;
	account->pending.time = 0;
	if (!account->written.time)
		account->written = account->settled;
}

void cpu_account_add_sample(struct cpu_account *account, uint64_t time, uint64_t weight)
{
	cpu_account_settle(account, time - 1);
	account->weight += weight;
}

void cpu_account_close(struct cpu_account *account, uint64_t time)
{
	const struct account_point *settled = &account->settled;
	struct account_point *pending = &account->pending;

	if (settled->time && settled->time < time && time < pending->time) {
		double part =
			(double)(time - settled->time) / (double)(pending->time - settled->time);

		pending->cpu_ns = settled->cpu_ns +
		                  (uint64_t)(part * (double)(pending->cpu_ns - settled->cpu_ns));
		pending->time = time;
	}
	cpu_account_settle(account, time);
}
