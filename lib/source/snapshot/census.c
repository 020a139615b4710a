#include "source/snapshot/census.h"

#include "source/snapshot/frame_pointer.h"
#include "source/snapshot/kernel_stack.h"
#include "source/snapshot/target_threads.h"

#define DEEP_STACK_BYTES MIB
/* For the readings that are under way or held. Each counts as the most that it may copy. */
#define MAX_RESERVED_BYTES (16 * MIB)
#define MAX_VM_RETRIES 2

struct read_job {
	struct job job;
	struct census *census;
	struct subject *subject;
	void (*read)(struct machine *, const struct thread_request *, struct thread_reading *);
	struct thread_request request;
	struct thread_reading reading;
};

struct frame_job {
	struct job job;
	struct census *census;
	struct subject *subject;
	uint32_t tid;
	struct unwalked_frame frame;
	uint64_t frame_pointer;
};

static struct machine *machine_of(const struct census *census)
{
	return census->samples->timeline->machine;
}

static void set_state(struct census *census, struct subject *subject, enum subject_state state)
{
	list_remove(&subject->link);
	subject->state = state;
	if (state == SUBJECT_QUEUED || state == SUBJECT_HELD)
		list_append(state == SUBJECT_HELD ? &census->held : &census->queue, &subject->link);
	if (state != SUBJECT_QUEUED && state != SUBJECT_DONE)
		return;
	census->reserved_bytes -= subject->reserved_bytes;
	subject->reserved_bytes = 0;
	subject->sought_frame_pointer = subject->has_found_frame_pointer = false;
	thread_reading_deinit(&subject->reading);
}

static void read_run(struct job *untyped)
{
	struct read_job *job = (struct read_job *)untyped;

	job->read(untyped->machine, &job->request, &job->reading);
}

static void read_finish(struct job *untyped, bool stalled)
{
	struct read_job *job = (struct read_job *)untyped;
	struct subject *subject = job->subject;
	struct census *census = job->census;

	if (subject->state != SUBJECT_BUSY)
		return;
	set_state(census, subject, SUBJECT_HELD);
	if (stalled) {
		subject->reading.gap = THREAD_GAP_STALLED;
		return;
	}
	subject->reading = job->reading;
	job->reading = (struct thread_reading){ 0 };
	subject->was_stopped |= subject->reading.stopped_ns != 0;
	census->longest_stop_ns = max_u64(census->longest_stop_ns, subject->reading.stopped_ns);
}

static void read_release(struct job *job)
{
	thread_reading_deinit(&((struct read_job *)job)->reading);
}

/* A thread that does not stop holds up no other. Memory that cannot be read is its process's. */
static struct job job_for(const struct census *census, const struct subject *subject,
                          const struct job_class *class)
{
	const struct timeline *timeline = census->samples->timeline;
	const struct process *process = map_get(&timeline->tasks.processes, subject->request.pid);

	return (struct job){
		.class = class,
		.priority = PRIORITY_NORMAL,
		.container = process ? groups_budget_key(timeline->groups, process->membership) : 0,
		.subject = census->may_stop ? (uint64_t)subject->request.tid << 32
		                            : subject->request.pid,
	};
}

static void start_reads(struct census *census)
{
	static const struct job_class class = { "read thread", QUICK_JOB_NS, false,
		                                read_run,      read_finish,  read_release };

	while (census->queue.first && census->reserved_bytes < MAX_RESERVED_BYTES &&
	       !census->samples->is_ending) {
		struct subject *subject = (struct subject *)census->queue.first;
		struct read_job job = { job_for(census, subject, &class), census, subject,
			                census->read, .request = subject->request };

		set_state(census, subject, SUBJECT_BUSY);
		subject->reserved_bytes = max_u64(subject->request.stack_bytes, MAX_STACK_BYTES);
		census->reserved_bytes += subject->reserved_bytes;
		machine_submit(machine_of(census), xmemdup(&job, sizeof(job)));
	}
}

void census_dismiss(struct census *census, struct subject *subject)
{
	census->unfinished -= subject->state != SUBJECT_DONE;
	set_state(census, subject, SUBJECT_DONE);
	start_reads(census);
}

static void read_again(struct census *census, struct subject *subject)
{
	set_state(census, subject, SUBJECT_QUEUED);
	start_reads(census);
}

int census_start(struct census *census, struct error *err)
{
	const struct sampler_options *options = census->options;
	const struct tasks *tasks = &census->samples->timeline->tasks;
	bool reads_memory = !options->skips_languages && options->call_graph != CALL_GRAPH_NONE;
	auto_vec pid_list tids = { 0 };

	if (target_threads_list(census->samples, options, &tids, err) < 0)
		return -1;
	vec_each(tid, &tids) {
		const struct thread *thread = map_get(&tasks->threads, *tid);
		struct subject *subject = xcalloc(1, sizeof(*subject));

		subject->request =
			(struct thread_request){ thread->process->pid, *tid,
			                         .stack_bytes = reads_memory ? MAX_STACK_BYTES : 0,
			                         .may_stop = census->may_stop,
			                         .wants_kernel_stack = !census->may_stop };
		map_put(&census->subjects, *tid, subject);
		set_state(census, subject, SUBJECT_QUEUED);
	}
	census->unfinished = tids.len;
	start_reads(census);
	return 0;
}

struct event census_event(struct census *census, const struct subject *subject)
{
	const struct thread_reading *reading = &subject->reading;
	const struct kernel *kernel = census->samples->kernel;
	struct event event = { EVENT_SAMPLE, subject->request.pid, subject->request.tid,
		               reading->cpu, reading->time,        .kind = census->kind };

	if (!reading->copy.registers.known)
		return event;
	census->kernel_chain.len = 0;
	if (kernel->is_read)
		kernel_stack_resolve(kernel, &census->kernel_pcs,
		                     buffer_cursor(&reading->kernel_stack), &census->kernel_chain);

	struct cursor kernel_chain = buffer_cursor(&census->kernel_chain);
	struct user_place place = { reading->copy.registers.values[UNWIND_NATIVE->sp],
		                    reading->copy.registers.values[UNWIND_NATIVE->pc] };

	event.sample = (struct sample_event){
		.in_kernel = kernel_chain.left,
		.has_stack = census->options->call_graph != CALL_GRAPH_NONE,
		.is_copy_short = reading->copy.stack.len < subject->request.stack_bytes,
		.is_from_proc = !reading->stopped_ns,
		.registers = &reading->copy.registers,
		.user_stack = buffer_cursor(&reading->copy.stack),
		.user_place = place,
		.language_chain = buffer_cursor(&reading->copy.chain),
	};
	if (event.sample.has_stack)
		event.sample.kernel_chain = kernel_chain;
	event.sample.pc = kernel_chain.left ? cur_u64(&kernel_chain) : place.pc;
	return event;
}

static void frame_run(struct job *untyped)
{
	struct frame_job *job = (struct frame_job *)untyped;

	job->frame_pointer = frame_pointer_find(untyped->machine, job->tid, &job->frame);
}

static void frame_finish(struct job *untyped, bool stalled)
{
	struct frame_job *job = (struct frame_job *)untyped;
	struct subject *subject = job->subject;

	if (subject->state != SUBJECT_BUSY)
		return;
	set_state(job->census, subject, SUBJECT_HELD);
	subject->has_found_frame_pointer = !stalled && job->frame_pointer;
	/* None of the functions further in has saved it, so none has changed it. */
	if (subject->has_found_frame_pointer)
		register_set(&subject->reading.copy.registers,
		             UNWIND_NATIVE->saved[SLOT_FRAME_POINTER], job->frame_pointer);
}

static bool seek_frame_pointer(struct census *census, struct subject *subject,
                               const struct bound_sample *sample)
{
	static const struct job_class class = { "find frame pointer", QUICK_JOB_NS,
		                                .run = frame_run, .finish = frame_finish };
	struct frame_job job = { job_for(census, subject, &class), census, subject,
		                 .tid = subject->request.tid };

	if (subject->sought_frame_pointer || !subject->reading.copy.stack.len ||
	    !unwalked_frame_of(&sample->trace, sample->space.maps, &job.frame))
		return false;
	subject->sought_frame_pointer = true;
	set_state(census, subject, SUBJECT_BUSY);
	machine_submit(machine_of(census), xmemdup(&job, sizeof(job)));
	return true;
}

static bool is_whole(enum walk_end end)
{
	return end == WALK_COMPLETE || end == WALK_UNPROVEN || end == WALK_GO_UNFRAMED;
}

/* Returns whether the subject is to be tried again, with more than this walk had. */
static bool mend_walk(struct census *census, struct subject *subject,
                      const struct bound_sample *sample)
{
	struct thread_request *request = &subject->request;
	enum walk_end end = sample->trace.end;

	/* Only a walk that reaches the thread's start bears a frame pointer out. */
	if (subject->has_found_frame_pointer && !is_whole(end) &&
	    (end != WALK_COPY_EXHAUSTED || request->stack_bytes == DEEP_STACK_BYTES)) {
		subject->has_found_frame_pointer = false;
		subject->reading.copy.registers.known &=
			~(UINT64_C(1) << UNWIND_NATIVE->saved[SLOT_FRAME_POINTER]);
		return true;
	}
	if (census->samples->is_ending)
		return false;
	if (end == WALK_COPY_EXHAUSTED && request->stack_bytes < DEEP_STACK_BYTES) {
		request->stack_bytes = DEEP_STACK_BYTES;
		read_again(census, subject);
		return true;
	}
	if (end != WALK_NEEDS_STOP)
		return false;
	if (seek_frame_pointer(census, subject, sample))
		return true;
	if (!census->may_stop || request->wants_registers)
		return false;
	request->wants_registers = true;
	read_again(census, subject);
	return true;
}

/* The same for its language's frames. */
static bool mend_frames(struct census *census, struct subject *subject,
                        const struct bound_sample *sample)
{
	struct samples *samples = census->samples;
	struct interpreted_sample interpreted = sample_for_interpreters(sample);
	const struct instance *instance =
		subject->request.interpreter.kind
			? NULL
			: interpreters_lacking(&samples->interpreters, &interpreted);

	if (instance && !instance->root)
		return true;
	if (!census->may_stop)
		return false;
	if (instance) {
		subject->request.interpreter = instance->interpreter;
		subject->request.start = instance_chain_start(instance);
	} else if (samples->source.gap != LANGUAGE_GAP_CHANGED ||
	           subject->vm_retries++ >= MAX_VM_RETRIES) {
		return false;
	}
	/* What is read of a VM may be proven only from its first read on. */
	read_again(census, subject);
	return true;
}

bool census_try(struct census *census, struct subject *subject)
{
	struct samples *samples = census->samples;
	const struct thread_reading *reading = &subject->reading;
	struct bound_sample sample;

	if (!reading->copy.registers.known)
		return true;
	if (reading->kernel_stack.len && !samples->kernel->is_read &&
	    kernel_fetch(samples->kernel, 0, reading->time))
		return false;

	struct event event = census_event(census, subject);

	sample_bind(samples->timeline, &event, &sample);
	/* Its owner dismisses a sleeper that wakes. */
	if (!census->may_stop)
		sample.row.state = STATE_BLOCKED;
	if (samples_walk(samples, &sample, true) || samples_fetch_names(samples, &sample, true))
		return false;
	if (mend_frames(census, subject, &sample))
		return false;
	return !mend_walk(census, subject, &sample);
}

void census_deinit(struct census *census)
{
	map_each(slot, &census->subjects)
		thread_reading_deinit(&((struct subject *)slot->value)->reading);
	map_free_values(&census->subjects);
	map_deinit(&census->kernel_pcs);
	buffer_deinit(&census->kernel_chain);
}
