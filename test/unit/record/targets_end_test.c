/* The end of a target whose exit record never comes. */
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "check.h"
#include "record/sampling.h"

static bool has_ended_by_now(uint32_t id, bool is_thread)
{
	pid_list ids = { &id, 1, 1 };
	struct sampler_options options = { 0 };
	struct ns_home home;
	struct sampling sampling = { .sampler = { .options = &options, .home = &home },
		                     .pipeline.round_at = NS_PER_S };

	*(is_thread ? &options.tids : &options.pids) = ids;
	ns_home_init(&home);
	tasks_thread(&sampling.pipeline.timeline.tasks, id, id);

	bool has_ended = sampling_targets_have_ended(&sampling);

	tasks_deinit(&sampling.pipeline.timeline.tasks);
	ns_home_deinit(&home);
	return has_ended;
}

static void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

/* Its first thread exits, and another one lives on. */
static pid_t start_headless_process(void)
{
	pid_t pid = fork();
	pthread_t thread;

	if (pid == 0) {
		alarm(60);
		pthread_create(&thread, NULL, sleep_for_ever, NULL);
		syscall(SYS_exit, 0);
	}
	return pid;
}

TEST(target_ends_without_an_exit_record)
{
	pid_t pid = start_headless_process();
	uint64_t deadline = monotonic_ns() + 30 * NS_PER_S;
	siginfo_t info;

	while (!has_ended_by_now((uint32_t)pid, true) && monotonic_ns() < deadline)
		usleep(1000);
	CHECK(has_ended_by_now((uint32_t)pid, true));
	CHECK(!has_ended_by_now((uint32_t)pid, false));
	kill(pid, SIGKILL);
	waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT);
	CHECK(has_ended_by_now((uint32_t)pid, false));
	waitpid(pid, NULL, 0);
	CHECK(has_ended_by_now((uint32_t)pid, false));
	CHECK(!has_ended_by_now((uint32_t)getpid(), true));
}
