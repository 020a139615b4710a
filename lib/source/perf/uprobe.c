#include "source/perf/uprobe.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "source/perf/perf_open.h"
#include "source/perf/refusal.h"

#define PMUS "/sys/bus/event_source/devices"
#define IS_RETURN_PROBE 1
#define SEMAPHORE_SHIFT 32

static int find_type(uint32_t *ret, struct error *err)
{
	int64_t type;

	if (read_number_at(AT_FDCWD, PMUS "/uprobe/type", &type) == 0) {
		*ret = (uint32_t)type;
		return 0;
	}
	if (access(PMUS, F_OK) < 0)
		return err_set(err, 0, "probes need " PMUS "; mount /sys, read-only if you like");
	err_set(err, 0, "this kernel has no uprobe PMU");
	return err_fix(err, "probes need Linux 4.17 or later, built with CONFIG_UPROBE_EVENTS");
}

/* The kernel checks our privilege before it misses the path. */
static int check_privilege(uint32_t type, int cpu, struct error *err)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .type = type, .disabled = 1 };
	auto_close int fd = perf_open(&attr, 0, cpu, 0);

	if (fd >= 0 || !is_denial(errno))
		return 0;
	err_set(err, 0, "probes change a program's code, so the kernel asks for CAP_SYS_ADMIN");
	return err_fix(err, "use sudo, " GRANT("SYS_ADMIN"));
}

static int check_semaphores(const struct probe *probe, struct error *err)
{
	vec_each(site, &probe->sites) {
		if (site->semaphore_off >> SEMAPHORE_SHIFT)
			return err_set(err, 0, "the semaphore of %s lies beyond 4 GiB",
			               probe->name);
		if (site->semaphore_off && access(PMUS "/uprobe/format/ref_ctr_offset", F_OK) < 0)
			return err_set(err, 0,
			               "%s is behind a semaphore, which this kernel cannot raise; "
			               "use Linux 4.20 or later",
			               probe->name);
	}
	return 0;
}

int uprobe_check(const struct probe *probe, int cpu, uint32_t *ret_type, struct error *err)
{
	if (find_type(ret_type, err) < 0 || check_privilege(*ret_type, cpu, err) < 0)
		return -1;
	if (access("/proc/self/fd", F_OK) < 0)
		return err_set(err, 0, "probes need /proc/self/fd; mount /proc");
	return check_semaphores(probe, err);
}

struct perf_event_attr uprobe_attr(struct perf_event_attr attr, const struct probe *probe,
                                   const struct probe_site *site)
{
	attr.config = site->semaphore_off << SEMAPHORE_SHIFT;
	if (probe->kind == PROBE_RETURN)
		attr.config |= IS_RETURN_PROBE;
	attr.config2 = site->off;
	return attr;
}

int uprobe_open(struct perf_event_attr attr, int file, int pid, int cpu, unsigned long flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	attr.config1 = (uintptr_t)path;
	/* An heir would look for the path in the target's memory, and its fork would fail. */
	attr.inherit = 0;
	return perf_open(&attr, pid, cpu, flags);
}
