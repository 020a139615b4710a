/* A stop wakes a sleeping thread as a signal does. The kernel then restarts most system calls by
 * itself. Those that signal(7) lists as "interrupted by stop signals" fail with EINTR, and one that
 * has moved a part of its data returns that part. */
#include "source/snapshot/thread_stop.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fields.h"
#include "base/number.h"
#include "system/tracing.h"
#include "unwind/arch.h"

/* The kernel's own error for a call that starts again, unless a signal's handler runs first. */
#define ERESTARTNOHAND 514
/* The same for one that starts again in any case. */
#define ERESTARTNOINTR 513
/* These have one number on every architecture, and are newer than musl's headers. */
#define CALL_IO_URING_ENTER 426
#define CALL_EPOLL_PWAIT2 441
#define OWN_TRACEES (__WALL | __WNOTHREAD)
#define REAPING_POLL_US 1000
#define STOP_POLL_NS (100 * NS_PER_US)

static bool may_stop_halfway(uint64_t number)
{
	switch (number) {
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_recvmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_io_getevents:
	case CALL_IO_URING_ENTER:
		return true;
	default:
		return false;
	}
}

/* With EINTR, each of these has done nothing yet. That is not so for close or connect. */
static bool may_be_repeated(uint64_t number)
{
	switch (number) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
	case CALL_EPOLL_PWAIT2:
	case SYS_rt_sigtimedwait:
	case SYS_semop:
	case SYS_semtimedop:
	case SYS_accept:
	case SYS_accept4:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
		return true;
	default:
		return may_stop_halfway(number);
	}
}

#ifdef __x86_64__

#define CAN_RESTART true

static void set_result(uint32_t tid, int64_t result)
{
	trace_request(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (uint64_t)result);
}

static void see_to_call(struct thread_stop *stop, const struct user_regs_struct *registers)
{
	int64_t result = (int64_t)registers->rax;
	struct cut_read asked = { 0 };

	stop->is_in_call = (int64_t)registers->orig_rax >= 0;
	if (result == -EINTR && may_be_repeated(registers->orig_rax))
		set_result(stop->tid, -ERESTARTNOHAND);
	if (registers->orig_rax == SYS_read)
		asked = (struct cut_read){ registers->rdx, (int)registers->rdi };
	if (registers->orig_rax == SYS_getrandom)
		asked = (struct cut_read){ registers->rsi, -1 };
	if (result > 0 && (uint64_t)result < asked.len)
		stop->cut_read = asked;
}

static struct registers by_dwarf_number(const struct user_regs_struct *from)
{
	uint64_t words[] = { from->rax, from->rbx, from->rcx, from->rdx, from->rsi, from->rdi,
		             from->rbp, from->rsp, from->rip, from->r8,  from->r9,  from->r10,
		             from->r11, from->r12, from->r13, from->r14, from->r15 };

	return unwind_x86_64.read_sampled(cur_make(words, sizeof(words)));
}

#else

/* The result has replaced the first argument, and the kernel has forgotten the call. */
#define CAN_RESTART false

static void set_result(uint32_t tid, int64_t result)
{
	(void)tid;
	(void)result;
}

static void see_to_call(struct thread_stop *stop, const struct user_regs_struct *registers)
{
	(void)stop;
	(void)registers;
}

static struct registers by_dwarf_number(const struct user_regs_struct *from)
{
	return unwind_arm64.read_sampled(cur_make(from, sizeof(*from)));
}

#endif

/* Counted from 0. */
static uint64_t argument_of(struct cursor arguments, unsigned index)
{
	while (index--)
		cur_word(&arguments);

	struct cursor word = cur_word(&arguments);

	cur_accept(&word, "0x");
	return cur_number(&word, 16);
}

static char *target_of(int thread, uint64_t fd)
{
	auto_free char *path = xasprintf("fd/%d", (int)fd);

	return read_link_at(thread, path);
}

static bool is_socket(int thread, uint64_t fd)
{
	auto_free char *target = target_of(thread, fd);

	return strstr(target, "socket:") == target;
}

bool stop_would_disturb(int thread, struct cursor call)
{
	uint64_t number = cur_number(&call, 10);

	if (call.failed)
		return false;
	if ((number == SYS_recvfrom || number == SYS_recvmsg) &&
	    (argument_of(call, number == SYS_recvfrom ? 3 : 2) & MSG_WAITALL))
		return true;
	/* A read fails only on a socket that has a timeout. */
	if (!CAN_RESTART && (number == SYS_read || number == SYS_readv))
		return is_socket(thread, argument_of(call, 0));
	return number == SYS_connect ||
	       (CAN_RESTART ? may_stop_halfway(number) : may_be_repeated(number));
}

/* A parent hears of its child's death only after the tracer has. But if the two are threads of one
 * process, whichever asks first takes the status. */
static void pass_death_on(uint32_t own_child)
{
	siginfo_t info;

	while (waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | OWN_TRACEES) == 0) {
		if ((uint32_t)info.si_pid != own_child) {
			waitpid(info.si_pid, NULL, OWN_TRACEES);
			return;
		}
		usleep(REAPING_POLL_US);
	}
}

/* A thread that execs takes its leader's id, so this waits for any id. It leaves the stop's status
 * with the kernel, which then still delivers a signal in it if we die. */
static int await_stop(uint32_t own_child, siginfo_t *ret)
{
	while (waitid(P_ALL, 0, ret, WSTOPPED | WEXITED | WNOWAIT | OWN_TRACEES) < 0) {
		if (errno != EINTR)
			return fail_with(ESRCH);
	}
	if (!trace_is_stop(ret)) {
		pass_death_on(own_child);
		return fail_with(ESRCH);
	}
	/* The kernel takes no request under the new id until the tracer has been told of it. */
	if (ret->si_status == (PTRACE_EVENT_EXEC << 8 | SIGTRAP))
		waitid(P_PID, (id_t)ret->si_pid, &(siginfo_t){ 0 },
		       WSTOPPED | WNOHANG | OWN_TRACEES);
	return 0;
}

/* If we slept, the thread would also have to wait for our CPU to wake up. */
static void poll_for_stop(void)
{
	uint64_t deadline = monotonic_ns() + STOP_POLL_NS;
	siginfo_t info = { 0 };

	while (waitid(P_ALL, 0, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | OWN_TRACEES) == 0 &&
	       !info.si_pid && monotonic_ns() < deadline)
		continue;
}

/* As opposed to a signal that the thread was about to take. */
static bool is_event(const siginfo_t *cause)
{
	return cause->si_code >> 8 == PTRACE_EVENT_STOP || cause->si_code >> 8 == PTRACE_EVENT_EXEC;
}

int thread_stop(struct stop_request request, struct thread_stop *ret)
{
	struct user_regs_struct registers;
	siginfo_t info = { 0 };
	siginfo_t cause = { 0 };

	/* An exec by a thread other than the first can lose the interrupt, but not a stop of its
	 * own. */
	if (trace_request(PTRACE_SEIZE, request.tid, 0, PTRACE_O_TRACEEXEC) < 0)
		return -1;
	/* Seizing waits for an exec to end, and the thread has then taken its leader's id. */
	if (trace_request(PTRACE_INTERRUPT, request.tid, 0, 0) < 0)
		trace_request(PTRACE_INTERRUPT, request.pid, 0, 0);
	if (request.is_on_other_cpu)
		poll_for_stop();
	if (await_stop(request.own_child, &info) < 0)
		return -1;
	trace_request(PTRACE_GETSIGINFO, (uint32_t)info.si_pid, 0, (uintptr_t)&cause);
	*ret = (struct thread_stop){ .tid = (uint32_t)info.si_pid,
		                     .own_child = request.own_child,
		                     .signal = is_event(&cause) ? 0 : cause.si_signo };
	if (trace_read_registers(ret->tid, &registers) < 0) {
		ret->is_32_bit = errno == ENOEXEC;
		return 0;
	}
	ret->registers = by_dwarf_number(&registers);
	/* A stop by job control ends such a call without us too. */
	if (ret->signal || cause.si_signo == SIGTRAP)
		see_to_call(ret, &registers);
	return 0;
}

static bool makes_bytes_up(int thread, int fd)
{
	auto_free char *target = fd < 0 ? NULL : target_of(thread, (uint64_t)fd);

	return !target || field_list_has(cur_of_text("/dev/zero,/dev/random,/dev/urandom"), target);
}

bool thread_repeat_read(const struct thread_stop *stop, int thread)
{
	if (!stop->cut_read.len || !makes_bytes_up(thread, stop->cut_read.fd))
		return false;
	set_result(stop->tid, -ERESTARTNOINTR);
	return true;
}

void thread_resume(const struct thread_stop *stop)
{
	/* Only SIGKILL takes a thread out of its stop. */
	if (trace_request(PTRACE_DETACH, stop->tid, 0, (uint64_t)stop->signal) < 0)
		pass_death_on(stop->own_child);
}
