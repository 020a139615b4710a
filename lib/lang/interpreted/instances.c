#include "lang/interpreted/instances.h"

#include "base/hash.h"
#include "lang/chain/plan.h"
#include "lang/interpreted/process_memory.h"

#define MAX_INSTANCES 8192
/* A process that has just started has no root yet, so the first searches need no rest. */
#define PROMPT_SEARCHES 8

struct chain_program {
	struct pending loading;
	uint32_t number;
	enum language_gap gap;
};

struct followed {
	uint32_t key;
	uint32_t pid_inode;
	uint64_t since;
	struct instance *instance;
};

struct load_job {
	struct job job;
	struct instances *instances;
	struct chain_program *program;
	const struct chain_taker *taker;
	struct chain_plan plan;
	uint32_t number;
	enum language_gap gap;
};

struct root_job {
	struct job job;
	struct instances *instances;
	struct instance *instance;
	struct interpreter interpreter;
	uint64_t bias;
	uint32_t pid;
	uint64_t root;
};

static struct chain_taker *taker_of(const struct instances *instances)
{
	return instances->info->chain_taker;
}

static bool is_ready(const struct instance *instance)
{
	return instance->program && instance->program->loading.state == PENDING_READY &&
	       !instance->program->gap && instance->root;
}

/* The file's tables may have been dropped since, so the mapping's place in the file must do. */
static bool is_mapped(const struct instance *instance, const struct maps *maps)
{
	const struct mapping *mapping = maps_find(maps, instance->pc);

	return mapping && mapping->file->image &&
	       mapping->file->image->key == instance->image_key &&
	       mapping_off(mapping, instance->pc) == instance->off;
}

struct chain_start instance_chain_start(const struct instance *instance)
{
	return (struct chain_start){ .instance = instance->key,
		                     .root = instance->root,
		                     .known_object = instance->bias +
		                                     instance->interpreter.known_object_vaddr };
}

const struct instance *instances_of_process(const struct instances *instances, uint32_t pid)
{
	const struct followed *followed = map_get(&instances->followed, pid);

	return followed ? followed->instance : NULL;
}

static void unfollow(struct instances *instances, uint32_t pid)
{
	struct followed *followed = map_remove(&instances->followed, pid);

	if (!followed)
		return;
	taker_of(instances)->follow(taker_of(instances), followed->key, NULL);
	followed->instance->processes--;
	free(followed);
}

static bool follow(struct instances *instances, uint32_t pid, struct followed followed)
{
	struct chain_start start = instance_chain_start(followed.instance);
	struct chain_target target = { start.instance, start.root, start.known_object,
		                       followed.pid_inode, followed.instance->program->number };

	unfollow(instances, pid);
	if (!taker_of(instances)->follow(taker_of(instances), followed.key, &target))
		return false;
	followed.since = machine_now(instances->machine);
	followed.instance->processes++;
	map_put(&instances->followed, pid, xmemdup(&followed, sizeof(followed)));
	return true;
}

/* A server's idle workers would otherwise each lose the start of their first request. */
static void follow_all_of(struct instances *instances, struct instance *instance)
{
	if (!is_ready(instance) || !taker_of(instances)->keys_are_pids)
		return;
	map_each(slot, &instances->tasks->processes) {
		const struct process *process = slot->value;

		if (process->living_threads && process->namespaces.pid &&
		    process->namespaces.mnt == instance->mnt_inode &&
		    is_mapped(instance, process->maps) &&
		    !map_get(&instances->followed, process->pid))
			follow(instances, process->pid,
			       (struct followed){ process->pid, process->namespaces.pid, 0,
			                          instance });
	}
}

static void load_run(struct job *untyped)
{
	struct load_job *job = (struct load_job *)untyped;

	job->gap = job->taker->load(job->taker, &job->plan, job->number);
}

static void load_finish(struct job *untyped, bool stalled)
{
	struct load_job *job = (struct load_job *)untyped;

	job->program->gap = stalled ? LANGUAGE_GAP_KERNEL : job->gap;
	pending_answer(&job->program->loading);
	map_each(slot, &job->instances->by_key) {
		struct instance *instance = slot->value;

		if (instance->program == job->program)
			follow_all_of(job->instances, instance);
	}
}

static void load_release(struct job *job)
{
	chain_plan_deinit(&((struct load_job *)job)->plan);
}

/* Builds with equal offsets share one. NULL if there are too many. */
static struct chain_program *find_program(struct instances *instances,
                                          const struct interpreter *interpreter)
{
	static const struct job_class class = { "load program", SLOW_JOB_NS, false,
		                                load_run,       load_finish, load_release };
	struct load_job job = {
		{ .class = &class, .priority = PRIORITY_URGENT, .subject = SUBJECT_KERNEL },
		instances,
		.taker = taker_of(instances),
		.number = (uint32_t)instances->programs.len
	};

	interpreter->kind->plan(interpreter, &job.plan);

	uint64_t hash = chain_plan_hash(&job.plan);
	struct chain_program *known = map_get(&instances->programs, hash);

	if (known || job.number == MAX_CHAIN_PROGRAMS) {
		chain_plan_deinit(&job.plan);
		return known;
	}
	job.program = xcalloc(1, sizeof(*job.program));
	job.program->number = job.number;
	map_put(&instances->programs, hash, job.program);
	pending_ask(&job.program->loading);
	machine_submit(instances->machine, xmemdup(&job, sizeof(job)));
	return job.program;
}

static enum language_gap prepare(struct instances *instances, struct instance *instance)
{
	if (!instance->interpreter.is_known)
		return LANGUAGE_GAP_UNKNOWN_BUILD;
	if (!instances->has_started) {
		instances->has_started = true;
		instances->start_gap = taker_of(instances)->start(taker_of(instances));
		instances->started_at = machine_now(instances->machine);
	}
	if (instances->start_gap)
		return instances->start_gap;
	instance->program = find_program(instances, &instance->interpreter);
	return instance->program ? LANGUAGE_GAP_NONE : LANGUAGE_GAP_SHORTAGE;
}

struct instance *instances_at(struct instances *instances, const struct address_space *space,
                              uint64_t pc)
{
	const struct mapping *mapping = maps_find(space->maps, pc);
	const struct image *image = mapping ? file_image(mapping->file) : NULL;
	uint64_t vaddr;

	if (!image || !image->tables.interpreter.kind ||
	    !image_vaddr_of(&image->tables, mapping_off(mapping, pc), &vaddr))
		return NULL;

	const struct interpreter *interpreter = &image->tables.interpreter;
	uint64_t key = hash_mix(hash_mix(image->key, pc - vaddr), space->mnt_inode) | 1;
	struct instance *instance = map_get(&instances->by_key, key);

	if (!instance && instances->by_key.len < MAX_INSTANCES) {
		instance = xmalloc(sizeof(*instance));
		*instance = (struct instance){ .key = key,
			                       .image_key = image->key,
			                       .pc = pc,
			                       .off = mapping_off(mapping, pc),
			                       .bias = pc - vaddr,
			                       .mnt_inode = space->mnt_inode,
			                       .interpreter = *interpreter };
		if (interpreter->root_vaddr)
			instance->root = instance->bias + interpreter->root_vaddr;
		map_put(&instances->by_key, key, instance);
	}
	if (instance)
		instance->is_used = true;
	return instance;
}

struct instance *instances_get(struct instances *instances, const struct address_space *space,
                               uint64_t key)
{
	struct instance *instance = key ? map_get(&instances->by_key, key) : NULL;

	if (!instance || !is_mapped(instance, space->maps))
		return NULL;
	instance->is_used = true;
	return instance;
}

static void root_run(struct job *untyped)
{
	struct root_job *job = (struct root_job *)untyped;
	struct process_memory memory = process_memory_of(untyped->machine, job->pid);

	job->root = job->interpreter.kind->find_root(&job->interpreter, &memory.memory, job->bias);
}

static void root_finish(struct job *untyped, bool stalled)
{
	struct root_job *job = (struct root_job *)untyped;
	struct instance *instance = job->instance;

	if (!stalled && !job->root && ++instance->root_searches < PROMPT_SEARCHES) {
		pending_wake(&instance->root_search, PENDING_UNASKED);
		return;
	}
	if (stalled || !job->root) {
		pending_fail(&instance->root_search, machine_now(untyped->machine));
		return;
	}
	instance->root = job->root;
	pending_answer(&instance->root_search);
	follow_all_of(job->instances, instance);
}

static void search_root(struct instances *instances, struct instance *instance,
                        const struct address_space *space)
{
	static const struct job_class class = { "find root", QUICK_JOB_NS, .run = root_run,
		                                .finish = root_finish };
	struct root_job job = { { .class = &class,
		                  .priority = PRIORITY_NORMAL,
		                  .container = space->container,
		                  .subject = space->pid },
		                instances,
		                instance,
		                instance->interpreter,
		                instance->bias,
		                .pid = space->pid };

	if (pending_is_asked(&instance->root_search) ||
	    pending_is_resting(&instance->root_search, machine_now(instances->machine)))
		return;
	pending_ask(&instance->root_search);
	machine_submit(instances->machine, xmemdup(&job, sizeof(job)));
}

enum language_gap instances_prepare(struct instances *instances, struct instance *instance,
                                    const struct address_space *space)
{
	if (!instance->program && !instance->gap) {
		instance->gap = prepare(instances, instance);
		follow_all_of(instances, instance);
	}
	if (instance->gap || instance->program->gap)
		return instance->gap ? instance->gap : instance->program->gap;
	if (!instance->root)
		search_root(instances, instance, space);
	return instance->root_search.failures ? LANGUAGE_GAP_NO_ROOT : LANGUAGE_GAP_NONE;
}

/* A process with two interpreters keeps the first. */
static bool is_up_to_date(const struct followed *followed, const struct process *process,
                          uint32_t key)
{
	return followed && followed->key == key && followed->pid_inode == process->namespaces.pid &&
	       is_mapped(followed->instance, process->maps);
}

/* From when on a sample of the process has a chain, if only an empty one. */
static uint64_t chains_since(const struct instances *instances, uint32_t pid)
{
	const struct followed *followed = map_get(&instances->followed, pid);

	if (!taker_of(instances)->keys_are_pids)
		return instances->started_at;
	return followed ? followed->since : UINT64_MAX;
}

enum language_gap instances_follow(struct instances *instances, struct instance *instance,
                                   const struct address_space *space, uint32_t tid,
                                   uint64_t kernel_ids)
{
	struct chain_taker *taker = taker_of(instances);
	const struct process *process = map_get(&instances->tasks->processes, space->pid);
	uint32_t key = taker->keys_are_pids ? space->pid : (uint32_t)(kernel_ids >> 32);
	enum language_gap gap = instances_prepare(instances, instance, space);

	if (gap)
		return gap;
	if (!kernel_ids && space->time > chains_since(instances, space->pid))
		taker->cover(taker, tid);
	if (!is_ready(instance) || !key || !process || !process->namespaces.pid ||
	    !is_mapped(instance, process->maps) ||
	    is_up_to_date(map_get(&instances->followed, space->pid), process, key))
		return LANGUAGE_GAP_EARLY;
	if (!follow(instances, space->pid,
	            (struct followed){ key, process->namespaces.pid, 0, instance }))
		return LANGUAGE_GAP_SHORTAGE;
	return LANGUAGE_GAP_EARLY;
}

void instances_see_fork(struct instances *instances, uint32_t pid, uint32_t parent_pid)
{
	const struct followed *parent = map_get(&instances->followed, parent_pid);

	if (pid == parent_pid)
		return;
	if (parent && taker_of(instances)->keys_are_pids)
		follow(instances, pid,
		       (struct followed){ pid, parent->pid_inode, 0, parent->instance });
	else
		unfollow(instances, pid);
}

void instances_tidy(struct instances *instances)
{
	map_each_copy(slot, &instances->followed) {
		const struct followed *followed = slot->value;
		const struct process *process = map_get(&instances->tasks->processes, slot->key);

		if (!process || !process->living_threads ||
		    !is_mapped(followed->instance, process->maps))
			unfollow(instances, (uint32_t)slot->key);
	}
	map_each_copy(slot, &instances->by_key) {
		struct instance *instance = slot->value;

		if (instance->processes || instance->is_used ||
		    pending_is_asked(&instance->root_search))
			instance->is_used = false;
		else
			free(map_remove(&instances->by_key, slot->key));
	}
}

void instances_deinit(struct instances *instances)
{
	map_free_values(&instances->followed);
	map_free_values(&instances->by_key);
	map_free_values(&instances->programs);
}
