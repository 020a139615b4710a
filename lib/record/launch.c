#include "record/launch.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "system/tracing.h"

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127
#define STOP_POLL_US 1000

static _Noreturn void child_main(int socket, char *const argv[], bool keep_stdout_clean)
{
	char go;

	/* Yama lets only ancestors attach, and the stepping helper is a sibling. */
	prctl(PR_SET_PTRACER, (unsigned long)getppid());
	if (write(socket, "", 1) != 1 || read(socket, &go, 1) != 1)
		_exit(1);
	prctl(PR_SET_PTRACER, 0UL);
	if (keep_stdout_clean)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);

	int errnum = errno;

	write_all(socket, &errnum, sizeof(errnum));
	_exit(errnum == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

int launch_prepare(struct launch *launch, char *const argv[], bool keep_stdout_clean,
                   struct error *err)
{
	int ends[2];
	char ready;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return err_set(err, errno, "cannot start %s", argv[0]);

	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0) {
		err_set(err, errno, "cannot start %s", argv[0]);
		return err_fix_shortage(err);
	}
	if (pid == 0) {
		close_fd(&ours);
		child_main(theirs, argv, keep_stdout_clean);
	}
	close_fd(&theirs);
	if (read(ours, &ready, 1) != 1)
		return err_set(err, 0, "cannot start %s: it was killed", argv[0]);
	/* An ignored SIGCHLD would throw its status away. */
	signal(SIGCHLD, SIG_DFL);
	*launch = (struct launch){ .pid = pid, .socket = take_fd(&ours), .name = argv[0] };
	return 0;
}

/* While another of our threads holds it with ptrace, any wait tells of that stop, and would take
 * the news from that thread. */
static bool reap(struct launch *launch, int options)
{
	siginfo_t info = { 0 };
	int status;

	if (waitid(P_PID, (id_t)launch->pid, &info, WEXITED | WNOWAIT | options) < 0 ||
	    !info.si_pid || trace_is_stop(&info) || waitpid(launch->pid, &status, 0) <= 0)
		return false;
	launch->pid = 0;
	launch->status =
		WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
	return true;
}

int launch_release(struct launch *launch, struct error *err)
{
	auto_close int socket = take_fd(&launch->socket);
	int errnum;

	/* A child that was killed meanwhile has a status of its own. */
	if (send(socket, "", 1, MSG_NOSIGNAL) < 0 && errno != EPIPE)
		return err_set(err, errno, "cannot start %s", launch->name);
	if (read(socket, &errnum, sizeof(errnum)) != sizeof(errnum))
		return 0;
	reap(launch, 0);
	err_set(err, errnum, "cannot run '%s'", launch->name);
	return err_fix(err, errnum == ENOENT ? "check its name and PATH, or see prof --help"
	                                     : "check that it is an executable program");
}

bool launch_has_ended(struct launch *launch)
{
	return !launch->pid || reap(launch, WNOHANG);
}

void launch_stop(struct launch *launch, int signal)
{
	uint64_t deadline = monotonic_ns() + COMMAND_STOP_TIMEOUT_NS;

	if (launch_has_ended(launch))
		return;
	kill(launch->pid, launch->socket >= 0 ? SIGKILL : signal);
	close_fd(&launch->socket);
	while (!launch_has_ended(launch) && monotonic_ns() < deadline)
		usleep(STOP_POLL_US);
}

char *launch_find_program(const char *name)
{
	const char *path = getenv("PATH");
	struct cursor directories = cur_of_text(path ? path : "/usr/local/bin:/bin:/usr/bin");

	while (!strchr(name, '/') && directories.left) {
		auto_free char *directory = cur_dup(cur_until(&directories, ':'));
		char *candidate = xasprintf("%s/%s", *directory ? directory : ".", name);

		if (access(candidate, X_OK) == 0)
			return candidate;
		free(candidate);
	}
	return xstrdup(name);
}
