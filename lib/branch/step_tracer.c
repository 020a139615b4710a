/* A thread's next instruction is read before it is stepped. Where the thread then stands tells
 * whether that was a taken branch. What the kernel does to the pc, for a signal, a return from one
 * or an exec, is no branch.
 *
 * A step ends in a SIGTRAP that is queued like any signal. A ptrace event can be reported ahead of
 * it, so events leave the instruction as it is, and no thread is let go with that signal queued. */
#include "branch/step_tracer.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "system/procfs.h"

#define TRACE_OPTIONS                                                                              \
	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |     \
	 PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

enum stop_cause {
	STOP_EVENT,
	STOP_SIGNAL, /* one that is the target's */
	STOP_STEP,
	STOP_STEP_FROM_KERNEL, /* also for a system call that began before the stepping did */
	STOP_BREAKPOINT,
	STOP_HANDLER, /* a step that delivered a signal ends at the handler's first instruction */
};

struct tracee {
	uint32_t pid;
	uint32_t tid;
	bool has_breakpoints;
	unsigned system_call_stops; /* still to come, for a system call that is not stepped */
	struct step_instruction instruction; /* being stepped; its pc is 0 before the first */
	struct step_message batch;
};

static void send_message(const struct tracer *tracer, const struct step_message *message,
                         size_t payload_len)
{
	size_t len = offsetof(struct step_message, records) + payload_len;

	while (send(tracer->socket, message, len, MSG_NOSIGNAL) < 0 &&
	       (errno == EINTR || errno == ENOBUFS))
		continue;
}

static void send_batch(const struct tracer *tracer, struct tracee *thread)
{
	struct step_message *batch = &thread->batch;

	if (batch->record_count)
		send_message(tracer, batch, batch->record_count * sizeof(*batch->records));
	batch->record_count = 0;
}

void tracer_flush(struct tracer *tracer, enum step_message_kind kind)
{
	struct step_message message = { .kind = kind, .time = monotonic_ns() };

	map_each(slot, &tracer->threads)
		send_batch(tracer, slot->value);
	send_message(tracer, &message, 0);
}

static void add_branch(const struct tracer *tracer, struct tracee *thread, uint64_t from_pc,
                       uint64_t to_pc)
{
	struct step_message *batch = &thread->batch;
	uint64_t *record = batch->records[batch->record_count++];

	record[0] = from_pc;
	record[1] = to_pc;
	batch->time = monotonic_ns();
	if (batch->record_count == STEP_BATCH_RECORDS)
		send_batch(tracer, thread);
}

static struct tracee *thread_of(struct tracer *tracer, uint32_t tid)
{
	struct tracee *thread = map_get(&tracer->threads, tid);

	if (thread)
		return thread;
	thread = xcalloc(1, sizeof(*thread));
	thread->pid = proc_process_of(&tracer->home, tid);
	thread->tid = tid;
	thread->batch.kind = STEP_BATCH;
	thread->batch.pid = thread->pid;
	thread->batch.tid = tid;
	map_put(&tracer->threads, tid, thread);
	return thread;
}

static void forget(struct tracer *tracer, uint32_t tid)
{
	auto_free struct tracee *thread = map_remove(&tracer->threads, tid);

	if (thread)
		send_batch(tracer, thread);
}

/* An interrupt of a thread that is stopped already would only stop it once more. */
static void interrupt_others(const struct tracer *tracer, uint32_t tid)
{
	map_each(slot, &tracer->threads) {
		if (slot->key != tid)
			trace_request(PTRACE_INTERRUPT, (uint32_t)slot->key, 0, 0);
	}
}

void tracer_leave(struct tracer *tracer)
{
	if (!tracer->is_leaving)
		interrupt_others(tracer, 0);
	tracer->is_leaving = true;
}

static void give_up(struct tracer *tracer, int errnum, const char *action, const char *fix)
{
	struct step_message message = { .kind = STEP_FAILURE };

	err_set(&message.failure, errnum, "cannot %s process %u", action, tracer->target.pid);
	err_fix(&message.failure, "%s", fix);
	send_message(tracer, &message, sizeof(message.failure));
	tracer_leave(tracer);
}

static void give_up_reading(struct tracer *tracer, int errnum)
{
	if (errnum != ESRCH)
		give_up(tracer, errnum, "look into",
		        "if it is not dumpable, run as root or with CAP_SYS_PTRACE");
}

static int seize_thread(struct tracer *tracer, uint32_t tid)
{
	if (trace_request(PTRACE_SEIZE, tid, 0, TRACE_OPTIONS) < 0)
		return -1;
	thread_of(tracer, tid);
	trace_request(PTRACE_INTERRUPT, tid, 0, 0);
	return 0;
}

/* Threads that are born of seized ones are ours already, and the leader may have exited. */
bool tracer_seize(struct tracer *tracer)
{
	int errnum = seize_thread(tracer, tracer->target.pid) < 0 ? errno : 0;
	size_t held;

	do {
		pid_list tids = { 0 };

		held = tracer->threads.len;
		proc_list_threads(&tracer->home, tracer->target.pid, &tids);
		vec_each(tid, &tids)
			seize_thread(tracer, *tid);
		vec_free(&tids);
	} while (tracer->threads.len > held);
	if (!held)
		give_up(tracer, errnum, "step",
		        "end any debugger that holds it, and run as root or with CAP_SYS_PTRACE");
	return held;
}

static enum stop_cause cause_of_trap(const siginfo_t *info)
{
	if (info->si_code == TRAP_TRACE)
		return STOP_STEP;
	if (step_ends_system_call(info))
		return STOP_STEP_FROM_KERNEL;
	if (info->si_code == TRAP_HWBKPT)
		return STOP_BREAKPOINT;
	return info->si_code == SIGTRAP ? STOP_HANDLER : STOP_SIGNAL;
}

static enum stop_cause cause_of(const struct tracee *thread, int status)
{
	siginfo_t info = { 0 };

	if (status >> 16 || WSTOPSIG(status) == SYSTEM_CALL_STOP)
		return STOP_EVENT;
	if (WSTOPSIG(status) != SIGTRAP)
		return STOP_SIGNAL;
	trace_request(PTRACE_GETSIGINFO, thread->tid, 0, (uintptr_t)&info);
	return cause_of_trap(&info);
}

static bool has_queued_trap(const struct tracee *thread)
{
	struct {
		uint64_t index;
		uint32_t flags;
		int32_t count;
	} wanted = { .count = 1 };
	siginfo_t info = { 0 };

	while (trace_request(PTRACE_PEEKSIGINFO, thread->tid, (uintptr_t)&wanted,
	                     (uintptr_t)&info) > 0) {
		if (info.si_signo == SIGTRAP && cause_of_trap(&info) != STOP_SIGNAL)
			return true;
		wanted.index++;
	}
	return false;
}

static void set_breakpoints(struct tracer *tracer, struct tracee *thread, const uint64_t *pcs,
                            size_t count)
{
	if (!count && !thread->has_breakpoints)
		return;
	thread->has_breakpoints = count > 0;
	if (step_set_breakpoints(thread->tid, pcs, count) < 0 && errno != ESRCH)
		give_up(tracer, errno, "set a hardware breakpoint in",
		        "use a machine that has free debug registers");
}

static void release(struct tracer *tracer, struct tracee *thread, int signal)
{
	set_breakpoints(tracer, thread, NULL, 0);
	step_clean_registers(thread->tid);
	if (has_queued_trap(thread)) {
		trace_request(PTRACE_CONT, thread->tid, 0, signal);
		return;
	}
	trace_request(PTRACE_DETACH, thread->tid, 0, signal);
	forget(tracer, thread->tid);
}

static bool is_stepped(const struct tracer *tracer, const struct tracee *thread)
{
	return tracer->target.from ? thread->tid == tracer->call.tid : !tracer->target.from_exec;
}

static bool is_unwanted(const struct tracer *tracer, const struct tracee *thread)
{
	return tracer->is_leaving || (tracer->call.tid && thread->tid != tracer->call.tid);
}

static void note_arrival(struct tracer *tracer, struct tracee *thread, uint64_t pc)
{
	const struct step_instruction *done = &thread->instruction;

	/* It ran, and may have been a branch. The vsyscall page is the kernel's. */
	if (done->flow == FLOW_UNREADABLE && done->pc < FIRST_KERNEL_PC)
		give_up_reading(tracer, 0);
	if (done->flow == FLOW_ALWAYS_TAKEN ||
	    (done->flow == FLOW_CONDITIONAL && pc != done->next_pc))
		add_branch(tracer, thread, done->pc, pc);
	for (size_t exit = 0; exit < done->exit_count; exit++) {
		const struct step_way *way = &done->ways[exit];

		for (size_t i = 0; pc == done->exit_pcs[exit] && i < way->count; i++)
			add_branch(tracer, thread, way->taken[i].from_pc, way->taken[i].to_pc);
	}
}

/* If a step ends while SIGTRAP is blocked, the kernel unblocks it and also drops the program's
 * handler. So it is unblocked first, and system calls that set the mask are run and not stepped. */
static void unblock_trap(uint32_t tid)
{
	uint64_t trap = 1 << (SIGTRAP - 1);
	uint64_t mask = 0;

	trace_request(PTRACE_GETSIGMASK, tid, sizeof(mask), (uintptr_t)&mask);
	if (!(mask & trap))
		return;
	mask &= ~trap;
	trace_request(PTRACE_SETSIGMASK, tid, sizeof(mask), (uintptr_t)&mask);
}

static void prepare_system_call(const struct tracer *tracer, struct tracee *thread,
                                enum stop_cause cause, uint64_t number)
{
	/* It may change the mappings, under every thread. */
	map_each(slot, &tracer->threads)
		send_batch(tracer, slot->value);
	if (cause != STOP_SIGNAL && (number == SYS_rt_sigprocmask || number == SYS_rt_sigreturn))
		thread->system_call_stops = 2;
}

/* Inodes repeat among file systems, and paths among containers, so the code must agree too. Its
 * first byte or word may be under someone's uprobe. Code that cannot be read is given the benefit
 * of the doubt, so that the trace is not silently empty. */
static bool has_code_of(const struct probe_site *site, uint32_t tid, uint64_t pc)
{
	size_t skipped = sizeof(uint32_t);
	uint64_t word;

	return !trace_read_word(tid, pc + skipped, &word) ||
	       memcmp(&word, site->code + skipped, sizeof(word)) == 0;
}

/* The function's entries in the thread's process: none if its file is not mapped yet, and -1
 * if its mappings cannot be read. */
static int step_call_find_entries(const struct ns_home *home, const struct probe *function,
                                  uint32_t pid, uint32_t tid, uint64_t ret_pcs[MAX_BREAKPOINTS])
{
	struct proc_snapshot snapshot = { 0 };
	struct stat file;
	bool has_inode = stat(function->path, &file) == 0;
	int count = 0;

	proc_snapshot_read(home, pid, &snapshot);
	if (!snapshot.maps.len)
		count = -1;
	vec_each(mapping, &snapshot.maps) {
		if (strcmp(mapping->path, function->path) != 0 &&
		    !(has_inode && mapping->inode == file.st_ino))
			continue;
		vec_each(site, &function->sites) {
			uint64_t distance = site->off - mapping->file_off;
			uint64_t pc = mapping->start_pc + distance;

			if (distance < mapping->len && count < MAX_BREAKPOINTS &&
			    has_code_of(site, tid, pc))
				ret_pcs[count++] = pc;
		}
	}
	proc_snapshot_deinit(&snapshot);
	return count;
}

/* To be asked after each step. True once it has returned, or was left by longjmp or a throw. */
static bool step_call_is_over(struct step_call *call, const struct step_registers *registers,
                              bool enters_handler)
{
	bool is_above = registers->sp > call->entry_sp;

	call->is_on_signal_stack = is_above && (enters_handler || call->is_on_signal_stack);
	if (is_above)
		return !call->is_on_signal_stack;
	return registers->sp == call->entry_sp && registers->pc == call->link_pc;
}

static void advance(struct tracer *tracer, struct tracee *thread, enum stop_cause cause,
                    const struct step_registers *registers)
{
	struct step_instruction *next = &thread->instruction;

	thread->system_call_stops = 0;
	if (cause == STOP_EVENT || cause == STOP_HANDLER)
		unblock_trap(thread->tid);
	/* A signal can be reported ahead of a breakpoint, with the thread at an exit already. */
	if (cause == STOP_STEP || next->flow == FLOW_EXCLUSIVE)
		note_arrival(tracer, thread, registers->pc);
	if (tracer->call.tid && step_call_is_over(&tracer->call, registers, cause == STOP_HANDLER))
		tracer_leave(tracer);
	*next = step_read_instruction(thread->tid, registers->pc);
	/* A handler must be stepped. The store then fails, and the program tries again. */
	if (cause == STOP_SIGNAL && next->flow == FLOW_EXCLUSIVE)
		*next = (struct step_instruction){ .pc = next->pc };
	set_breakpoints(tracer, thread, next->exit_pcs, next->exit_count);
	if (next->flow == FLOW_SYSTEM_CALL)
		prepare_system_call(tracer, thread, cause, registers->next_system_call);
}

/* Until the function's file is mapped, threads stop at each system call. */
static void await_call(struct tracer *tracer, struct tracee *thread, int status,
                       const struct step_registers *registers)
{
	bool is_system_call = WSTOPSIG(status) == SYSTEM_CALL_STOP;
	uint64_t pcs[MAX_BREAKPOINTS];

	if (thread->has_breakpoints || (is_system_call && registers->system_call != SYS_mmap))
		return;

	int count = step_call_find_entries(&tracer->home, tracer->target.from, thread->pid,
	                                   thread->tid, pcs);
	struct step_registers unused;

	/* A thread that was killed meanwhile has neither mappings nor registers. */
	if (count < 0 && step_read_registers(thread->tid, &unused) == 0)
		give_up_reading(tracer, 0);
	if (count <= 0)
		return;
	set_breakpoints(tracer, thread, pcs, (size_t)count);
	if (is_system_call)
		interrupt_others(tracer, thread->tid);
}

static void observe(struct tracer *tracer, struct tracee *thread, int status, enum stop_cause cause)
{
	struct step_registers registers;

	if (step_read_registers(thread->tid, &registers) < 0) {
		if (errno == ENOEXEC)
			give_up(tracer, 0, "step the 32-bit code of", "build it for 64 bits");
		else
			give_up_reading(tracer, errno);
		return;
	}
	if (tracer->target.from && !tracer->call.tid && cause == STOP_BREAKPOINT) {
		tracer->call = (struct step_call){ .tid = thread->tid,
			                           .entry_sp = registers.sp,
			                           .link_pc = registers.link_pc };
		interrupt_others(tracer, thread->tid);
	}

	bool leaves_system_call = WSTOPSIG(status) == SYSTEM_CALL_STOP &&
	                          thread->system_call_stops && --thread->system_call_stops == 0;

	if (!is_stepped(tracer, thread))
		await_call(tracer, thread, status, &registers);
	else if (cause != STOP_EVENT || leaves_system_call || !thread->instruction.pc)
		advance(tracer, thread, cause, &registers);
}

/* The thread takes its leader's id, loses its breakpoints, and is still within the system call. */
static void note_exec(struct tracer *tracer, uint32_t tid)
{
	uint64_t former_tid = tid;

	trace_request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&former_tid);
	forget(tracer, (uint32_t)former_tid);
	forget(tracer, tid);
	thread_of(tracer, tid)->instruction =
		(struct step_instruction){ .flow = FLOW_SYSTEM_CALL, .pc = UINT64_MAX };
	tracer->target.from_exec = false;
	if (tracer->call.tid == former_tid)
		tracer_leave(tracer);
}

static long way_to_resume(const struct tracer *tracer, const struct tracee *thread, int status)
{
	bool is_group_stop = status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;

	if (is_group_stop)
		return PTRACE_LISTEN;
	if (thread->has_breakpoints || tracer->target.from_exec)
		return PTRACE_CONT;
	return is_stepped(tracer, thread) && !thread->system_call_stops ? PTRACE_SINGLESTEP
	                                                                : PTRACE_SYSCALL;
}

void tracer_handle(struct tracer *tracer, uint32_t tid, int status)
{
	/* Were an exiting leader held, it would not be reported until its last thread had gone. */
	if (!WIFSTOPPED(status) || status >> 16 == PTRACE_EVENT_EXIT) {
		trace_request(PTRACE_DETACH, tid, 0, 0);
		forget(tracer, tid);
		return;
	}
	if (status >> 16 == PTRACE_EVENT_EXEC)
		note_exec(tracer, tid);

	struct tracee *thread = thread_of(tracer, tid);
	enum stop_cause cause = cause_of(thread, status);
	int signal = cause == STOP_SIGNAL ? WSTOPSIG(status) : 0;

	if (cause == STOP_STEP && thread->instruction.flow == FLOW_PUSH_FLAGS &&
	    step_clean_pushed_flags(tid) < 0)
		give_up_reading(tracer, errno);
	if (!is_unwanted(tracer, thread) && !tracer->target.from_exec)
		observe(tracer, thread, status, cause);
	if (is_unwanted(tracer, thread))
		release(tracer, thread, signal);
	else
		trace_request(way_to_resume(tracer, thread, status), tid, 0, signal);
}
