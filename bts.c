#include "bts.h"

/* Counting and emitting are one walk, so that they cannot disagree. `out` may be NULL. */
static struct bts_counts filter(struct cursor records, struct branch *out)
{
	struct bts_counts counts = { 0 };

	while (records.left >= BTS_RECORD_BYTES) {
		struct branch branch;

		branch.from_pc = cur_u64(&records);
		branch.to_pc = cur_u64(&records);
		cur_u64(&records);
		if (branch.from_pc >= FIRST_KERNEL_PC || branch.to_pc >= FIRST_KERNEL_PC) {
			counts.dropped++;
		} else if (branch.from_pc && branch.to_pc) {
			if (out)
				out[counts.kept] = branch;
			counts.kept++;
		}
	}
	return counts;
}

struct bts_counts bts_count(struct cursor records)
{
	return filter(records, NULL);
}

size_t bts_emit(struct cursor records, struct branch *out)
{
	return filter(records, out).kept;
}

void bts_attr_aux(struct perf_event_attr *attr, uint32_t pmu_type)
{
	attr->type = pmu_type;
	attr->config = 0;
	attr->sample_period = 1;
	attr->sample_type |= PERF_SAMPLE_CPU;
}

/* It is the period of exactly 1 that makes Intel's driver use BTS in place of a counter. */
void bts_attr_samples(struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_HARDWARE;
	attr->config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
	attr->sample_period = 1;
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU;
}
