#include "source/event_fds.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"

size_t descriptor_limit_raise(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

static void close_held(struct event_fds *fds)
{
	vec_each(event, &fds->held)
		close_fd(&event->fd);
	fds->held.len = 0;
}

static _Noreturn void keeper_main(pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (getppid() == parent)
		pause();
	_exit(0);
}

int event_fds_hand_over(struct event_fds *fds)
{
	pid_t parent = getpid();
	pid_t keeper = fork();

	if (keeper < 0)
		return -1;
	if (keeper == 0)
		keeper_main(parent);
	vec_push(&fds->keepers, keeper);
	close_held(fds);
	return 0;
}

void event_fds_control(const struct event_fds *fds, int request)
{
	vec_each(event, &fds->held) {
		if (!event->is_side_band)
			ioctl(event->fd, request, 0);
	}
}

struct event_reading event_read(int fd)
{
	struct event_reading reading = { 0 };

	return read(fd, &reading, sizeof(reading)) < 0 ? (struct event_reading){ 0 } : reading;
}

uint64_t event_fds_lost_samples(const struct event_fds *fds)
{
	uint64_t lost = 0;

	vec_each(event, &fds->held) {
		if (!event->is_side_band)
			lost += event_read(event->fd).lost;
	}
	return lost;
}

void event_fds_deinit(struct event_fds *fds)
{
	close_held(fds);
	vec_each(keeper, &fds->keepers) {
		kill(*keeper, SIGKILL);
		waitpid(*keeper, NULL, 0);
	}
	vec_free(&fds->held);
	vec_free(&fds->keepers);
}
