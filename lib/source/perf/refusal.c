#include "source/perf/refusal.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "source/perf/perf_open.h"

#define INITIAL_USER_NAMESPACE 0xeffffffdU
/* Debian's and Ubuntu's kernels refuse everyone without CAP_SYS_ADMIN from this level up. */
#define PARANOID_ADMIN_ONLY 3
#define KPTR_RESTRICT "/proc/sys/kernel/kptr_restrict"
/* Enough to pass the per-CPU symbols whose addresses really are 0. */
#define KALLSYMS_HEAD_BYTES (16 * KIB)

/* The kernel checks for unknown flags before it checks any permission. */
static bool is_filtered(void)
{
	struct perf_event_attr attr = attr_quiet(0);
	auto_close int fd = perf_open(&attr, 0, -1, 1UL << 30);

	return fd < 0 && errno != EINVAL;
}

static uint64_t read_bounding_set(void)
{
	uint64_t set = 0;

	for (unsigned long capability = 0; capability <= CAP_LAST_CAP; capability++)
		set |= (uint64_t)(prctl(PR_CAPBSET_READ, capability) > 0) << capability;
	return set;
}

struct privileges privileges_read(void)
{
	int64_t paranoid = 0;
	bool knows_paranoid =
		read_number_at(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", &paranoid) == 0;
	struct stat user;
	bool knows_user = stat("/proc/self/ns/user", &user) == 0;

	return (struct privileges){
		.capabilities = capabilities_effective(),
		.paranoid = (int)paranoid,
		.knows_paranoid = knows_paranoid,
		.has_seccomp = prctl(PR_GET_SECCOMP) > 0,
		.in_user_namespace = knows_user && user.st_ino != INITIAL_USER_NAMESPACE,
		.is_filtered = is_filtered(),
		.granted = read_bounding_set(),
	};
}

static bool privileges_has(const struct privileges *privileges, int capability)
{
	return privileges->capabilities >> capability & 1;
}

bool privileges_has_on_host(const struct privileges *privileges, int capability)
{
	return !privileges->in_user_namespace && privileges_has(privileges, capability);
}

/* Default profiles allow the call with one of two capabilities, and engines and their versions
 * disagree on which. So the advice names the lesser one that has not been tried. */
static int blame_seccomp(const struct privileges *privileges, struct error *err)
{
	bool has_perfmon = privileges->granted & CAPABILITY_BIT(PERFMON);
	bool has_admin = privileges->granted & CAPABILITY_BIT(SYS_ADMIN);

	err_set(err, 0, "a seccomp filter refuses perf_event_open");
	if (!has_perfmon)
		err_fix(err,
		        "newer default profiles allow it with CAP_PERFMON (" GRANT("PERFMON") ")");
	if (!has_admin)
		err_fix(err, "older default profiles allow it with CAP_SYS_ADMIN (%s)",
		        has_perfmon ? GRANT("SYS_ADMIN") : "--cap-add SYS_ADMIN");
	return err_fix(err,
	               "%slift the filter (--security-opt seccomp=unconfined, or seccompProfile: "
	               "{type: Unconfined})",
	               has_perfmon && has_admin ? "" : "or ");
}

static int blame_kernel(int errnum, struct error *err)
{
	err_set(err, errnum, "this kernel or sandbox has no perf events");
	return err_fix(err, "use a kernel with CONFIG_PERF_EVENTS, or run prof outside the sandbox "
	                    "(under gVisor, drop the pod's runtimeClassName)");
}

static uint64_t capabilities_that_sample(const struct privileges *privileges)
{
	return CAPABILITY_BIT(SYS_ADMIN) |
	       (privileges->paranoid < PARANOID_ADMIN_ONLY ? CAPABILITY_BIT(PERFMON) : 0);
}

static const char *way_to_capability(const struct privileges *privileges)
{
	if (privileges->in_user_namespace)
		return "a capability inside a user namespace does not count, so leave it "
		       "(--userns=host, or hostUsers: true)";
	if (privileges->granted & capabilities_that_sample(privileges))
		return "run as root: use sudo, docker run --user 0, or securityContext: "
		       "{runAsUser: 0}";
	if (privileges->paranoid >= PARANOID_ADMIN_ONLY)
		return "use sudo, " GRANT("SYS_ADMIN");
	return "use sudo, " GRANT("PERFMON") " (--cap-add SYS_ADMIN where PERFMON is unknown)";
}

static int blame_paranoid(const struct privileges *privileges, enum need need, struct error *err)
{
	static const char *const wanted[] = {
		[NEED_ALL_TASKS] = "sampling whole CPUs",
		[NEED_KERNEL] = "sampling the kernel",
		[NEED_OWN_TASKS] = "any sampling",
	};
	bool admin_only = privileges->paranoid >= PARANOID_ADMIN_ONLY;
	const char *capability = admin_only ? "CAP_SYS_ADMIN" : "CAP_PERFMON";

	if (privileges->knows_paranoid)
		err_set(err, 0, "%s needs %s while kernel.perf_event_paranoid is %d", wanted[need],
		        capability, privileges->paranoid);
	else
		err_set(err, 0, "%s needs %s at this kernel.perf_event_paranoid", wanted[need],
		        capability);
	err_fix(err, "%s", way_to_capability(privileges));
	return err_fix(err, "or on the host: sysctl kernel.perf_event_paranoid=%d", need);
}

static bool paranoid_allows(const struct privileges *privileges, enum need need)
{
	if (privileges->knows_paranoid && privileges->paranoid <= (int)need)
		return true;
	return !privileges->in_user_namespace &&
	       (privileges->capabilities & capabilities_that_sample(privileges));
}

int refusal_describe(const struct privileges *privileges, int errnum, enum need need,
                     struct error *err)
{
	/* A kernel with perf events has the sysctl, whatever a filter pretends. */
	bool may_have_perf = errnum != ENOSYS || privileges->knows_paranoid;

	if (privileges->is_filtered && privileges->has_seccomp && may_have_perf)
		return blame_seccomp(privileges, err);
	if (is_shortage(errnum)) {
		err_set(err, errnum, "cannot open a perf event");
		return err_fix_shortage(err);
	}
	if (privileges->is_filtered || !is_denial(errnum))
		return blame_kernel(errnum, err);
	if (!paranoid_allows(privileges, need))
		return blame_paranoid(privileges, need, err);
	err_set(err, errnum, "a security module or kernel lockdown refuses perf_event_open");
	return err_fix(err,
	               "see the audit log, and allow perf_event there "
	               "(--security-opt label=disable, or securityContext: {privileged: true})");
}

int refusal_explain(int errnum, enum need need, struct error *err)
{
	struct privileges privileges = privileges_read();

	return refusal_describe(&privileges, errnum, need, err);
}

int refusal_of_target(int errnum, enum need need, struct error *err)
{
	if (is_denial(errnum) || is_shortage(errnum))
		return refusal_explain(errnum, need, err);
	err_set(err, errnum, "the kernel refuses the events on this target");
	return err_fix(err, "try again if a CPU or cgroup has just gone; else use -e cpu-clock");
}

/* Until a first controller is enabled in cgroup v2, the kernel keeps perf events from its cgroups.
 */
int refusal_of_cgroup(const char *name, int errnum, struct error *err)
{
	if (errnum != ENOENT)
		return refusal_of_target(errnum, NEED_ALL_TASKS, err);
	err_set(err, 0, "the cgroup %s has just gone, or cgroup v2 has no controller on", name);
	return err_fix(err, "write +pids to cgroup.subtree_control in the root cgroup, or use -a");
}

int refusal_of_task(const char *kind, uint32_t id, int errnum, struct error *err)
{
	if (errnum == ESRCH)
		return err_set(err, 0,
		               "there is no %s %u; check the number with ps, in this pid namespace",
		               kind, id);
	if (!is_denial(errnum))
		return refusal_of_target(errnum, NEED_OWN_TASKS, err);
	err_set(err, 0,
	        "no permission to sample %s %u, which is another user's or has more privilege",
	        kind, id);
	return err_fix(err, "use sudo, or add CAP_PERFMON and CAP_SYS_PTRACE");
}

static bool read_head(struct buffer *ret)
{
	auto_close int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	if (pread_all(fd, buffer_room(ret, KALLSYMS_HEAD_BYTES), KALLSYMS_HEAD_BYTES, 0) < 0)
		return false;
	ret->len = KALLSYMS_HEAD_BYTES;
	return true;
}

bool kernel_addresses_are_readable(void)
{
	auto_buffer struct buffer head = { 0 };

	read_head(&head);
	for (struct cursor rest = buffer_cursor(&head); rest.left;) {
		struct cursor line = cur_until(&rest, '\n');

		if (cur_number(&line, 16))
			return true;
	}
	return false;
}

static const char *remedy(int64_t setting)
{
	struct privileges privileges = privileges_read();
	auto_buffer struct buffer head = { 0 };

	if (!read_head(&head))
		return "/proc/kallsyms cannot be read: mount /proc, with nothing over that file";
	if (setting >= KPTR_HIDDEN_FROM_ALL)
		return "that hides them from root too: on the host, sysctl kernel.kptr_restrict=1, "
		       "and record with CAP_SYSLOG";
	if (privileges.in_user_namespace)
		return "record outside this user namespace, with CAP_SYSLOG";
	return "record with CAP_SYSLOG: use sudo, " GRANT("SYSLOG");
}

char *kernel_addresses_explain(void)
{
	int64_t setting = 0;
	bool is_known = read_number_at(AT_FDCWD, KPTR_RESTRICT, &setting) == 0;
	auto_free char *value = is_known ? xasprintf("%d", (int)setting) : xstrdup("unknown");

	return xasprintf(
		"kernel addresses are hidden, so the recording has no names for the kernel "
		"and its modules (" KPTR_RESTRICT " is %s); %s",
		value, remedy(setting));
}
