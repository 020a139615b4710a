#include "source/perf/event_fds.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"

/* Holders inherit it blocked, and no terminal sends it. */
#define FINISH_SIGNAL SIGCHLD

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

static uint64_t held_losses(const struct event_fds *fds)
{
	uint64_t lost = 0;

	vec_each(event, &fds->held) {
		if (!event->is_side_band)
			lost += event_read(event->fd).lost;
	}
	return lost;
}

static _Noreturn void holder_main(const struct event_fds *fds, pid_t parent)
{
	sigset_t finish;

	sigemptyset(&finish);
	sigaddset(&finish, FINISH_SIGNAL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (getppid() == parent && sigwaitinfo(&finish, NULL) < 0)
		continue;
	*fds->kept_losses += held_losses(fds);
	_exit(0);
}

int event_fds_hand_over(struct event_fds *fds)
{
	if (!fds->kept_losses) {
		void *shared = mmap(NULL, sizeof(*fds->kept_losses), PROT_READ | PROT_WRITE,
		                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

		if (shared == MAP_FAILED)
			return -1;
		fds->kept_losses = shared;
	}

	pid_t parent = getpid();
	pid_t holder = fork();

	if (holder < 0)
		return -1;
	if (holder == 0)
		holder_main(fds, parent);
	vec_push(&fds->holders, holder);
	close_held(fds);
	return 0;
}

void event_fds_close_ended(struct event_fds *fds)
{
	size_t kept = 0;

	vec_each(event, &fds->held) {
		struct pollfd polled = { .fd = event->fd };

		if (poll(&polled, 1, 0) <= 0 || !(polled.revents & POLLHUP)) {
			fds->held.items[kept++] = *event;
			continue;
		}
		fds->closed_losses += event->is_side_band ? 0 : event_read(event->fd).lost;
		close_fd(&event->fd);
	}
	fds->held.len = kept;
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

uint64_t event_fds_finish(struct event_fds *fds)
{
	vec_each(holder, &fds->holders) {
		kill(*holder, FINISH_SIGNAL);
		kill(*holder, SIGCONT);
	}
	vec_each(holder, &fds->holders)
		waitpid(*holder, NULL, 0);
	fds->holders.len = 0;
	return held_losses(fds) + fds->closed_losses + (fds->kept_losses ? *fds->kept_losses : 0);
}

void event_fds_deinit(struct event_fds *fds)
{
	close_held(fds);
	event_fds_finish(fds);
	if (fds->kept_losses)
		munmap((void *)fds->kept_losses, sizeof(*fds->kept_losses));
	fds->kept_losses = NULL;
	vec_free(&fds->held);
	vec_free(&fds->holders);
}
