/* The CPU time that one sample stands for. Every second and every core that a view shows starts
 * here; cpu_time.h adds them up, and knows when the sum is only an estimate. */
#pragma once

#include "base/clock.h"
#include "model/profile.h"

/* Without this, a profile reads as one that has no accounts. Call it again after a change to its
 * accounts, containers or labels. */
void accounts_index(struct profile *profile);

/* The account of the whole run that covers a sample, or NULL. */
const struct account_row *account_of_run(const struct profile *profile,
                                         const struct sample *sample);
/* Its container's account, or else that one. */
const struct account_row *account_of_sample(const struct profile *profile,
                                            const struct sample *sample);

/* A sample's part of all the time in its account. */
double account_seconds(const struct account_row *account, const struct sample *sample);

static inline uint64_t account_sampled_ns(const struct account_row *account)
{
	return account->cpu_ns > account->missed_ns ? account->cpu_ns - account->missed_ns : 0;
}

/* But for a few milliseconds at either end. */
bool account_lies_between(const struct account_row *account, uint64_t first, uint64_t last);

static inline bool event_is_time(const struct event_row *event)
{
	return event->unit == UNIT_NANOSECONDS || event->unit == UNIT_CYCLES;
}

/* The time in the sample's own code. 0 for an event that does not measure CPU time. */
double sample_cpu_seconds(const struct profile *profile, const struct sample *sample);
/* The same, rounded to nanoseconds. */
uint64_t sample_cpu_ns(const struct profile *profile, const struct sample *sample);

/* Whether everything that ran was recorded, and not only some tasks or containers. */
bool accounts_cover_all_cpus(const struct profile *profile);
