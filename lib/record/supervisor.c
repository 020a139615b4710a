#include "record/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "record/launch.h"
#include "record/live_machine.h"
#include "store/chunk.h"

#define EXIT_TIMEOUT_NS (2 * NS_PER_S)
#define EXIT_POLL_US 200
/* New descriptors take the lowest free number, so after this many free ones there is no other. */
#define MAX_FREE_FDS_IN_A_ROW 4096

static pid_t supervisor_pid;
static pid_t recorder_pid;

/* A stuck thread keeps the process's descriptors open after its death. Events must not go on
 * sampling, and whoever reads from our pipes must see their end. Closing a target's file could hang
 * too, but those are all read-only and ours, which close on exec. */
static void close_events_and_pipes(void)
{
	for (int fd = 0, unused = 0; unused < MAX_FREE_FDS_IN_A_ROW; fd++) {
		int flags = fcntl(fd, F_GETFL);

		unused = flags < 0 ? unused + 1 : 0;
		if (flags >= 0 && ((flags & (O_WRONLY | O_RDWR)) || fcntl(fd, F_GETFD) == 0))
			close(fd);
	}
}

static void hand_over(void)
{
	close_events_and_pipes();
	kill(supervisor_pid, SIGCHLD);
	_exit(0);
}

/* The supervisor's death sends SIGCONT, since that also wakes a recorder that was stopped. The
 * recorder's own children inherit this handler, and the shell's `fg` sends the signal too. */
static void end_if_orphaned(int number)
{
	(void)number;
	if (getpid() != recorder_pid || getppid() == supervisor_pid)
		return;
	close_events_and_pipes();
	kill(recorder_pid, SIGKILL);
}

/* `mask` is the signal mask that the recorder, and so a COMMAND, starts with; or NULL for ours. */
static int fork_recorder(struct supervisor *supervisor, struct recorder_options *options,
                         const sigset_t *mask, struct error *err)
{
	void *shared = mmap(NULL, sizeof(struct recorder_outcome), PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	supervisor_pid = getpid();
	supervisor->outcome = shared == MAP_FAILED ? NULL : shared;

	pid_t pid = supervisor->outcome ? fork() : -1;

	if (pid < 0) {
		err_set(err, errno, "cannot start the recorder");
		return -1;
	}
	if (pid == 0) {
		recorder_pid = getpid();
		sigaction(SIGCONT,
		          &(struct sigaction){ .sa_handler = end_if_orphaned,
		                               .sa_flags = SA_RESTART },
		          NULL);
		prctl(PR_SET_PDEATHSIG, (unsigned long)SIGCONT);
		sigprocmask(SIG_SETMASK, mask, NULL);
		end_if_orphaned(0);
		recorder_run(options, shared, hand_over);
	}
	/* An ignored SIGCHLD would throw its status away. */
	signal(SIGCHLD, SIG_DFL);
	supervisor->pid = pid;
	return 0;
}

static bool has_ended(struct supervisor *supervisor)
{
	pid_t reaped =
		supervisor->pid ? waitpid(supervisor->pid, &supervisor->wait_status, WNOHANG) : 0;

	if (reaped > 0 || (reaped < 0 && errno == ECHILD))
		supervisor->pid = 0;
	return !supervisor->pid;
}

/* For a recorder that is done or dying. One that does not end soon is left behind. */
static void supervisor_reap(struct supervisor *supervisor)
{
	uint64_t deadline = monotonic_ns() + EXIT_TIMEOUT_NS;

	while (!has_ended(supervisor) && monotonic_ns() < deadline)
		usleep(EXIT_POLL_US);
	supervisor->pid = 0;
}

void supervisor_deinit(struct supervisor *supervisor)
{
	if (supervisor->pid)
		kill(supervisor->pid, SIGKILL);
	supervisor_reap(supervisor);
	if (supervisor->outcome)
		munmap(supervisor->outcome, sizeof(*supervisor->outcome));
	close_fd(&supervisor->fd);
}

/* A second core dump could take the place of the one that matters. */
static _Noreturn void end_like(int status, const sigset_t *mask)
{
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (WIFSIGNALED(status) && !WCOREDUMP(status))
		raise(WTERMSIG(status));
	if (WIFSIGNALED(status))
		_exit(STATUS_SIGNALLED + WTERMSIG(status));
	_exit(status ? WEXITSTATUS(status) : EXIT_FAILURE);
}

static void pass_signals_on(struct supervisor *supervisor, const sigset_t *awaited)
{
	while (!supervisor->outcome->is_there && !has_ended(supervisor)) {
		int number = sigwaitinfo(awaited, NULL);

		if (number > 0 && number != SIGCHLD)
			kill(supervisor->pid, number);
	}
}

int supervisor_record(struct recorder_options *options, struct recorder_progress *ret,
                      struct error *err)
{
	struct supervisor supervisor = { .fd = -1 };
	sigset_t awaited;
	sigset_t original;
	int status = -1;

	stop_signals_list(&awaited);
	sigprocmask(SIG_BLOCK, &awaited, &original);
	if (fork_recorder(&supervisor, options, &original, err) == 0) {
		signal(SIGPIPE, SIG_IGN);
		capabilities_keep(needed_while_recording(options));
		pass_signals_on(&supervisor, &awaited);
		supervisor_reap(&supervisor);
		if (!supervisor.outcome->is_there || supervisor.wait_status)
			end_like(supervisor.wait_status, &original);
		status = supervisor.outcome->status;
		*ret = supervisor.outcome->progress;
		*err = supervisor.outcome->error;
	}
	supervisor_deinit(&supervisor);
	return status;
}

int feed_init(struct supervisor *feed, struct recorder_options *options, struct error *err)
{
	auto_buffer struct buffer empty_recording = { 0 };
	int ends[2];

	*feed = (struct supervisor){ .fd = -1 };
	if (pipe2(ends, O_CLOEXEC) < 0)
		return err_set(err, errno, "cannot start the recorder");
	feed->fd = ends[0];
	options->to.fd = ends[1];
	options->ends_each_second = true;

	int status = fork_recorder(feed, options, NULL, err);

	close_fd(&options->to.fd);
	return status < 0 || feed_next(feed, &empty_recording, err) < 0 ? -1 : 0;
}

/* Sets errno on failure, to 0 at the end of the pipe. */
static bool append_exactly(int fd, size_t len, struct buffer *out)
{
	while (len) {
		ssize_t got = read(fd, buffer_room(out, len), len);

		if (got == 0)
			errno = 0;
		if (got <= 0)
			return false;
		out->len += (size_t)got;
		len -= (size_t)got;
	}
	return true;
}

static int await_end(struct supervisor *feed, struct error *err)
{
	const struct recorder_outcome *outcome = feed->outcome;

	supervisor_reap(feed);
	if (outcome->is_there) {
		*err = outcome->error;
		return outcome->status < 0 ? -1 : 0;
	}
	err_set(err, 0, "the recorder was killed or ran out of memory");
	return err_fix(err, "raise the memory limit, or sample less with -F or -p");
}

int feed_next(struct supervisor *feed, struct buffer *ret, struct error *err)
{
	struct chunk_header header = { 0 };

	ret->len = 0;
	while (header.type != CHUNK_END) {
		size_t start = ret->len;

		if (!append_exactly(feed->fd, CHUNK_HEADER_SIZE, ret) ||
		    !chunk_parse_header(cur_from(buffer_cursor(ret), start), &header) ||
		    !append_exactly(feed->fd, header.stored_len, ret))
			return errno ? err_set(err, errno, "cannot read from the recorder")
			             : await_end(feed, err);
	}
	return 1;
}
