#include "record/signal_relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/live_machine.h"

static volatile sig_atomic_t receiver;
static volatile sig_atomic_t last_signal;

/* While we are stuck, nobody reaps it. */
static bool is_zombie_child(pid_t pid)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

static void send_last(pid_t to)
{
	if (!stop_signal_has_reached(to))
		kill(to, last_signal);
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	int saved = errno;

	(void)context;
	last_signal = number;
	stop_signal_note(number, info->si_code);
	if (receiver && !is_zombie_child(receiver)) {
		send_last(receiver);
	} else if (poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) == 0) {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved;
}

void signal_relay_start(pid_t to)
{
	struct sigaction action = { .sa_sigaction = pass_on, .sa_flags = SA_RESTART | SA_SIGINFO };
	sigset_t stops;

	receiver = to;
	stop_signals_list(&stops);
	sigdelset(&stops, SIGCHLD);
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&stops, number) == 1)
			sigaction(number, &action, NULL);
	}
	sigprocmask(SIG_UNBLOCK, &stops, NULL);
}

void signal_relay_to(pid_t to)
{
	receiver = to;
	if (to && last_signal)
		send_last(to);
}

int signal_relay_last(void)
{
	return last_signal;
}

void signal_relay_await_child(uint64_t timeout_ns)
{
	struct timespec timeout = timespec_of(timeout_ns);
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigtimedwait(&child, NULL, &timeout);
}
