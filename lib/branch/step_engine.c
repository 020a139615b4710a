/* prof's side of single-stepping: it forks the helper, and passes on what that sends. */
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "branch/step_machine.h"
#include "branch/step_tracer.h"
#include "source/perf/perf_open.h"

#define MAX_DRAINED_MESSAGES 256
/* A thread in an uninterruptible wait cannot be let go. The helper stays behind for it. */
#define STOP_TIMEOUT_MS 3000

struct stepper {
	struct branch_trace trace;
	pid_t helper;
	bool is_complete;
};

static struct branch_trace *create(const struct branch_target *target, struct error *err)
{
	int ends[2];

	if (target->from && target->from->sites.len > MAX_BREAKPOINTS) {
		err_usage(err, "%zu functions have that name, and --from can wait for %d at most",
		          target->from->sites.len, MAX_BREAKPOINTS);
		return NULL;
	}
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		err_set(err, errno, "cannot start the stepping process");
		return NULL;
	}

	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	pid_t helper = fork();

	if (helper < 0) {
		err_set(err, errno, "cannot start the stepping process");
		err_fix_shortage(err);
		return NULL;
	}
	if (helper == 0) {
		close_fd(&ours);
		step_helper_main(theirs, target);
	}

	struct stepper *stepper = xcalloc(1, sizeof(*stepper));

	stepper->trace = (struct branch_trace){ .engine = &step_engine, .fd = take_fd(&ours) };
	stepper->helper = helper;
	return &stepper->trace;
}

static void note_exit(struct stepper *stepper)
{
	stepper->trace.has_ended = true;
	stepper->trace.horizon = UINT64_MAX;
	close_fd(&stepper->trace.fd);
	waitpid(stepper->helper, NULL, 0);
	if (!stepper->is_complete && !*stepper->trace.failure.text)
		err_set(&stepper->trace.failure, 0,
		        "the stepping process was killed, and the target may have died of SIGTRAP; "
		        "to end a trace, signal prof itself");
}

/* Handles one message, if one comes in time. A poll that
 * fails costs only the limit on the wait. */
static bool receive(struct stepper *stepper, int timeout_ms)
{
	struct pollfd socket = { .fd = stepper->trace.fd, .events = POLLIN };
	struct step_message message;

	if (stepper->trace.has_ended || poll(&socket, 1, timeout_ms) == 0)
		return false;
	if (recv(socket.fd, &message, sizeof(message), 0) <= 0) {
		note_exit(stepper);
		return false;
	}
	if (message.kind == STEP_HORIZON)
		stepper->trace.horizon = message.time;
	if (message.kind == STEP_FAILURE)
		stepper->trace.failure = message.failure;
	if (message.kind == STEP_END)
		stepper->is_complete = true;
	if (message.kind == STEP_BATCH) {
		size_t len = message.record_count * sizeof(*message.records);
		struct event batch = {
			EVENT_BRANCHES, message.pid, message.tid, .time = message.time,
			.branches = { cur_make(message.records, len), .has_steady_maps = true }
		};

		event_send(stepper->trace.sink, &batch);
	}
	return true;
}

static void start(struct branch_trace *trace, unsigned features)
{
	if (!(features & FEATURE_CLOCKID))
		err_set(&trace->failure, 0,
		        "stepping needs events on the monotonic clock; use Linux 4.1 or later");
	else if (send(trace->fd, "", 1, MSG_NOSIGNAL) < 0)
		err_set(&trace->failure, errno, "cannot start the stepping process");
	else
		receive((struct stepper *)trace, -1);
}

static void drain(struct branch_trace *trace)
{
	for (int i = 0; i < MAX_DRAINED_MESSAGES && receive((struct stepper *)trace, 0); i++)
		continue;
}

static void stop(struct branch_trace *trace)
{
	shutdown(trace->fd, SHUT_WR);
	while (receive((struct stepper *)trace, STOP_TIMEOUT_MS))
		continue;
	trace->has_ended = true;
	trace->horizon = UINT64_MAX;
}

const struct branch_engine step_engine = { create, start, NULL, drain, stop };
