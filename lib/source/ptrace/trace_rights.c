#include "source/ptrace/trace_rights.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/fields.h"
#include "base/number.h"
#include "system/capabilities.h"
#include "system/tracing.h"

#define WITH_CAPABILITY                                                                            \
	"run prof as root with CAP_SYS_PTRACE (sudo, docker exec --privileged -u 0, or kubectl "   \
	"debug --profile=general)"

/* The values of kernel.yama.ptrace_scope. */
enum yama_scope {
	YAMA_OFF,
	YAMA_DESCENDANTS,
	YAMA_CAPABILITY,
	YAMA_NOBODY,
};

static int64_t read_scope(const struct ns_home *home)
{
	int64_t scope = YAMA_OFF;

	read_number_at(home->proc, "sys/kernel/yama/ptrace_scope", &scope);
	return scope;
}

static bool has_capability(void)
{
	return capabilities_effective() & CAPABILITY_BIT(SYS_PTRACE);
}

/* Looking at a process takes the same user, and Yama has no say in that. */
static bool may_look_at(const struct ns_home *home, uint32_t pid)
{
	auto_close int process = proc_open_living(home, pid);
	auto_close int maps = openat(process, "maps", O_RDONLY | O_CLOEXEC);

	return maps >= 0 || !is_denial(errno);
}

struct trace_refusal trace_refusal_of(const struct ns_home *home, uint32_t pid, uint32_t tracer_pid)
{
	return (struct trace_refusal){ pid, tracer_pid, .is_foreign = !may_look_at(home, pid) };
}

int trace_refusal_explain(const struct ns_home *home, struct trace_refusal refusal,
                          struct error *err)
{
	int64_t scope = read_scope(home);
	uint32_t pid = refusal.pid;

	if (refusal.is_32_bit)
		return err_set(err, 0,
		               "process %" PRIu32 " is a 32-bit program, which needs perf events",
		               pid);
	if (refusal.tracer_pid)
		return err_set(err, 0,
		               "a debugger (process %" PRIu32 ") holds process %" PRIu32
		               ", and ptrace allows only one; end or detach it",
		               refusal.tracer_pid, pid);
	if (scope >= YAMA_NOBODY)
		return err_set(err, 0,
		               "kernel.yama.ptrace_scope is 3, which forbids ptrace until the next "
		               "boot; record with --sampler perf, which says what it needs");
	if (has_capability() || (scope == YAMA_OFF && !refusal.is_foreign))
		return err_set(err, 0,
		               "a security module or a user namespace keeps prof from tracing "
		               "process %" PRIu32 "; see the audit log, or run prof on the host",
		               pid);
	if (refusal.is_foreign)
		return err_set(err, 0,
		               "process %" PRIu32 " is another user's, has more privileges, or has "
		               "changed its user; " WITH_CAPABILITY,
		               pid);
	err_set(err, 0, "kernel.yama.ptrace_scope is %d, so prof may trace %s", (int)scope,
	        scope == YAMA_DESCENDANTS ? "only what it starts" : "nothing");
	if (scope == YAMA_DESCENDANTS)
		return err_fix(err,
		               "give it the program as in prof -- COMMAND, or " WITH_CAPABILITY);
	return err_fix(err, WITH_CAPABILITY);
}

/* A process's file `mem` opens by the same rules as ptrace attaches. */
static bool may_trace(int process)
{
	auto_close int memory = openat(process, "mem", O_RDONLY | O_CLOEXEC);

	return memory >= 0 || !is_denial(errno);
}

int trace_rights_check(const struct ns_home *home, const pid_list *pids, struct error *err)
{
	auto_buffer struct buffer text = { 0 };
	int status = 0;

	if (home->proc < 0 || home->pid_depth)
		return err_set(err, 0,
		               "ptrace needs the /proc of this pid namespace; "
		               "mount -t proc proc /proc");
	/* We are not our own tracee, which is all that the kernel has against this. */
	if (trace_request(PTRACE_CONT, (uint32_t)getpid(), 0, 0) < 0 && errno != ESRCH)
		return err_set(err, 0,
		               "a seccomp filter refuses ptrace; allow it (docker run --cap-add "
		               "SYS_PTRACE), or lift the filter");
	vec_each(pid, pids) {
		auto_close int process = proc_open_living(home, *pid);
		struct cursor fields =
			read_text_at(process, "status", PROC_MAX_STATUS_BYTES, &text);
		uint32_t tracer_pid = (uint32_t)field_number(fields, "TracerPid:");

		if (!field_number(fields, "VmSize:"))
			continue;
		if (!tracer_pid && may_trace(process))
			return 0;
		if (status == 0)
			status = trace_refusal_explain(
				home, trace_refusal_of(home, *pid, tracer_pid), err);
	}
	return status;
}

int trace_rights_check_own_user(const struct ns_home *home, struct error *err)
{
	int64_t scope = read_scope(home);

	if (trace_rights_check(home, &(pid_list){ 0 }, err) < 0)
		return -1;
	if (scope == YAMA_OFF || (scope < YAMA_NOBODY && has_capability()))
		return 0;
	return trace_refusal_explain(home, (struct trace_refusal){ 0 }, err);
}
