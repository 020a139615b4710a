#include "source/perf/perf_open.h"

#include <time.h>

#include "base/fd.h"
#include "source/perf/build_id_leak.h"
#include "source/perf/perf_syscall.h"
#include "unwind/arch.h"

int perf_open_in_group(const struct perf_event_attr *attr, int pid, int cpu, int leader,
                       unsigned long flags)
{
	/* The kernel writes its own size into an attr that it finds too large. */
	struct perf_event_attr copy = *attr;

	return perf_syscall(&copy, pid, cpu, leader, flags);
}

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	return perf_open_in_group(attr, pid, cpu, -1, flags);
}

struct perf_event_attr attr_quiet(unsigned features)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		/* Before the dummy event, one that is as good as never counted has to do. */
		.config = features & FEATURE_DUMMY ? PERF_COUNT_SW_DUMMY
		                                   : PERF_COUNT_SW_EMULATION_FAULTS,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format =
			PERF_FORMAT_ID | (features & FEATURE_LOST_COUNT ? READ_FORMAT_LOST : 0),
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = !!(features & FEATURE_CLOCKID),
		.clockid = features & FEATURE_CLOCKID ? CLOCK_MONOTONIC : 0,
	};
}

struct perf_event_attr attr_side_band(unsigned features)
{
	struct perf_event_attr attr = attr_quiet(features);

	attr.mmap = 1; /* mmap2 alone delivers nothing */
	attr.comm = 1;
	attr.task = 1;
	attr.mmap2 = !!(features & FEATURE_MMAP2);
	attr.cgroup = !!(features & FEATURE_CGROUP);
	attr.build_id = !!(features & FEATURE_BUILD_ID);
	return attr;
}

static int open_with(unsigned features, int cpu)
{
	struct perf_event_attr attr = attr_side_band(features);

	attr.exclude_kernel = !(features & FEATURE_KERNEL);
	if (features & FEATURE_CGROUP)
		attr.sample_type |= PERF_SAMPLE_CGROUP;
	if (features & FEATURE_USER_STACK) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = UNWIND_NATIVE->sampled_mask;
	}
	return perf_open(&attr, features & FEATURE_CPU_WIDE ? -1 : 0, cpu, 0);
}

int features_probe(int cpu, unsigned *ret)
{
	auto_close int plain = open_with(0, cpu);

	*ret = 0;
	if (plain < 0)
		return -1;
	for (unsigned feature = 1; feature <= FEATURE_CPU_WIDE; feature <<= 1) {
		auto_close int fd = open_with(*ret | feature, cpu);

		if (fd >= 0)
			*ret |= feature;
	}
	if ((*ret & FEATURE_BUILD_ID) && build_id_may_leak(attr_quiet(*ret)))
		*ret &= ~(unsigned)FEATURE_BUILD_ID;
	return 0;
}
