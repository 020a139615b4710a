#include "lang/interpreted/sleepers.h"

#include "lang/chain/plan.h"
#include "lang/interpreted/process_memory.h"

struct sleeper_job {
	struct job job;
	struct sleeper_chain *chain;
	struct interpreter interpreter;
	struct chain_start start;
	uint32_t pid;
	uint32_t tid;
	struct buffer bytes;
};

static void run(struct job *untyped)
{
	struct sleeper_job *job = (struct sleeper_job *)untyped;
	struct machine *machine = untyped->machine;
	struct process_memory memory = process_memory_of(machine, job->tid);
	auto_plan struct chain_plan plan = { 0 };
	uint8_t byte;

	job->start.pid = machine->inner_id(machine, job->pid);
	job->start.tid = machine->inner_id(machine, job->tid);
	job->interpreter.kind->plan(&job->interpreter, &plan);
	/* Without the right to read the process, an empty chain would look like a true one. */
	if (job->start.tid && memory.memory.read(&memory.memory, job->start.root, &byte, 1))
		chain_read(&plan, &memory.memory, &job->start, &job->bytes);
}

static void finish(struct job *untyped, bool stalled)
{
	struct sleeper_job *job = (struct sleeper_job *)untyped;

	job->chain->is_read = true;
	job->chain->read_at = machine_now(untyped->machine);
	if (!stalled)
		buffer_put(&job->chain->bytes, job->bytes.bytes, job->bytes.len);
	sleeper_chain_unref(job->chain);
}

static void release(struct job *job)
{
	buffer_deinit(&((struct sleeper_job *)job)->bytes);
}

struct sleeper_chain *sleeper_chain_read(struct machine *machine, const struct instance *instance,
                                         const struct address_space *space, uint32_t tid)
{
	static const struct job_class class = { "read sleeper", QUICK_JOB_NS, false, run,
		                                finish,         release };
	struct sleeper_job job = { { .class = &class,
		                     .priority = PRIORITY_NORMAL,
		                     .container = space->container,
		                     .subject = space->pid },
		                   xmemdup(&(struct sleeper_chain){ .refs = 2 },
		                           sizeof(*job.chain)),
		                   instance->interpreter,
		                   instance_chain_start(instance),
		                   .pid = space->pid,
		                   .tid = tid };

	machine_submit(machine, xmemdup(&job, sizeof(job)));
	return job.chain;
}

void sleeper_chain_unref(struct sleeper_chain *chain)
{
	if (!chain || --chain->refs)
		return;
	buffer_deinit(&chain->bytes);
	free(chain);
}
