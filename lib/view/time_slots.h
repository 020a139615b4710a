/* Time in slots of equal length, for the sort key `time` and for charts of CPU time. */
#pragma once

#include "base/error.h"
#include "base/number.h"
#include "view/filter.h"
#include "view/names.h"

/* The shortest round length, from `least` on, that divides so many nanoseconds into at most 10,000
 * slots. A day gets 10 s. */
uint64_t time_slot_length(uint64_t ns, uint64_t least);
/* Sets the profile's slots. With a `quantum` of 0 they last 100 ms, as in perf, or longer if the
 * recording is. It fails for an input without times. */
int time_slots_choose(struct profile *profile, uint64_t quantum, struct error *err);

/* As many as reach the time `last`. */
static inline struct time_slots time_slots_up_to(uint64_t origin, uint64_t ns, uint64_t last)
{
	return (struct time_slots){ origin, ns, (uint32_t)((last - origin) / ns + 1) };
}

/* Sampling starts a moment before the recording does. Those samples count for the first slot. */
static inline uint32_t time_slot_of(const struct time_slots *slots, uint64_t time)
{
	return (uint32_t)((max_u64(time, slots->origin) - slots->origin) / slots->ns);
}

static inline uint64_t time_slot_start(const struct time_slots *slots, uint64_t slot)
{
	return slots->origin + slot * slots->ns;
}

/* Where the range from `time` to `end` leaves its first slot. The last slot takes all the rest. */
uint64_t time_slot_cut(const struct time_slots *slots, uint64_t time, uint64_t end);
/* For each slot, the seconds of the filter's time in which a recorder ran. The files of a directory
 * may leave gaps, in which the machine was not idle. The caller frees the array. */
double *time_slots_recorded(const struct time_slots *slots, const struct profile *profile,
                            const struct filter *filter);

/* The clock time at which one of the profile's slots starts, or its seconds since boot. */
void name_slot(const struct profile *profile, row_id slot, struct buffer *out);
/* Exactly, and without a needless zero: "12", "0.25". */
void put_seconds(struct buffer *out, uint64_t ns);
/* As an option takes it: "0.1s", "90s", "20m", "2h". */
void put_duration(struct buffer *out, uint64_t ns);
