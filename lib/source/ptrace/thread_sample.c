#include "source/ptrace/thread_sample.h"

#include <sched.h>
#include <unistd.h>

#include "base/fields.h"
#include "source/perf/refusal.h"
#include "source/snapshot/thread_stop.h"
#include "unwind/arch.h"

/* A new process has mostly come to its last exec by then, also through `env` and the like. */
#define EXEC_EXPECTED_NS (4 * NS_PER_MS)
/* Each refusal may put a line into the kernel's log. */
#define REFUSAL_LASTS_NS NS_PER_S
/* Another profiler holds a thread only for a moment. */
#define MAX_REFUSALS 3
/* A sample stands for at most this much of the time before it, beyond its thread's rest. */
#define MAX_WEIGHT_NS (100 * NS_PER_MS)
#define MAX_WEIGHT_PERIODS 10
/* The slowest that the kernel makes random bytes. */
#define NS_PER_REPEATED_BYTE 100

struct attempt {
	struct machine *machine;
	struct look *look;
	struct watched_thread *thread;
	enum position position;
	uint64_t began_at;
	uint64_t stopped_at;
	struct cursor status; /* from before the stop */
	struct cursor stat;   /* from after it */
	struct thread_text *status_storage;
	struct thread_text *storage; /* for any other file */
};

static struct cursor read_file(const struct attempt *attempt, enum thread_file file)
{
	return thread_files_read(&attempt->thread->files, &attempt->machine->host.home, file,
	                         file == THREAD_STATUS ? attempt->status_storage
	                                               : attempt->storage);
}

bool thread_read_counters(struct machine *machine, const struct look *look,
                          struct watched_thread *thread, struct schedstat *ret)
{
	bool has_schedstat = look->tick.has_schedstat;
	struct thread_text storage;
	struct cursor text =
		thread_files_read(&thread->files, &machine->host.home,
	                          has_schedstat ? THREAD_SCHEDSTAT : THREAD_STAT, &storage);

	*ret = thread->activity.seen;
	if (!text.left)
		return is_shortage(errno);
	if (has_schedstat)
		*ret = schedstat_parse(text);
	else
		ret->cpu_ns = proc_stat_cpu_ns(text, STAT_USER_TICKS);
	return true;
}

/* Takes the text of a thread's `sched`, which has it in milliseconds with six decimals. */
static uint64_t last_ran_at(struct cursor sched)
{
	struct cursor line = field_find(sched, "se.exec_start");

	cur_until(&line, ':');
	cur_skip_blanks(&line);

	uint64_t whole = cur_number(&line, 10);

	cur_accept(&line, ".");
	return whole * NS_PER_MS + cur_number(&line, 10);
}

/* For a thread that waits for our own CPU. That has a clock of its own, whose present time shows in
 * our own file, once we have asked for our CPU time. Not every kernel has these files. */
static enum position judge_preemption(const struct attempt *attempt)
{
	const struct tick *tick = &attempt->look->tick;
	uint64_t theirs = last_ran_at(read_file(attempt, THREAD_SCHED));
	struct thread_files own = thread_files_of((uint32_t)getpid(), (uint32_t)gettid());

	clock_ns(CLOCK_THREAD_CPUTIME_ID);

	uint64_t now = machine_now(attempt->machine);
	uint64_t ours = last_ran_at(thread_files_read(&own, &attempt->machine->host.home,
	                                              THREAD_SCHED, attempt->storage));

	thread_files_close(&own, THREAD_SCHED);
	if (!ours)
		return POSITION_PREEMPTED;
	return activity_judge_preemption(&attempt->thread->activity,
	                                 now - min_u64(now, ours - theirs), tick->due_at,
	                                 tick->period_ns);
}

/* A setuid program that starts while it is traced runs without its privileges. */
static bool may_lose_privileges(const struct attempt *attempt)
{
	return !attempt->look->tick.keeps_setuid &&
	       attempt->thread->tid == attempt->look->watch.pid &&
	       attempt->thread->activity.seen.cpu_ns < EXEC_EXPECTED_NS &&
	       !field_number(attempt->status, "NoNewPrivs:");
}

/* Each reading takes a while, in which we may lose the CPU and the thread may run on. */
static bool is_just_preempted(struct attempt *attempt)
{
	struct schedstat now;

	if ((int)proc_stat_number(read_file(attempt, THREAD_STAT), STAT_PROCESSOR) !=
	    sched_getcpu())
		return false;
	attempt->position = judge_preemption(attempt);
	return attempt->position != POSITION_AWAY &&
	       thread_read_counters(attempt->machine, attempt->look, attempt->thread, &now) &&
	       now.arrivals == attempt->thread->activity.seen.arrivals;
}

/* A thread of the kernel's, or one that is ending, has no memory. */
static bool is_worth_a_stop(struct attempt *attempt)
{
	const struct watched_thread *thread = attempt->thread;

	if (attempt->position == POSITION_AWAY || !field_number(attempt->status, "VmSize:") ||
	    thread->activity.seen.cpu_ns < thread->spared_until_ns || may_lose_privileges(attempt))
		return false;
	return attempt->position == POSITION_ON_CPU || is_just_preempted(attempt);
}

/* The kernel also refuses a thread that has just ended. */
static void take_refusal(struct attempt *attempt, bool is_32_bit)
{
	struct watch *watch = &attempt->look->watch;
	struct cursor status = read_file(attempt, THREAD_STATUS);

	if (!field_number(status, "VmSize:") || (!is_32_bit && ++watch->refusals < MAX_REFUSALS))
		return;
	watch->refused_until = is_32_bit ? UINT64_MAX : attempt->began_at + REFUSAL_LASTS_NS;
	watch->refusal = trace_refusal_of(&attempt->machine->host.home, watch->pid,
	                                  (uint32_t)field_number(status, "TracerPid:"));
	watch->refusal.is_32_bit = is_32_bit;
}

static bool is_fair(struct attempt *attempt, const struct thread_stop *stop)
{
	struct activity *activity = &attempt->thread->activity;
	struct stop_facts facts = { .is_in_call = stop->is_in_call };

	if (!thread_read_counters(attempt->machine, attempt->look, attempt->thread,
	                          &facts.counters))
		return false;
	if (activity_has_moved(activity, attempt->position, facts.counters)) {
		attempt->status = read_file(attempt, THREAD_STATUS);
		facts.has_slept =
			switches_parse(attempt->status).sleeps > activity->switches.sleeps + 1;
	}
	return activity_stop(activity, attempt->position, facts);
}

/* The next stop must not come before that read is done, or it would never be. */
static void repeat_cut_read(const struct attempt *attempt, const struct thread_stop *stop)
{
	struct watched_thread *thread = attempt->thread;
	auto_close int dir =
		stop->cut_read.len ? ns_open_process(&attempt->machine->host.home, stop->tid) : -1;

	if (thread_repeat_read(stop, dir))
		thread->spared_until_ns =
			thread->activity.seen.cpu_ns + stop->cut_read.len * NS_PER_REPEATED_BYTE;
}

static uint32_t inner_id(const struct attempt *attempt, const char *key, uint32_t own)
{
	uint32_t id = proc_innermost_id(field_find(attempt->status, key));

	return id ? id : own;
}

static struct copy_request make_request(const struct attempt *attempt)
{
	struct look *look = attempt->look;
	struct watch *watch = &look->watch;
	struct copy_request request = { attempt->thread->tid, look->tick.stack_bytes,
		                        look->tick.wants_callers, .start = look->start };

	if (!look->interpreter.kind)
		return request;
	if (watch->plan_instance != look->start.instance) {
		chain_plan_deinit(&watch->plan);
		look->interpreter.kind->plan(&look->interpreter, &watch->plan);
		watch->plan_instance = look->start.instance;
	}
	request.plan = &watch->plan;
	request.start.pid = inner_id(attempt, "NStgid:", watch->pid);
	request.start.tid = inner_id(attempt, "NSpid:", request.tid);
	return request;
}

static struct event *add_comm(const struct attempt *attempt, uint32_t tid, const char *name)
{
	struct owned_event *owned =
		look_add_event(attempt->look, EVENT_COMM, tid, attempt->stopped_at);

	owned->event.comm.name = owned->text = xstrdup(name);
	return &owned->event;
}

/* The pipeline hears of a thread only when it has a sample. */
static void tell_thread(const struct attempt *attempt, const char *name)
{
	struct watched_thread *thread = attempt->thread;
	struct look *look = attempt->look;

	if (!thread->comm[0]) {
		struct event *fork =
			&look_add_event(look, EVENT_FORK, thread->tid, attempt->stopped_at)->event;

		fork->parent.pid = fork->parent.tid = look->watch.pid;
	}
	if (name[0] && strcmp(name, thread->comm) != 0) {
		add_comm(attempt, thread->tid, name);
		memcpy(thread->comm, name, COMM_SIZE);
	}
}

static void tell_exec(const struct attempt *attempt, const char *name)
{
	struct watch *watch = &attempt->look->watch;

	add_comm(attempt, watch->pid, name)->comm.is_exec = true;
	vec_each(thread, &watch->threads)
		thread->comm[0] = '\0';
}

/* Adds the events that the sample needs before it. Returns whether code has gone since the last
 * time. */
static bool tell_changes(struct attempt *attempt)
{
	struct look *look = attempt->look;
	struct cursor stat = attempt->stat = read_file(attempt, THREAD_STAT);
	uint64_t faults = proc_stat_number(stat, STAT_MINOR_FAULTS);
	struct code_signs signs = { attempt->status,
		                    look->watch.scratch.registers.values[UNWIND_NATIVE->pc],
		                    faults != attempt->thread->faults };
	auto_vec mmap_list added = { 0 };
	enum code_change change =
		code_watch_update(&look->watch.code, attempt->machine, signs, &added);
	char name[COMM_SIZE];

	attempt->thread->faults = faults;
	cur_copy_text(proc_stat_field(stat, STAT_NAME), name, sizeof(name));
	if (change == CODE_OF_NEW_PROGRAM)
		tell_exec(attempt, name);
	tell_thread(attempt, name);
	vec_each(mapping, &added) {
		struct owned_event *owned =
			look_add_event(look, EVENT_MMAP, attempt->thread->tid, attempt->stopped_at);

		owned->event.mmap = **mapping;
		owned->event.mmap.path = owned->text = xstrdup((*mapping)->path);
	}
	return change != CODE_KEPT;
}

/* Maps that are read after a stop hold for it only if they have lost nothing. Reading them takes
 * longer than all the rest, so the thread waits for that only while they keep changing. */
static bool stop_and_copy(struct attempt *attempt)
{
	struct copy_request request = make_request(attempt);
	bool is_settled = attempt->look->watch.code.is_settled;
	struct thread_copy *copy = &attempt->look->watch.scratch;
	struct thread_stop stop;

	if (thread_stop((struct stop_request){ attempt->look->watch.pid, request.tid,
	                                       attempt->look->tick.command_pid,
	                                       attempt->position == POSITION_ON_CPU },
	                &stop) < 0) {
		if (errno != ESRCH)
			take_refusal(attempt, false);
		return false;
	}
	attempt->look->watch.refusals = 0;
	attempt->stopped_at = machine_now(attempt->machine);
	copy->registers = stop.registers;

	bool is_taken = stop.tid == request.tid && stop.registers.known && is_fair(attempt, &stop);

	repeat_cut_read(attempt, &stop);
	if (is_taken)
		thread_copy_fill(attempt->machine, &request, copy);
	if (is_taken && !is_settled)
		tell_changes(attempt);
	thread_resume(&stop);
	if (stop.is_32_bit)
		take_refusal(attempt, true);
	return is_taken && !(is_settled && tell_changes(attempt));
}

static void add_sample(struct attempt *attempt)
{
	struct look *look = attempt->look;
	uint64_t period_ns = look->tick.period_ns;
	struct owned_event *owned =
		look_add_event(look, EVENT_SAMPLE, attempt->thread->tid, attempt->stopped_at);

	owned->event.cpu = (uint32_t)proc_stat_number(attempt->stat, STAT_PROCESSOR);
	owned->event.sample.period = activity_take_cpu_time(
		&attempt->thread->activity, max_u64(MAX_WEIGHT_NS, MAX_WEIGHT_PERIODS * period_ns) +
						    look->tick.stride * period_ns);
	owned->is_first_sample = !attempt->thread->has_sample;
	attempt->thread->has_sample = true;
	owned->copy = thread_copy_clone(&look->watch.scratch);
}

void thread_sample(struct machine *machine, struct look *look, struct watched_thread *thread)
{
	struct thread_text storage[2];
	struct attempt attempt = { machine,
		                   look,
		                   thread,
		                   .began_at = machine_now(machine),
		                   .status_storage = &storage[0],
		                   .storage = &storage[1] };
	struct schedstat now;

	attempt.status = read_file(&attempt, THREAD_STATUS);
	if (attempt.status.left && thread_read_counters(machine, look, thread, &now))
		attempt.position = activity_look(&thread->activity, attempt.status, now);
	if (attempt.began_at >= look->watch.refused_until && is_worth_a_stop(&attempt) &&
	    stop_and_copy(&attempt))
		add_sample(&attempt);
	if (attempt.began_at < look->watch.refused_until)
		look->refused_ns += activity_take_cpu_time(&thread->activity, UINT64_MAX);
}
