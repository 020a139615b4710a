#include "source/perf/uprobe.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/number.h"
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

#ifdef __x86_64__
#define SYS_URETPROBE 335
#define SECCOMP_FILTER_MODE 2

static volatile sig_atomic_t has_had_sigill;

static void note_sigill(int number)
{
	(void)number;
	has_had_sigill = true;
}

/* Outside the trampoline, the kernel answers that system call with SIGILL. */
static bool reaches_uretprobe(void)
{
	has_had_sigill = false;
	syscall(SYS_URETPROBE);
	return has_had_sigill;
}

static bool deny_uretprobe(void)
{
	/* Each is a struct sock_filter, which musl's headers lack. */
	static const struct {
		uint16_t code;
		uint8_t skipped_if_true;
		uint8_t skipped_if_false;
		uint32_t constant;
	} filter[] = {
		{ 0x20, 0, 0, 0 },                /* load the call's number */
		{ 0x15, 0, 1, SYS_URETPROBE },    /* compare it */
		{ 0x06, 0, 0, 0x50000 | ENOSYS }, /* fail the call */
		{ 0x06, 0, 0, 0x7fff0000 },       /* allow it */
	};
	struct {
		uint16_t len;
		const void *filter;
	} program = { COUNT_OF(filter), filter };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_FILTER_MODE, &program) == 0;
}

static bool is_uretprobe_filtered(void)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	sigaction(SIGILL, &(struct sigaction){ .sa_handler = note_sigill }, NULL);
	return reaches_uretprobe() && deny_uretprobe() && !reaches_uretprobe();
}

/* Linux 6.11 made the trampoline a system call, and only later let it pass every filter. A filter
 * is for life, so a child tries it. */
int uprobe_check_trampoline(struct error *err)
{
	pid_t child = fork();
	int status = 0;

	if (child == 0)
		_exit(is_uretprobe_filtered());
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status) ||
	    !WEXITSTATUS(status))
		return 0;
	err_set(err, 0,
	        "this kernel's return probe kills processes that have a seccomp filter, as "
	        "most containers do");
	return err_fix(err, "leave out --force, or update the kernel");
}
#else
int uprobe_check_trampoline(struct error *err)
{
	(void)err;
	return 0;
}
#endif

struct perf_event_attr uprobe_attr(struct perf_event_attr attr, const struct probe_site *site)
{
	attr.config = site->semaphore_off << SEMAPHORE_SHIFT;
	if ((site->meaning.roles & SITE_HAS_TRAMPOLINE) && (site->meaning.roles & SITE_RETURN))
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
