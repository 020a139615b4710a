#include "lang/interpreted/code_cache.h"

#include "base/budget.h"
#include "base/hash.h"
#include "lang/chain/plan.h"
#include "lang/interpreted/process_memory.h"

/* For a container that has no rival. */
#define MAX_BYTES (16 * MIB)
/* With its slot and what malloc adds. */
#define ENTRY_BYTES (sizeof(struct entry) + 64)
#define KEEP_IDLE_NS (60 * NS_PER_S)
/* When there is no room left, or there was nothing to read. */
#define KEEP_BRIEFLY_NS NS_PER_S
#define PAGE_BITS 12
/* A job cannot see how much room there is. What it leaves unread is asked for again. */
#define MAX_JOB_BYTES MIB

struct entry {
	struct pending reading;
	struct code_details details;
	uint32_t container;
	size_t bytes;
	uint64_t used_at; /* on the events' clock, which is the machine's */
};

struct question {
	struct entry *entry;
	struct chain_frame frame; /* its texts are not valid any more */
	struct code_details details;
	bool is_proven;
};

typedef VEC(struct question) question_list;

struct read_job {
	struct job job;
	struct code_cache *cache;
	struct interpreter interpreter;
	struct chain_start start;
	uint64_t bias;
	uint32_t pid;
	question_list questions;
};

/* Unrelated processes share an instance if its file has a fixed address. An absent page is one
 * process's own matter. */
static uint64_t key_of(const struct instance *instance, const struct address_space *space,
                       const struct chain_frame *frame)
{
	if (chain_frame_is_unnamed(frame))
		return hash_mix(hash_mix(0, space->pid), frame->kept[VAR_TAG] >> PAGE_BITS);
	return hash_mix(hash_mix(instance->key, space->container), frame->digest);
}

static void answer(const struct read_job *job, const struct chain_plan *plan,
                   const struct memory *memory, struct question *question)
{
	const struct chain_frame *frame = &question->frame;

	/* A name's page may be shared, and not yet mapped in this process. A read from here maps
	 * it, and so later samples have the name. */
	if (chain_frame_is_unnamed(frame)) {
		memory_word(memory, frame->kept[VAR_TAG]);
		memory_word(memory, frame->kept[VAR_TAG] + MAX_READ_BYTES);
		return;
	}
	if (!chain_frame_is_unchanged(plan, memory, &job->start, frame))
		return;
	job->interpreter.kind->read_details(&job->interpreter, memory, job->bias, frame,
	                                    &question->details);
	question->is_proven = chain_frame_is_unchanged(plan, memory, &job->start, frame);
}

static void read_run(struct job *untyped)
{
	struct read_job *job = (struct read_job *)untyped;
	struct process_memory memory = process_memory_of(untyped->machine, job->pid);
	auto_plan struct chain_plan plan = { 0 };
	size_t bytes = 0;

	job->interpreter.kind->plan(&job->interpreter, &plan);
	vec_each(question, &job->questions) {
		if (bytes < MAX_JOB_BYTES)
			answer(job, &plan, &memory.memory, question);
		bytes += code_details_bytes(&question->details);
	}
}

static void add_bytes(struct code_cache *cache, struct entry *entry, size_t bytes)
{
	entry->bytes += bytes;
	shares_take(&cache->bytes, entry->container, bytes);
}

static bool has_room(const struct code_cache *cache, uint32_t container)
{
	return shares_have_room(&cache->bytes, container,
	                        budget_bytes(BUDGET_JIT_NAMES, MAX_BYTES));
}

static void read_finish(struct job *untyped, bool stalled)
{
	struct read_job *job = (struct read_job *)untyped;

	vec_each(question, &job->questions) {
		struct entry *entry = question->entry;

		if (stalled || !question->is_proven || !has_room(job->cache, entry->container)) {
			pending_fail(&entry->reading, machine_now(untyped->machine));
			continue;
		}
		entry->details = question->details;
		question->details = (struct code_details){ 0 };
		add_bytes(job->cache, entry, code_details_bytes(&entry->details));
		pending_answer(&entry->reading);
	}
}

static void read_release(struct job *untyped)
{
	struct read_job *job = (struct read_job *)untyped;

	vec_each(question, &job->questions)
		code_details_deinit(&question->details);
	vec_free(&job->questions);
}

/* NULL if there is no room. */
static struct entry *find_or_add(struct code_cache *cache, uint64_t key, uint32_t container)
{
	struct entry *entry = map_get(&cache->by_key, key);

	if (entry)
		return entry;
	if (!has_room(cache, container)) {
		budget_ran_out(BUDGET_JIT_NAMES, MAX_BYTES);
		return NULL;
	}
	entry = xcalloc(1, sizeof(*entry));
	entry->container = container;
	add_bytes(cache, entry, ENTRY_BYTES);
	map_put(&cache->by_key, key, entry);
	return entry;
}

static bool is_due(const struct entry *entry, uint64_t now)
{
	return entry->reading.state == PENDING_UNASKED ||
	       (entry->reading.state == PENDING_FAILED &&
	        !pending_is_resting(&entry->reading, now));
}

static void submit(struct code_cache *cache, const struct instance *instance,
                   const struct address_space *space, question_list questions)
{
	static const struct job_class class = { "read code", QUICK_JOB_NS, false,
		                                read_run,    read_finish,  read_release };
	struct read_job job = { { .class = &class,
		                  .priority = PRIORITY_URGENT,
		                  .container = space->container,
		                  .subject = space->pid },
		                cache,
		                instance->interpreter,
		                instance_chain_start(instance),
		                instance->bias,
		                space->pid,
		                questions };

	machine_submit(cache->machine, xmemdup(&job, sizeof(job)));
}

struct pending *code_cache_fetch(struct code_cache *cache, const struct instance *instance,
                                 const struct address_space *space, const struct frame_chain *chain)
{
	question_list questions = { 0 };
	struct pending *awaited = NULL;

	vec_each(frame, &chain->frames) {
		if (!frame->kept[VAR_CODE] ||
		    (!chain_frame_is_unnamed(frame) && !instance->interpreter.kind->read_details))
			continue;

		struct entry *entry =
			find_or_add(cache, key_of(instance, space, frame), space->container);

		if (!entry)
			continue;
		entry->used_at = max_u64(entry->used_at, space->time);
		if (is_due(entry, space->time)) {
			pending_ask(&entry->reading);
			vec_push(&questions, (struct question){ entry, .frame = *frame });
		}
		if (pending_is_asked(&entry->reading) && !chain_frame_is_unnamed(frame))
			awaited = &entry->reading;
	}
	if (questions.len)
		submit(cache, instance, space, questions);
	return awaited && pending_is_asked(awaited) ? awaited : NULL;
}

const struct code_details *code_cache_find(const struct code_cache *cache,
                                           const struct instance *instance,
                                           const struct address_space *space,
                                           const struct chain_frame *frame)
{
	const struct entry *entry = map_get(&cache->by_key, key_of(instance, space, frame));

	return entry && entry->reading.state == PENDING_READY ? &entry->details : NULL;
}

static void drop(struct code_cache *cache, uint64_t key)
{
	struct entry *entry = map_remove(&cache->by_key, key);

	shares_return(&cache->bytes, entry->container, entry->bytes);
	code_details_deinit(&entry->details);
	free(entry);
}

void code_cache_tidy(struct code_cache *cache)
{
	uint64_t now = machine_now(cache->machine);

	map_each_copy(slot, &cache->by_key) {
		const struct entry *entry = slot->value;
		bool is_wanted =
			entry->reading.state == PENDING_READY && has_room(cache, entry->container);

		if (!pending_is_asked(&entry->reading) &&
		    now > entry->used_at + (is_wanted ? KEEP_IDLE_NS : KEEP_BRIEFLY_NS))
			drop(cache, slot->key);
	}
}

void code_cache_deinit(struct code_cache *cache)
{
	map_each_copy(slot, &cache->by_key)
		drop(cache, slot->key);
	map_deinit(&cache->by_key);
}
