#include "source/snapshot/thread_reader.h"

#include "base/fields.h"
#include "base/number.h"
#include "lang/chain/plan.h"
#include "source/snapshot/thread_stop.h"
#include "unwind/arch.h"

#define MAX_TRIES 4
#define MAX_KERNEL_STACK_BYTES (16 * KIB)

struct reader {
	struct machine *machine;
	const struct thread_request *request;
	struct thread_reading *reading;
	int thread; /* its directory in /proc */
	struct chain_plan plan;
	struct chain_start start;
	struct buffer call; /* the text of its file `syscall` */
};

/* Returns how often the thread has left a CPU. */
static uint64_t read_status(struct reader *reader)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor status = read_text_at(reader->thread, "status", PROC_MAX_STATUS_BYTES, &text);
	struct switches switches = switches_parse(status);

	reader->reading->state = proc_status_state(status);
	reader->reading->tracer_pid = (uint32_t)field_number(status, "TracerPid:");
	return switches.sleeps + switches.preemptions;
}

static int read_place(struct reader *reader, struct user_place *ret)
{
	int status = read_file_at(reader->thread, "syscall", KIB, &reader->call);

	*ret = sleeper_parse(buffer_cursor(&reader->call));
	return status;
}

static void copy_memory(struct reader *reader)
{
	struct copy_request request = { reader->request->tid, reader->request->stack_bytes,
		                        .plan = reader->start.tid ? &reader->plan : NULL,
		                        .start = reader->start };

	thread_copy_fill(reader->machine, &request, &reader->reading->copy);
	reader->reading->time = machine_now(reader->machine);
}

/* The whole stack takes CAP_SYS_ADMIN. */
static void read_kernel_stack(struct reader *reader)
{
	struct buffer *text = &reader->reading->kernel_stack;

	if ((reader->request->wants_kernel_stack || reader->reading->state == 'D') &&
	    read_file_at(reader->thread, "stack", MAX_KERNEL_STACK_BYTES, text) < 0)
		read_file_at(reader->thread, "wchan", KIB, text);
}

/* A thread that woke meanwhile either still runs, or has left its CPU once more. */
static bool read_asleep(struct reader *reader, struct user_place place, uint64_t switches)
{
	struct thread_reading *reading = reader->reading;

	register_set(&reading->copy.registers, UNWIND_NATIVE->sp, place.sp);
	register_set(&reading->copy.registers, UNWIND_NATIVE->pc, place.pc);
	copy_memory(reader);
	read_kernel_stack(reader);
	if (read_place(reader, &place) == 0 && place.pc && read_status(reader) == switches)
		return true;
	reading->copy.registers.known = 0;
	reading->kernel_stack.len = 0;
	return false;
}

static enum thread_gap read_stopped(struct reader *reader)
{
	struct thread_reading *reading = reader->reading;
	uint64_t began_at = machine_now(reader->machine);
	struct thread_stop stop;

	if (reading->tracer_pid)
		return THREAD_GAP_TRACED;
	if (stop_would_disturb(reader->thread, buffer_cursor(&reader->call)))
		return THREAD_GAP_DISTURBING;
	if (thread_stop((struct stop_request){ reader->request->pid, .tid = reader->request->tid },
	                &stop) < 0)
		return errno == ESRCH ? THREAD_GAP_GONE : THREAD_GAP_NO_PTRACE;
	reading->copy.registers = stop.registers;
	copy_memory(reader);
	thread_repeat_read(&stop, reader->thread);
	thread_resume(&stop);
	reading->stopped_ns = machine_now(reader->machine) - began_at;
	return THREAD_GAP_NONE;
}

/* Returns false if it is worth another try. */
static bool try_to_read(struct reader *reader)
{
	const struct thread_request *request = reader->request;
	struct thread_reading *reading = reader->reading;
	uint64_t switches = read_status(reader);
	struct user_place place;

	if (read_place(reader, &place) < 0 || !reading->state || strchr("ZX", reading->state)) {
		reading->gap =
			!reader->call.len && is_denial(errno) ? THREAD_GAP_DENIED : THREAD_GAP_GONE;
		return true;
	}
	reading->gap = THREAD_GAP_NONE;
	reading->time = machine_now(reader->machine);
	if (strcmp(buffer_text(&reader->call), "running\n") == 0)
		reading->state = 'R';
	else if (!place.pc) /* The kernel runs it for the process, as it does io_uring's workers. */
		return true;
	else if (reading->state == 'R')
		reading->state = 'S';
	/* An uninterruptible sleep would put the stop off for as long as it lasts. */
	if (request->may_stop && reading->state != 'D' && (!place.pc || request->wants_registers))
		reading->gap = read_stopped(reader);
	if (reading->stopped_ns || (place.pc && read_asleep(reader, place, switches)))
		return true;
	if (!reading->gap)
		reading->gap = THREAD_GAP_RESTLESS;
	return !request->may_stop;
}

void thread_read(struct machine *machine, const struct thread_request *request,
                 struct thread_reading *ret)
{
	auto_close int thread = ns_open_process(&machine->host.home, request->tid);
	struct reader reader = { machine, request, ret, thread, .start = request->start };

	if (request->interpreter.kind) {
		reader.start.pid = proc_inner_pid(thread);
		reader.start.tid = proc_inner_tid(thread);
		request->interpreter.kind->plan(&request->interpreter, &reader.plan);
	}
	ret->cpu = proc_last_cpu(thread);
	for (int tries = 1; !try_to_read(&reader) && tries < MAX_TRIES; tries++)
		continue;
	chain_plan_deinit(&reader.plan);
	buffer_deinit(&reader.call);
}

void thread_reading_deinit(struct thread_reading *reading)
{
	thread_copy_deinit(&reading->copy);
	buffer_deinit(&reading->kernel_stack);
	*reading = (struct thread_reading){ 0 };
}
