#include "record/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "record/launch.h"
#include "record/live_machine.h"
#include "record/sender.h"
#include "record/signal_relay.h"
#include "store/chunk.h"

#define EXIT_TIMEOUT_NS (2 * NS_PER_S)
#define EXIT_POLL_US 200
#define ORPHAN_POLL_NS (20 * NS_PER_MS)
/* New descriptors take the lowest free number, so after this many free ones there is no other. */
#define MAX_FREE_FDS_IN_A_ROW 4096
/* The recorder's, and only for its supervisor to see. */
#define STATUS_OUT_OF_MEMORY 12

static pid_t supervisor_pid;
static pid_t recorder_pid;
/* The recorder's copy of its supervisor, for the functions that it is given to call. */
static const struct supervisor *own_supervisor;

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

static void post_note(const char *text)
{
	mailbox_post_note(own_supervisor->mailbox, text);
	kill(supervisor_pid, SIGCHLD);
}

static void post_progress(const struct recorder_progress *progress)
{
	mailbox_post_progress(own_supervisor->mailbox, progress);
	kill(supervisor_pid, SIGCHLD);
}

/* On any thread, while the others run on. So it closes nothing, and the supervisor words it. */
static void end_for_lack_of_memory(void)
{
	if (getpid() == recorder_pid)
		_exit(STATUS_OUT_OF_MEMORY);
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
	void *shared = mmap(NULL, sizeof(struct mailbox), PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	supervisor_pid = getpid();
	supervisor->options = options;
	supervisor->mailbox = shared == MAP_FAILED ? NULL : shared;
	own_limits_read(&options->limits);
	if (options->sender && sender_start(options->sender, options, err) < 0)
		return -1;

	pid_t pid = supervisor->mailbox ? fork() : -1;

	if (pid < 0) {
		err_set(err, errno, "cannot start the recorder");
		err_fix_shortage(err);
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
		own_supervisor = supervisor;
		options->show_note = post_note;
		options->show_progress = options->show_progress ? post_progress : NULL;
		alloc_before_exit = end_for_lack_of_memory;
		recorder_run(options, &supervisor->mailbox->outcome, hand_over);
	}
	/* An ignored SIGCHLD would throw its status away. */
	signal(SIGCHLD, SIG_DFL);
	supervisor->pid = pid;
	return 0;
}

static bool has_ended(struct supervisor *supervisor)
{
	struct rusage usage = { 0 };

	if (!supervisor->pid)
		return true;
	if (wait4(supervisor->pid, &supervisor->wait_status, WNOHANG, &usage) == 0)
		return false;
	signal_relay_to(0);
	supervisor->pid = 0;
	supervisor->cpu_time_ns = rusage_cpu_ns(&usage);
	return true;
}

/* For a recorder that is done or dying. One that does not end soon is left behind. */
static void supervisor_reap(struct supervisor *supervisor)
{
	uint64_t deadline = monotonic_ns() + EXIT_TIMEOUT_NS;

	while (!has_ended(supervisor) && monotonic_ns() < deadline)
		usleep(EXIT_POLL_US);
	signal_relay_to(0);
	supervisor->pid = 0;
}

void supervisor_deinit(struct supervisor *supervisor)
{
	if (supervisor->pid)
		kill(supervisor->pid, SIGKILL);
	supervisor_reap(supervisor);
	if (supervisor->mailbox)
		munmap(supervisor->mailbox, sizeof(*supervisor->mailbox));
	close_fd(&supervisor->fd);
}

/* A second core dump could take the place of the one that matters. */
static _Noreturn void end_like(int status, const sigset_t *mask)
{
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (WIFSIGNALED(status) && !WCOREDUMP(status)) {
		signal(WTERMSIG(status), SIG_DFL);
		raise(WTERMSIG(status));
	}
	if (WIFSIGNALED(status))
		_exit(STATUS_SIGNALLED + WTERMSIG(status));
	_exit(status ? WEXITSTATUS(status) : EXIT_FAILURE);
}

/* Sets `err` either way. Returns whether the cause was one of our limits. */
static bool explain_death(const struct supervisor *supervisor, struct error *err)
{
	const struct own_limits *limits = &supervisor->options->limits;
	int status = supervisor->wait_status;

	if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_OUT_OF_MEMORY) {
		own_limits_blame_memory(limits, "the recorder ran out of memory", err);
		return true;
	}
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL &&
	    own_limits_explain_kill(limits, supervisor->cpu_time_ns, err) < 0)
		return true;
	if (WIFSIGNALED(status))
		err_set(err, 0, "the recorder was killed by signal %d (%s)", WTERMSIG(status),
		        strsignal(WTERMSIG(status)));
	else
		err_set(err, 0, "the recorder ended with status %d", WEXITSTATUS(status));
	return false;
}

static void show_messages_until_done(struct supervisor *supervisor)
{
	struct mailbox *mailbox = supervisor->mailbox;
	struct sender *sender = supervisor->options->sender;

	while (!mailbox->outcome.is_there && !has_ended(supervisor)) {
		mailbox_show(mailbox, supervisor->options);
		if (sender)
			sender_watch(sender, supervisor->options);
		signal_relay_await_child(UINT64_MAX);
	}
	supervisor_reap(supervisor);
	mailbox_show(mailbox, supervisor->options);
	if (sender)
		sender_finish(sender, supervisor->options);
}

static bool orphan_has_ended(const struct ns_home *home, pid_t pid)
{
	/* If we are a container's first process, it has become our child. */
	return waitpid(pid, NULL, WNOHANG) > 0 || proc_has_ended(home, (uint32_t)pid, false);
}

/* The recorder has failed or died, and left its COMMAND behind. We stay for as long as that runs:
 * our end would take its terminal from it, or end the container or service that it runs in. */
static void see_command_out(const struct supervisor *supervisor, const struct error *cause)
{
	const struct recorder_outcome *outcome = &supervisor->mailbox->outcome;
	pid_t pid = outcome->running_command;
	uint64_t deadline = outcome->deadline;
	bool is_stopping = false;
	struct ns_home home;

	ns_home_init(&home);
	if (orphan_has_ended(&home, pid))
		return;
	signal_relay_to(pid);

	auto_free char *note = xasprintf("recording has stopped, and %s runs on: %s",
	                                 supervisor->options->command[0], cause->text);

	if (!signal_relay_last())
		supervisor->options->show_note(note);
	while (!orphan_has_ended(&home, pid) && !(is_stopping && monotonic_ns() >= deadline)) {
		if (!is_stopping && (signal_relay_last() || monotonic_ns() >= deadline)) {
			if (!signal_relay_last())
				kill(pid, SIGTERM);
			is_stopping = true;
			deadline = monotonic_ns() + COMMAND_STOP_TIMEOUT_NS;
		}
		signal_relay_await_child(ORPHAN_POLL_NS);
	}
	signal_relay_to(0);
}

static int supervise(struct supervisor *supervisor, const sigset_t *original_mask,
                     struct error *err)
{
	const struct recorder_outcome *outcome = &supervisor->mailbox->outcome;
	bool is_unexplained = false;

	show_messages_until_done(supervisor);
	*err = outcome->error;

	bool has_died = !outcome->is_there || supervisor->wait_status;

	if (has_died)
		is_unexplained = !explain_death(supervisor, err);
	if (outcome->running_command)
		see_command_out(supervisor, err);
	if (!is_unexplained)
		return has_died ? -1 : outcome->status;
	if (!signal_relay_last())
		supervisor->options->show_note(err->text);
	end_like(supervisor->wait_status, original_mask);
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
		/* Under stty tostop, a message from the background would stop the recorder too. */
		signal(SIGTTOU, SIG_IGN);
		capabilities_keep(needed_while_recording(options));
		signal_relay_start(supervisor.pid);
		status = supervise(&supervisor, &original, err);
		*ret = supervisor.mailbox->outcome.progress;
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
	const struct recorder_outcome *outcome = &feed->mailbox->outcome;

	supervisor_reap(feed);
	if (outcome->is_there) {
		*err = outcome->error;
		return outcome->status < 0 ? -1 : 0;
	}
	explain_death(feed, err);
	return -1;
}

void feed_show_notes(struct supervisor *feed)
{
	mailbox_show(feed->mailbox, feed->options);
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
