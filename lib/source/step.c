/* prof's side of single-stepping: it forks the helper, and passes on what that sends. */
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "source/perf_open.h"
#include "source/step_helper.h"
#include "source/step_machine.h"

#define MAX_DRAINED_MESSAGES 256
/* A thread in an uninterruptible wait cannot be let go. The helper stays behind for it. */
#define STOP_PATIENCE_MS 3000

struct stepper {
	struct branch_source source;
	pid_t helper;
	bool is_complete;
	struct error failure; /* its text is empty if there was none */
};

static struct branch_source *create(const struct branch_target *target, struct error *err)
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
		return NULL;
	}
	if (helper == 0) {
		close_fd(&ours);
		step_helper_main(theirs, target);
	}

	struct stepper *stepper = xcalloc(1, sizeof(*stepper));

	stepper->source = (struct branch_source){ .engine = &step_engine, .fd = take_fd(&ours) };
	stepper->helper = helper;
	return &stepper->source;
}

static void note_exit(struct stepper *stepper)
{
	stepper->source.has_ended = true;
	stepper->source.horizon = UINT64_MAX;
	close_fd(&stepper->source.fd);
	waitpid(stepper->helper, NULL, 0);
	if (!stepper->is_complete && !*stepper->failure.text)
		err_set(&stepper->failure, 0,
		        "the stepping process was killed, and the target may have died of SIGTRAP; "
		        "to end a trace, signal prof itself");
}

/* Handles one message, if one comes in time. Without a sink, batches are thrown away. A poll that
 * fails costs only the limit on the wait. */
static bool receive(struct stepper *stepper, int patience_ms, batch_sink sink, void *context)
{
	struct pollfd socket = { .fd = stepper->source.fd, .events = POLLIN };
	struct step_message message;

	if (stepper->source.has_ended || poll(&socket, 1, patience_ms) == 0)
		return false;
	if (recv(socket.fd, &message, sizeof(message), 0) <= 0) {
		note_exit(stepper);
		return false;
	}
	if (message.kind == STEP_HORIZON)
		stepper->source.horizon = message.time;
	if (message.kind == STEP_FAILURE)
		stepper->failure = message.failure;
	if (message.kind == STEP_END)
		stepper->is_complete = true;
	if (message.kind == STEP_BATCH && sink) {
		size_t len = message.record_count * sizeof(*message.records);
		struct branch_batch batch = { .pid = message.pid,
			                      .tid = message.tid,
			                      .time = message.time,
			                      .records = cur_make(message.records, len),
			                      .has_steady_maps = true };

		sink(context, &batch);
	}
	return true;
}

static int check(const struct stepper *stepper, struct error *err)
{
	if (!*stepper->failure.text)
		return 0;
	*err = stepper->failure;
	return -1;
}

static int start(struct branch_source *source, unsigned features, struct error *err)
{
	struct stepper *stepper = (struct stepper *)source;

	if (!(features & FEATURE_CLOCKID))
		return err_set(
			err, 0,
			"stepping needs events on the monotonic clock; use Linux 4.1 or later");
	if (send(source->fd, "", 1, MSG_NOSIGNAL) < 0)
		return err_set(err, errno, "cannot start the stepping process");
	receive(stepper, -1, NULL, NULL);
	return check(stepper, err);
}

static void drain(struct branch_source *source, batch_sink sink, void *context)
{
	for (int i = 0; i < MAX_DRAINED_MESSAGES; i++) {
		if (!receive((struct stepper *)source, 0, sink, context))
			return;
	}
}

static void finish(struct stepper *stepper, batch_sink sink, void *context)
{
	shutdown(stepper->source.fd, SHUT_WR);
	while (receive(stepper, STOP_PATIENCE_MS, sink, context))
		continue;
	stepper->source.has_ended = true;
	stepper->source.horizon = UINT64_MAX;
}

static int stop(struct branch_source *source, batch_sink sink, void *context, struct error *err)
{
	finish((struct stepper *)source, sink, context);
	return check((struct stepper *)source, err);
}

static void destroy(struct branch_source *source)
{
	finish((struct stepper *)source, NULL, NULL);
	close_fd(&source->fd);
	free(source);
}

const struct branch_engine step_engine = {
	.create = create,
	.start = start,
	.drain = drain,
	.stop = stop,
	.destroy = destroy,
};
