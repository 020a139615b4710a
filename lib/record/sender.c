#include "record/sender.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/number.h"
#include "record/signal_relay.h"

/* Low, yet enough for its small share of a machine that is always busy. */
#define SENDER_NICENESS 10
#define MAX_CAPABILITIES 64
/* Before the fork, the supervisor has opened a few files at most. */
#define INHERITED_FDS 1024
/* At the end, we wait this long for each profile, and for all. Kubernetes grants a pod 30 s. */
#define FINISH_STEP_NS (5 * NS_PER_S)
#define FINISH_TIMEOUT_NS (20 * NS_PER_S)
#define FINISH_POLL_NS (100 * NS_PER_MS)

/* In the sender's process. */
static const struct sender *self;

/* Only CAP_SETPCAP can empty the bounding set. Without it, no_new_privs does the same job. */
static void give_up_everything(const struct sender *sender, const struct own_limits *limits)
{
	prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
	if (getppid() != sender->supervisor_pid)
		_exit(0);
	own_limits_apply(limits, false);
	own_limits_yield_to_others(limits);
	for (int fd = STDERR_FILENO + 1; fd < INHERITED_FDS; fd++) {
		if (fd != sender->files.socket)
			close(fd);
	}
	setpriority(PRIO_PROCESS, 0, SENDER_NICENESS);
	for (unsigned long capability = 0; capability < MAX_CAPABILITIES; capability++)
		prctl(PR_CAPBSET_DROP, capability);
	capabilities_keep(0);
	prctl(PR_SET_NAME, "prof-push");
}

int sender_start(struct sender *sender, struct recorder_options *options, struct error *err)
{
	sender->shared = mmap(NULL, sizeof(*sender->shared), PROT_READ | PROT_WRITE,
	                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sender->supervisor_pid = getpid();
	sender->pid = -1;
	if (sender->shared != MAP_FAILED) {
		options->to.sender.files = &sender->shared->given_files;
		sender->files.files = &sender->shared->taken_files;
		if (handover_open(&options->to.sender, &sender->files) == 0)
			sender->pid = fork();
	}
	if (sender->pid < 0) {
		err_set(err, errno, "cannot start the sender");
		return err_fix_shortage(err);
	}
	if (sender->pid == 0) {
		self = sender;
		give_up_everything(sender, &options->limits);
		sender->run(sender);
		_exit(0);
	}
	close_fd(&sender->files.socket);
	return 0;
}

void sender_post_note(const char *text)
{
	mailbox_post_note(&self->shared->mailbox, text);
	kill(self->supervisor_pid, SIGCHLD);
}

void sender_watch(struct sender *sender, const struct recorder_options *options)
{
	int status = 0;

	if (sender->pid && waitpid(sender->pid, &status, WNOHANG))
		sender->pid = 0;
	mailbox_show(&sender->shared->mailbox, options);
	if (status)
		options->show_note(
			"the sender died, perhaps for lack of memory; recording goes on, "
			"but --push needs a restart");
}

static void await_end(struct sender *sender, const struct recorder_options *options)
{
	uint64_t now = monotonic_ns();
	uint64_t deadline = now + FINISH_TIMEOUT_NS;
	uint64_t advanced_at = now;
	uint64_t sent = 0;

	for (; sender->pid && now < min_u64(deadline, advanced_at + FINISH_STEP_NS);
	     now = monotonic_ns()) {
		signal_relay_await_child(FINISH_POLL_NS);
		sender_watch(sender, options);
		if (sender->shared->counts.sent != sent)
			advanced_at = monotonic_ns();
		sent = sender->shared->counts.sent;
	}
}

void sender_finish(struct sender *sender, const struct recorder_options *options)
{
	const struct sender_counts *counts = &sender->shared->counts;

	/* A recorder that was left behind still holds the socket, so closing it would not do. */
	shutdown(options->to.sender.socket, SHUT_WR);
	await_end(sender, options);
	if (sender->pid)
		kill(sender->pid, SIGKILL);

	uint64_t unread = sender->shared->given_files - sender->shared->taken_files;
	auto_free char *note = xasprintf(
		"--push: profiles sent %" PRIu64 ", dropped %" PRIu64 "; periods missed %" PRIu64,
		counts->sent, counts->dropped + counts->queued, counts->missed_files + unread);

	if (sender->shared->given_files)
		options->show_note(note);
}
