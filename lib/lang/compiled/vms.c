#include "lang/compiled/vms.h"

#include <errno.h>

#include "base/budget.h"
#include "base/hash.h"
#include "lang/interpreted/process_memory.h"

/* These two are for a container that has no rival. */
#define MAX_PROCESSES 256
#define MAX_BYTES (32 * MIB)
/* A job cannot see how much room there is, and a VM chooses what a read costs. What a job leaves
 * unread is asked for again. */
#define MAX_JOB_BYTES (4 * MIB)
#define MAX_JOB_NS (100 * NS_PER_MS)
/* A job costs as much as a few samples, so one serves a round, or several short ones. It starts
 * sooner for this many samples. */
#define JOB_INTERVAL_NS (20 * NS_PER_MS)
#define SAMPLES_FOR_A_JOB 32
/* A sample fetches twice, so these are a few that needed a read in the last rounds. */
#define FETCHES_TO_READ_AHEAD 8
/* A VM that is just starting needs no rest between the first tries. */
#define PROMPT_READS 8
#define KEEP_IDLE_NS (60 * NS_PER_S)
/* When there is no room left, or the process has ended. */
#define KEEP_BRIEFLY_NS NS_PER_S

struct read_job {
	struct job job;
	struct vms *vms;
	struct vm_process *process;
	struct vm_build build;
	bool is_open;
	uint32_t pid;
	uint64_t readable_pc;
	question_list questions;
	struct reading reading;
	enum language_gap gap;
};

/* An exec, or a new process with the same pid, starts afresh. */
static uint64_t key_of(const struct address_space *space)
{
	return hash_mix(hash_mix(0, space->pid), space->reset_time);
}

struct vm_process *vms_get(const struct vms *vms, const struct address_space *space)
{
	return map_get(&vms->processes, key_of(space));
}

struct vm_process *vms_add(struct vms *vms, const struct address_space *space,
                           const struct mapping *mapping)
{
	const struct image_tables *tables = &file_image(mapping->file)->tables;
	struct vm_process *process = vms_get(vms, space);
	/* The ends of a mapping may lie outside its segment. */
	uint64_t pc = mapping->start_pc + (mapping->end_pc - mapping->start_pc) / 2;
	uint64_t vaddr;

	if (process || !shares_have_room(&vms->counts, space->container, MAX_PROCESSES))
		return process;
	if (!image_vaddr_of(tables, mapping_off(mapping, pc), &vaddr))
		return NULL;
	process = xcalloc(1, sizeof(*process));
	process->vm.build.interpreter = tables->interpreter;
	process->vm.build.set = tables->bare.instruction_set;
	process->vm.build.bias = pc - vaddr;
	process->pid = space->pid;
	process->container = space->container;
	process->reset_time = space->reset_time;
	process->readable_pc = pc;
	process->lacked_at = machine_now(vms->machine);
	process->gap = LANGUAGE_GAP_EARLY;
	if (!tables->interpreter.is_known || !tables->bare.instruction_set) {
		process->gap = LANGUAGE_GAP_UNKNOWN_BUILD;
		process->vm.facts.is_closed = true;
	}
	map_put(&vms->processes, key_of(space), process);
	shares_take(&vms->counts, process->container, 1);
	return process;
}

/* Several frames of one new piece of code each ask for it. */
static bool is_inside(const struct question *question, const struct fact *code)
{
	return code && question->type == FACT_CODE && !question->identity &&
	       question->key >= code->key && question->key < code->end;
}

static void answer_all(struct read_job *job, const struct memory *memory)
{
	const struct vm_kind *kind = job->build.interpreter.kind->vm;
	uint64_t deadline = machine_now(job->job.machine) + MAX_JOB_NS;
	const struct fact *last = NULL;
	size_t bytes = 0;

	vec_each(question, &job->questions) {
		if (bytes >= MAX_JOB_BYTES || machine_now(job->job.machine) > deadline ||
		    is_inside(question, last)) {
			question->address = 0;
			continue;
		}
		question->is_confirmed =
			question->identity &&
			kind->identify(&job->build, memory, question) == question->identity;
		if (question->is_confirmed || !question->address)
			continue;
		question->answer = kind->read(&job->build, memory, question);
		last = question->answer ? question->answer : last;
		bytes += question->answer ? question->answer->bytes : 0;
	}
}

static void read_run(struct job *untyped)
{
	struct read_job *job = (struct read_job *)untyped;
	const struct vm_kind *kind = job->build.interpreter.kind->vm;
	struct process_memory memory = process_memory_of(untyped->machine, job->pid);
	uint8_t byte;

	job->reading = (struct reading){ .time.from = machine_now(untyped->machine),
		                         .has_never_freed = true };
	if (!job->is_open && kind->open)
		job->gap = kind->open(&job->build, &memory.memory);
	if (!job->gap && kind->read_stamp)
		job->reading.stamp = kind->read_stamp(&job->build, &memory.memory);
	if (!job->gap)
		answer_all(job, &memory.memory);
	if (!job->gap && kind->count_frees)
		kind->count_frees(&job->build, &memory.memory, &job->reading);
	/* If it can be read now, then no read before failed only because it had ended. */
	errno = 0;
	if (!memory.memory.read(&memory.memory, job->readable_pc, &byte, 1))
		job->gap = is_denial(errno) ? LANGUAGE_GAP_NO_MEMORY : LANGUAGE_GAP_CHANGED;
	job->reading.time.until = machine_now(untyped->machine);
}

static bool has_room(const struct vms *vms, uint32_t container)
{
	return shares_have_room(&vms->bytes, container, budget_bytes(BUDGET_JIT_NAMES, MAX_BYTES));
}

static void count_bytes(struct vms *vms, struct vm_process *process)
{
	shares_return(&vms->bytes, process->container, process->counted_bytes);
	process->counted_bytes = process->vm.facts.bytes;
	shares_take(&vms->bytes, process->container, process->counted_bytes);
}

static void take_answers(struct read_job *job)
{
	struct vm_process *process = job->process;
	bool may_grow = has_room(job->vms, process->container);

	if (!may_grow)
		budget_ran_out(BUDGET_JIT_NAMES, MAX_BYTES);
	process->gap = may_grow ? LANGUAGE_GAP_NONE : LANGUAGE_GAP_SHORTAGE;
	process->vm.build = job->build;
	process->vm.is_open = true;
	facts_learn(&process->vm.facts, &job->questions, &job->reading, may_grow);
	if (!job->is_open)
		process->proven_from = process->vm.facts.quiet_since;
	count_bytes(job->vms, process);
}

static void read_finish(struct job *untyped, bool stalled)
{
	struct read_job *job = (struct read_job *)untyped;
	struct vm_process *process = job->process;

	job->vms->ended_jobs++;
	job->vms->reading_ahead -= process->is_reading_ahead;
	process->has_job = process->is_reading_ahead = false;
	if (!stalled && !job->gap) {
		take_answers(job);
		pending_answer(&process->reading);
		return;
	}
	process->gap = stalled ? LANGUAGE_GAP_CHANGED : job->gap;
	process->vm.facts.is_closed = !stalled && job->gap != LANGUAGE_GAP_EARLY;
	facts_forget_questions(&process->vm.facts);
	if (process->gap == LANGUAGE_GAP_EARLY && ++process->early_reads < PROMPT_READS)
		pending_answer(&process->reading);
	else
		pending_fail(&process->reading, machine_now(untyped->machine));
}

static void read_release(struct job *untyped)
{
	struct read_job *job = (struct read_job *)untyped;

	vec_each(question, &job->questions)
		fact_destroy(question->answer);
	vec_free(&job->questions);
}

static void start_job(struct vms *vms, struct vm_process *process)
{
	static const struct job_class class = { "read VM", QUICK_JOB_NS, false,
		                                read_run,  read_finish,  read_release };
	struct read_job job = { { .class = &class,
		                  .priority = PRIORITY_URGENT,
		                  .container = process->container,
		                  .subject = process->pid },
		                vms,
		                process,
		                process->vm.build,
		                process->vm.is_open,
		                process->pid,
		                .readable_pc = process->readable_pc };

	facts_take_questions(&process->vm.facts, &job.questions);
	process->has_job = true;
	process->waiting_samples = 0;
	process->asked_at = machine_now(vms->machine);
	machine_submit(vms->machine, xmemdup(&job, sizeof(job)));
}

struct pending *vms_fetch(struct vms *vms, struct vm_process *process, bool is_ending)
{
	if (!process)
		return NULL;

	bool is_lacking = process->vm.facts.is_lacking;

	process->fetches += process->vm.facts.needed_read;
	process->vm.facts.needed_read = false;
	process->vm.facts.is_lacking = false;
	if (!is_lacking)
		return NULL;
	process->lacked_at = machine_now(vms->machine);
	if (pending_is_resting(&process->reading, process->lacked_at))
		return NULL;
	pending_ask(&process->reading);
	if (!process->has_job &&
	    (is_ending || !process->vm.is_open || process->vm.facts.is_urgent ||
	     ++process->waiting_samples >= SAMPLES_FOR_A_JOB))
		start_job(vms, process);
	return &process->reading;
}

void vms_begin_round(struct vms *vms)
{
	map_each(slot, &vms->processes) {
		struct vm_process *process = slot->value;
		bool is_busy = process->fetches >= FETCHES_TO_READ_AHEAD;

		process->fetches /= 2;
		if (!is_busy || process->has_job || process->gap || process->vm.facts.is_closed)
			continue;
		facts_ask_ahead(&process->vm.facts);
		pending_ask(&process->reading);
		process->is_reading_ahead = true;
		vms->reading_ahead++;
		start_job(vms, process);
	}
}

void vms_end_round(struct vms *vms, bool is_ending)
{
	map_each(slot, &vms->processes) {
		struct vm_process *process = slot->value;

		if (!process->has_job && pending_is_asked(&process->reading) &&
		    (is_ending || machine_now(vms->machine) >= process->asked_at + JOB_INTERVAL_NS))
			start_job(vms, process);
	}
}

static void drop(struct vms *vms, uint64_t key)
{
	struct vm_process *process = map_remove(&vms->processes, key);

	facts_deinit(&process->vm.facts);
	call_sites_deinit(&process->sites);
	count_bytes(vms, process);
	shares_return(&vms->counts, process->container, 1);
	free(process);
}

static uint64_t time_before(uint64_t time, uint64_t ns)
{
	return time - min_u64(time, ns);
}

void vms_tidy(struct vms *vms, const struct tasks *tasks)
{
	uint64_t now = machine_now(vms->machine);

	map_each_copy(slot, &vms->processes) {
		struct vm_process *process = slot->value;
		const struct process *task = map_get(&tasks->processes, process->pid);
		bool has_ended = !task || task->reset_time != process->reset_time;
		uint64_t keep_ns =
			has_room(vms, process->container) ? KEEP_IDLE_NS : KEEP_BRIEFLY_NS;

		if (has_ended && !pending_is_asked(&process->reading) &&
		    now > process->lacked_at + KEEP_BRIEFLY_NS) {
			drop(vms, slot->key);
			continue;
		}
		call_sites_deinit(&process->sites);
		facts_trim(&process->vm.facts, time_before(now, keep_ns));
		count_bytes(vms, process);
	}
}

void vms_deinit(struct vms *vms)
{
	map_each_copy(slot, &vms->processes)
		drop(vms, slot->key);
	map_deinit(&vms->processes);
}
