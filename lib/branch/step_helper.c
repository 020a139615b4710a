/* The main loop of the stepping process. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/number.h"
#include "branch/step_tracer.h"

#define TICK_US 10000
#define MAX_INHERITED_FDS 65536

struct stop {
	pid_t tid;
	int status;
};

typedef VEC(struct stop) stop_list;

static volatile sig_atomic_t is_tick_due;
static volatile sig_atomic_t is_told_to_end;

static void note_signal(int number)
{
	if (number == SIGALRM)
		is_tick_due = true;
	else
		is_told_to_end = true;
}

/* Without SA_RESTART, so that each of them ends a wait. */
static void catch_signals(void)
{
	static const int caught[] = { SIGALRM, SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction action = { .sa_handler = note_signal };

	for (size_t i = 0; i < COUNT_OF(caught); i++)
		sigaction(caught[i], &action, NULL);
	sigprocmask(SIG_SETMASK, &action.sa_mask, NULL);
}

/* A pipe that stayed open here would keep its reader waiting. */
static void close_all_but(int kept)
{
	auto_names name_list names = { 0 };

	list_directory_at(AT_FDCWD, "/proc/self/fd", MAX_INHERITED_FDS, &names);
	vec_each(name, &names) {
		struct cursor digits = cur_of_text(*name);
		int fd = (int)cur_number(&digits, 10);

		if (fd != kept)
			close(fd);
	}
}

static void tick(struct tracer *tracer)
{
	char byte;

	is_tick_due = false;
	if (is_told_to_end || recv(tracer->socket, &byte, 1, MSG_DONTWAIT) == 0)
		tracer_leave(tracer);
	if (!tracer->is_leaving)
		tracer_flush(tracer, STEP_HORIZON);
}

/* All that have stopped, since waitpid alone favours some threads and would starve the others.
 * False when no thread is left. */
static bool collect_stops(const struct tracer *tracer, stop_list *stops)
{
	struct stop stop;

	stops->len = 0;
	while ((stop.tid = waitpid(-1, &stop.status, __WALL | (stops->len ? WNOHANG : 0))) > 0) {
		vec_push(stops, stop);
		if (tracer->threads.len == 1)
			break;
	}
	return stops->len || errno == EINTR;
}

static void trace(struct tracer *tracer)
{
	struct itimerval ticks = { { .tv_usec = TICK_US }, { .tv_usec = TICK_US } };
	auto_vec stop_list stops = { 0 };

	setitimer(ITIMER_REAL, &ticks, NULL);
	tracer_flush(tracer, STEP_HORIZON);
	while (collect_stops(tracer, &stops)) {
		vec_each(stop, &stops)
			tracer_handle(tracer, (uint32_t)stop->tid, stop->status);
		if (is_tick_due)
			tick(tracer);
	}
}

void step_helper_main(int socket, const struct branch_target *target)
{
	struct tracer tracer = { .socket = socket, .target = *target };
	char go;

	/* Out of reach of what is sent to prof's process group, or to its name. */
	setpgid(0, 0);
	prctl(PR_SET_NAME, "branch-stepper");
	catch_signals();
	close_all_but(socket);
	ns_home_init(&tracer.home);
	if (read(socket, &go, 1) != 1)
		_exit(1);
	if (tracer_seize(&tracer))
		trace(&tracer);
	tracer_flush(&tracer, STEP_END);
	_exit(0);
}
