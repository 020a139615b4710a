#include "source/perfdata/deferred_chains.h"

#include "base/buffer.h"
#include "base/number.h"
#include "base/vec.h"
#include "system/perf_abi.h"

#define WORD sizeof(uint64_t)
/* Past this, a sample goes on at once, without its user part. */
#define MAX_WAITING_BYTES (64 * MIB)

struct waiting_sample {
	struct event event; /* its kernel chain is in `kernel_chain` */
	struct buffer kernel_chain;
};

/* The samples of one thread since it entered the kernel. They share a cookie. */
struct waiting_thread {
	uint64_t cookie;
	VEC(struct waiting_sample) samples;
	struct buffer user_chain; /* empty until it has come */
};

bool is_deferred_chain(struct cursor record)
{
	return cur_u32(&record) == RECORD_CALLCHAIN_DEFERRED;
}

static size_t bytes_of(const struct waiting_sample *sample)
{
	return sizeof(*sample) + sample->kernel_chain.cap;
}

/* With an empty chain, the samples' cookie tells the pipeline that their user part is missing. */
static void release(struct deferred_chains *chains, struct waiting_thread *thread,
                    struct event_sink sink)
{
	vec_each(sample, &thread->samples) {
		sample->event.sample.kernel_chain = buffer_cursor(&sample->kernel_chain);
		sample->event.sample.user_chain = buffer_cursor(&thread->user_chain);
		event_send(sink, &sample->event);
		chains->bytes -= bytes_of(sample);
		buffer_deinit(&sample->kernel_chain);
	}
	vec_free(&thread->samples);
}

static void give_up(struct deferred_chains *chains, uint32_t tid, struct event_sink sink)
{
	struct waiting_thread *thread = map_remove(&chains->waiting_by_tid, tid);

	if (!thread)
		return;
	release(chains, thread, sink);
	chains->bytes -= sizeof(*thread) + thread->user_chain.cap;
	buffer_deinit(&thread->user_chain);
	free(thread);
}

/* NULL if there is no room. A new cookie shows that no record will come for the old one. */
static struct waiting_thread *thread_for(struct deferred_chains *chains, uint32_t tid,
                                         uint64_t cookie, struct event_sink sink)
{
	struct waiting_thread *thread = map_get(&chains->waiting_by_tid, tid);

	if (thread && thread->cookie == cookie)
		return thread;
	give_up(chains, tid, sink);
	if (chains->bytes > MAX_WAITING_BYTES)
		return NULL;
	thread = xcalloc(1, sizeof(*thread));
	thread->cookie = cookie;
	chains->bytes += sizeof(*thread);
	map_put(&chains->waiting_by_tid, tid, thread);
	return thread;
}

static void hold(struct deferred_chains *chains, struct waiting_thread *thread,
                 const struct event *event)
{
	struct waiting_sample sample = { .event = *event };
	struct cursor kernel_chain = event->sample.kernel_chain;

	sample.event.sample.user_stack = cur_make(NULL, 0);
	buffer_put(&sample.kernel_chain, kernel_chain.at, kernel_chain.left);
	chains->bytes += bytes_of(&sample);
	vec_push(&thread->samples, sample);
}

void deferred_chains_send(struct deferred_chains *chains, struct event *event,
                          struct event_sink sink)
{
	uint64_t cookie = event->sample.chain_cookie;
	/* With registers it has a copy of its stack too, and needs no chain. */
	struct waiting_thread *thread = cookie && !event->sample.registers
	                                        ? thread_for(chains, event->tid, cookie, sink)
	                                        : NULL;

	if (thread && !thread->user_chain.len && chains->bytes <= MAX_WAITING_BYTES) {
		hold(chains, thread, event);
		return;
	}
	if (thread)
		event->sample.user_chain = buffer_cursor(&thread->user_chain);
	event_send(sink, event);
}

static void take_chain(struct deferred_chains *chains, uint32_t tid, struct cursor record,
                       struct event_sink sink)
{
	struct cursor body = cur_from(record, sizeof(struct perf_event_header));
	struct waiting_thread *thread = thread_for(chains, tid, cur_u64(&body), sink);
	uint64_t count = cur_u64(&body);

	/* Each event that asks for the records gets one. */
	if (!thread || thread->user_chain.cap || count > body.left / WORD)
		return;
	buffer_put(&thread->user_chain, body.at, count * WORD);
	chains->bytes += thread->user_chain.cap;
	release(chains, thread, sink);
}

void deferred_chains_see(struct deferred_chains *chains, const struct event *event,
                         struct cursor record, struct event_sink sink)
{
	if (is_deferred_chain(record))
		take_chain(chains, event->tid, record, sink);
	/* After an exec, the chain would be the new program's. */
	else if (event->type == EVENT_EXIT || (event->type == EVENT_COMM && event->comm.is_exec))
		give_up(chains, event->tid, sink);
}

void deferred_chains_finish(struct deferred_chains *chains, struct event_sink sink)
{
	map_each_copy(slot, &chains->waiting_by_tid)
		give_up(chains, (uint32_t)slot->key, sink);
	map_deinit(&chains->waiting_by_tid);
}
