#include "track/ending.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"

#define ASKING_INTERVAL_NS (500 * NS_PER_MS)

void stop_signals_list(sigset_t *ret)
{
	struct sigaction hangup;

	sigemptyset(ret);
	sigaddset(ret, SIGINT);
	sigaddset(ret, SIGTERM);
	sigaddset(ret, SIGCHLD);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(ret, SIGHUP);
}

int stop_signals_catch(struct stop_signals *signals, struct error *err)
{
	sigset_t caught;

	stop_signals_list(&caught);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signals->fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals->fd < 0 ? err_set(err, errno, "cannot create a signalfd") : 0;
}

bool stop_signals_have_come(struct stop_signals *signals)
{
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo != SIGCHLD)
			signals->received = (int)info.ssi_signo;
	}
	return signals->received != 0;
}

static bool is_any_alive(const struct capture *capture, const pid_list *ids, bool are_threads)
{
	const struct tasks *tasks = &capture->timeline.tasks;

	vec_each(id, ids) {
		const struct thread *thread = map_get(&tasks->threads, *id);

		if (thread &&
		    (are_threads ? !thread->has_exited : thread->process->living_threads > 0))
			return true;
		if (!thread && !are_threads && map_get(&tasks->processes, *id))
			return true;
		/* Without /proc a task is unknown until its first event. */
		if (!thread && capture->sampler->home->proc < 0 &&
		    (kill((pid_t)*id, 0) == 0 || errno != ESRCH))
			return true;
	}
	return false;
}

static bool have_all_ended(const struct ns_home *home, const pid_list *ids, bool are_threads)
{
	vec_each(id, ids) {
		if (!proc_has_ended(home, *id, are_threads))
			return false;
	}
	return true;
}

bool listed_tasks_have_ended(struct capture *capture)
{
	const struct sampler_options *sampling = capture->sampler->options;

	if (!sampling->pids.len && !sampling->tids.len)
		return false;
	if (!is_any_alive(capture, &sampling->pids, false) &&
	    !is_any_alive(capture, &sampling->tids, true))
		return true;
	if (capture->drained_at < capture->targets_asked_at + ASKING_INTERVAL_NS)
		return false;
	/* A thread that was already exiting when we attached is listed in /proc, but sends no exit
	 * record. */
	capture->targets_asked_at = capture->drained_at;
	return have_all_ended(capture->sampler->home, &sampling->pids, false) &&
	       have_all_ended(capture->sampler->home, &sampling->tids, true);
}
