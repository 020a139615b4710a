#include "record/own_limits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/budget.h"
#include "base/clock.h"
#include "base/number.h"
#include "system/own_memory.h"

/* The last flush takes far less, but tables may still be read meanwhile. */
#define CPU_TIME_TO_FINISH_NS (300 * NS_PER_MS)
/* For the rest of the set-up, and for five jobs that each look a file up in a container. */
#define WANTED_FREE_FDS 48
#define FIRST_TO_BE_KILLED "1000"

static uint64_t soft_limit(int resource)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

static void name_memory_limit(struct own_limits *limits, const struct memory_limit *cgroup)
{
	char *fix = limits->memory_fix;
	size_t size = sizeof(limits->memory_fix);
	uint64_t by_ulimit = min_u64(limits->address_space, soft_limit(RLIMIT_DATA));

	if (by_ulimit < cgroup->room)
		snprintf(fix, size, "raise ulimit -%c, which allows %llu MiB",
		         by_ulimit == limits->address_space ? 'v' : 'd', by_ulimit / MIB);
	else if (cgroup->file)
		snprintf(fix, size,
		         "raise the limit of %llu MiB in %s (docker run --memory, or "
		         "resources.limits.memory)",
		         cgroup->bytes / MIB, cgroup->file);
	else
		snprintf(fix, size, "free some of the machine's memory, or record fewer processes");
}

void own_limits_read(struct own_limits *ret)
{
	auto_close int root = open("/", O_PATH | O_CLOEXEC);
	struct memory_limit cgroup = own_memory_limit(root);
	uint64_t seconds = soft_limit(RLIMIT_CPU);

	*ret = (struct own_limits){
		.has_memory_cgroup = cgroup.file,
		.memory_room = cgroup.room,
		.address_space = soft_limit(RLIMIT_AS),
		.cpu_time_ns = seconds < UINT64_MAX / NS_PER_S ? seconds * NS_PER_S : UINT64_MAX,
		.memory_kills = own_memory_kills(root),
	};
	name_memory_limit(ret, &cgroup);
	free(cgroup.file);
}

/* A COMMAND starts in our cgroup, and gets half of the room. */
void own_limits_apply(const struct own_limits *limits, bool has_command)
{
	uint64_t room = limits->memory_room / (has_command ? 2 : 1);

	budgets_init(min_u64(room, soft_limit(RLIMIT_DATA)), limits->address_space);
}

void own_limits_yield_to_others(const struct own_limits *limits)
{
	if (!limits->has_memory_cgroup)
		return;

	auto_close int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	write_all(fd, FIRST_TO_BE_KILLED, strlen(FIRST_TO_BE_KILLED));
}

static int check_cpu_time(const struct own_limits *limits, uint64_t used_ns, struct error *err)
{
	if (used_ns + CPU_TIME_TO_FINISH_NS < limits->cpu_time_ns)
		return 0;
	err_set(err, 0, "the recorder ran out of CPU time");
	return err_fix(err, "raise ulimit -t, which allows %" PRIu64 " s",
	               (uint64_t)(limits->cpu_time_ns / NS_PER_S));
}

int own_limits_check_cpu_time(const struct own_limits *limits, struct error *err)
{
	if (limits->cpu_time_ns == UINT64_MAX)
		return 0;
	return check_cpu_time(limits, clock_ns(CLOCK_PROCESS_CPUTIME_ID), err);
}

/* An open that fails for want of a descriptor can be anywhere, and costs a name. So this warns
 * beforehand. Up to a quarter of the limit will go to files that are held open. */
char *own_limits_descriptor_note(void)
{
	uint64_t limit = min_u64(soft_limit(RLIMIT_NOFILE), INT32_MAX);
	auto_close int lowest_free = open("/", O_PATH | O_CLOEXEC);

	if (lowest_free >= 0 && (uint64_t)lowest_free + limit / 4 + WANTED_FREE_FDS <= limit)
		return NULL;
	return xasprintf("descriptors are short, so files and containers may lack their names: "
	                 "raise ulimit -n, which allows %" PRIu64,
	                 limit);
}

char *own_limits_news(struct own_limits *limits)
{
	if (limits->has_told_of_memory || !budgets_were_short())
		return NULL;
	limits->has_told_of_memory = true;
	return xasprintf("memory was short, so some names, callers or samples are missing: %s",
	                 limits->memory_fix);
}

int own_limits_blame_memory(const struct own_limits *limits, const char *what, struct error *err)
{
	err_set(err, 0, "%s", what);
	return err_fix(err, "%s", limits->memory_fix);
}

int own_limits_explain_kill(const struct own_limits *limits, uint64_t used_cpu_ns,
                            struct error *err)
{
	auto_close int root = open("/", O_PATH | O_CLOEXEC);

	if (own_memory_kills(root) > limits->memory_kills)
		return own_limits_blame_memory(
			limits, "the kernel killed the recorder for lack of memory", err);
	return check_cpu_time(limits, used_cpu_ns, err);
}
