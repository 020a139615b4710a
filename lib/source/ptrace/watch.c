/* A look at a thread that has not run costs one read. That is still too much for thousands of them
 * at each tick, so those that have rested for a while take turns. Their CPU time is not lost by
 * that, since their next sample stands for it. */
#include "source/ptrace/watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/ptrace/thread_sample.h"

#define BUSY_FOR_NS (2 * NS_PER_S)
/* And a millisecond more for each thread, since the kernel adds them all up. */
#define FAMILY_TIME_LAG_NS (100 * NS_PER_MS)
/* A directory's link count includes "." and its own name. */
#define OWN_LINKS 2
/* The tick has counted the descriptors without so many new threads. */
#define FEW_THREADS 16
/* The counter of a thread that runs is behind by a tick of the scheduler. */
#define COUNTER_LAG_NS (20 * NS_PER_MS)

void watch_add_thread(struct watch *watch, uint32_t tid)
{
	size_t at = vec_count_up_to(&watch->threads, tid, tid);

	if (at && watch->threads.items[at - 1].tid == tid)
		return;
	vec_splice(&watch->threads, at, 0, 1);
	watch->threads.items[at] = (struct watched_thread){ tid, thread_files_of(watch->pid, tid),
		                                            .rests_from = UINT64_MAX };
	watch->busy_threads++;
}

/* The index of the first thread whose turn it is, if there are so many. */
static uint64_t first_turn(const struct watch *watch, const struct tick *tick)
{
	return (watch->pid + tick->number) % tick->stride;
}

bool watch_is_due(const struct watch *watch, const struct tick *tick)
{
	return watch->busy_threads || !watch->threads.len ||
	       first_turn(watch, tick) < watch->threads.len;
}

void watch_deinit(struct watch *watch)
{
	vec_each(thread, &watch->threads)
		thread_files_close(&thread->files, THREAD_SCHEDSTAT);
	thread_copy_deinit(&watch->scratch);
	vec_free(&watch->threads);
	code_watch_deinit(&watch->code);
	chain_plan_deinit(&watch->plan);
}

/* Linux counts a process's threads in the links of their directory. */
static void find_threads(const struct ns_home *home, struct look *look)
{
	struct watch *watch = &look->watch;
	auto_vec pid_list tids = { 0 };
	struct stat st;
	char path[24];

	snprintf(path, sizeof(path), "%u/task", watch->pid);
	if (watch->has_chosen_threads || fstatat(home->proc, path, &st, 0) < 0 ||
	    (watch->threads.len && st.st_nlink == watch->threads.len + OWN_LINKS))
		return;
	proc_list_threads(home, watch->pid, &tids);
	look->is_left_alone = tids.len == 1 && watch->threads.len > 1;
	if (tids.len > watch->threads.len + FEW_THREADS)
		look->tick.has_spare_fds = false;
	vec_each(tid, &tids)
		watch_add_thread(watch, *tid);
}

/* A thread that execs ends all others, takes over the id of the first, and keeps its own counters.
 */
static bool is_other_thread(const struct look *look, const struct watched_thread *thread,
                            uint64_t cpu_ns, uint64_t now)
{
	uint64_t former_ns = thread->activity.seen.cpu_ns;

	return cpu_ns < former_ns ||
	       (look->is_left_alone &&
	        cpu_ns - former_ns > now - thread->looked_at + COUNTER_LAG_NS);
}

/* Returns false if the thread has ended. */
static bool look_at(struct machine *machine, struct look *look, struct watched_thread *thread)
{
	const struct tick *tick = &look->tick;
	struct activity *activity = &thread->activity;
	struct schedstat former = activity->seen;
	struct schedstat now;

	if (!thread_read_counters(machine, look, thread, &now))
		return false;

	bool is_other = is_other_thread(look, thread, now.cpu_ns, machine_now(machine));

	thread->looked_at = machine_now(machine);
	if (look->is_baseline || is_other) {
		*activity = (struct activity){ now, .weighed_ns = now.cpu_ns };
		thread->rests_from = tick->number + 2;
		return true;
	}
	if (now.cpu_ns != former.cpu_ns || now.arrivals != former.arrivals ||
	    thread->rests_from == UINT64_MAX)
		thread->rests_from = tick->number + BUSY_FOR_NS / tick->period_ns + 1;
	else if (tick->has_schedstat)
		return true;
	if (look->may_stop) {
		thread_sample(machine, look, thread);
	} else {
		activity->seen = now;
		activity_take_cpu_time(activity, 0);
	}
	look->used_ns += activity->seen.cpu_ns - min_u64(former.cpu_ns, activity->seen.cpu_ns);
	return true;
}

static void read_family_time(struct machine *machine, struct look *look)
{
	struct watch *watch = &look->watch;
	auto_free char *path = xasprintf("%u/stat", watch->pid);
	auto_buffer struct buffer text = { 0 };

	if (!watch->has_chosen_threads &&
	    read_file_at(machine->host.home.proc, path, 4 * KIB, &text) == 0)
		look->gain = family_time_update(&watch->family, buffer_cursor(&text),
		                                machine_now(machine));
}

/* Returns false if the thread has ended. */
static bool give_turn(struct machine *machine, struct look *look, struct watched_thread *thread)
{
	bool is_alive = look_at(machine, look, thread);
	bool is_busy = is_alive && look->tick.number + 1 < thread->rests_from;

	if (!is_alive || !look->tick.has_spare_fds)
		thread_files_close(&thread->files, THREAD_SCHEDSTAT);
	else if (!is_busy)
		thread_files_close(&thread->files, THREAD_STAT);
	if (!is_alive)
		look_add_event(look, EVENT_EXIT, thread->tid, machine_now(machine));
	look->watch.busy_threads += is_busy;
	return is_alive;
}

void look_run(struct machine *machine, struct look *look)
{
	struct watch *watch = &look->watch;
	const struct tick *tick = &look->tick;
	size_t kept = 0;

	find_threads(&machine->host.home, look);
	watch->busy_threads = 0;
	for (size_t i = 0, turn = first_turn(watch, tick); i < watch->threads.len; i++) {
		struct watched_thread *thread = &watch->threads.items[i];
		bool is_due = i == turn || tick->number < thread->rests_from || look->is_baseline ||
		              look->is_left_alone;

		turn += i == turn ? tick->stride : 0;
		if ((!is_due || give_turn(machine, look, thread)) && kept++ != i)
			watch->threads.items[kept - 1] = *thread;
	}
	watch->threads.len = kept;
	look->has_ended = !kept && (watch->has_chosen_threads || pid_is_unused(watch->pid));
	if (!watch->busy_threads)
		thread_copy_deinit(&watch->scratch);
	if (look->is_baseline ||
	    (look->used_ns &&
	     tick->due_at > watch->family.read_at + FAMILY_TIME_LAG_NS + kept * NS_PER_MS))
		read_family_time(machine, look);
}

void look_deinit(struct look *look)
{
	watch_deinit(&look->watch);
	vec_each(owned, &look->events)
		owned_event_free(*owned);
	vec_free(&look->events);
}
