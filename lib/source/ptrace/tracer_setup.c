#include "source/ptrace/tracer_setup.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* Less than the default slice on any machine, and enough for a look. */
#define SLICE_NS (600 * NS_PER_US)
#define KEEP_POLICY 0x08

/* The kernel's struct sched_attr, which musl lacks. */
struct scheduling {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t slice_ns;
	uint64_t unused[2];
};

static sigset_t terminal_stops(void)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTIN);
	sigaddset(&stops, SIGTTOU);
	return stops;
}

/* On a busy CPU we would otherwise run only once the target sleeps, and never see it at work. From
 * Linux 6.12 on, a thread that asks for short slices goes first, with no privilege. */
static void ask_for_short_slices(void)
{
	struct scheduling wanted = { sizeof(wanted), .flags = KEEP_POLICY,
		                     .nice = getpriority(PRIO_PROCESS, 0), .slice_ns = SLICE_NS };

	syscall(SYS_sched_setattr, 0, &wanted, 0);
}

void tracer_set_up(void)
{
	sigset_t stops = terminal_stops();

	sigprocmask(SIG_BLOCK, &stops, NULL);
	/* Each stop would wake the main thread for nothing. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP },
	          NULL);
	ask_for_short_slices();
}

bool tracer_is_to_pause(void)
{
	sigset_t stops = terminal_stops();
	sigset_t pending;

	sigpending(&pending);
	sigandset(&pending, &pending, &stops);
	return !sigisemptyset(&pending);
}

void tracer_pause(void)
{
	sigset_t stops = terminal_stops();

	sigprocmask(SIG_UNBLOCK, &stops, NULL);
	sigprocmask(SIG_BLOCK, &stops, NULL);
}
