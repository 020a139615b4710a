#include "track/supervisor.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "source/launch.h"
#include "track/ending.h"
#include "track/needs.h"

#define EXIT_PATIENCE_NS (2 * NS_PER_S)
#define EXIT_POLL_US 200

/* Whoever reads from our pipes must see their end, even if this process never gets to its own. */
static void hand_over(const struct recorder_options *options)
{
	close_inherited_fds();
	if (!options->path)
		close(options->fd);
	kill(getppid(), SIGCHLD);
}

/* `mask` is the signal mask that the recorder, and so a COMMAND, starts with; or NULL for ours. */
static int fork_recorder(struct supervisor *supervisor, struct recorder_options *options,
                         const sigset_t *mask, struct error *err)
{
	void *shared = mmap(NULL, sizeof(struct recorder_outcome), PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t parent = getpid();

	*supervisor = (struct supervisor){ .outcome = shared == MAP_FAILED ? NULL : shared };

	pid_t pid = supervisor->outcome ? fork() : -1;

	if (pid < 0) {
		err_set(err, errno, "cannot start the recorder");
		return -1;
	}
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
		sigprocmask(SIG_SETMASK, mask, NULL);
		if (getppid() == parent)
			recorder_run(options, shared, hand_over);
		_exit(0);
	}
	/* An ignored SIGCHLD would throw its status away. */
	signal(SIGCHLD, SIG_DFL);
	supervisor->pid = pid;
	return 0;
}

int supervisor_start(struct supervisor *supervisor, struct recorder_options *options,
                     struct error *err)
{
	return fork_recorder(supervisor, options, NULL, err);
}

static bool has_ended(struct supervisor *supervisor)
{
	pid_t reaped =
		supervisor->pid ? waitpid(supervisor->pid, &supervisor->wait_status, WNOHANG) : 0;

	if (reaped > 0 || (reaped < 0 && errno == ECHILD))
		supervisor->pid = 0;
	return !supervisor->pid;
}

void supervisor_reap(struct supervisor *supervisor)
{
	uint64_t deadline = monotonic_ns() + EXIT_PATIENCE_NS;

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
	struct supervisor supervisor;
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
