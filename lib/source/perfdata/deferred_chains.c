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
static void release(struct deferred_chains *chains, uint32_t tid, struct cursor user_chain,
                    struct event_sink sink)
{
	struct waiting_thread *thread = map_remove(&chains->waiting_by_tid, tid);

	if (!thread)
		return;
	vec_each(sample, &thread->samples) {
		sample->event.sample.kernel_chain = buffer_cursor(&sample->kernel_chain);
		sample->event.sample.user_chain = user_chain;
		event_send(sink, &sample->event);
		chains->bytes -= bytes_of(sample);
		buffer_deinit(&sample->kernel_chain);
	}
	vec_free(&thread->samples);
	free(thread);
}

static void give_up(struct deferred_chains *chains, uint32_t tid, struct event_sink sink)
{
	release(chains, tid, cur_make(NULL, 0), sink);
}

static bool hold(struct deferred_chains *chains, const struct event *event, struct event_sink sink)
{
	struct waiting_thread *thread = map_get(&chains->waiting_by_tid, event->tid);
	struct waiting_sample sample = { .event = *event };
	struct cursor kernel_chain = event->sample.kernel_chain;

	/* A new cookie shows that the record for the old one was lost. */
	if (thread && thread->cookie != event->sample.chain_cookie) {
		give_up(chains, event->tid, sink);
		thread = NULL;
	}
	if (chains->bytes > MAX_WAITING_BYTES)
		return false;
	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		thread->cookie = event->sample.chain_cookie;
		map_put(&chains->waiting_by_tid, event->tid, thread);
	}
	sample.event.sample.user_stack = cur_make(NULL, 0);
	buffer_put(&sample.kernel_chain, kernel_chain.at, kernel_chain.left);
	chains->bytes += bytes_of(&sample);
	vec_push(&thread->samples, sample);
	return true;
}

static void take_chain(struct deferred_chains *chains, uint32_t tid, struct cursor record,
                       struct event_sink sink)
{
	const struct waiting_thread *thread = map_get(&chains->waiting_by_tid, tid);
	struct cursor body = cur_from(record, sizeof(struct perf_event_header));
	uint64_t cookie = cur_u64(&body);
	uint64_t count = cur_u64(&body);

	if (thread && thread->cookie == cookie && count <= body.left / WORD)
		release(chains, tid, cur_slice(&body, count * WORD), sink);
}

bool deferred_chains_take(struct deferred_chains *chains, const struct event *event,
                          struct cursor record, struct event_sink sink)
{
	switch (event->type) {
	case EVENT_SAMPLE:
		/* With registers it has a copy of its stack too, and needs no chain. */
		return event->sample.chain_cookie && !event->sample.registers &&
		       hold(chains, event, sink);
	case EVENT_OTHER:
		if (is_deferred_chain(record))
			take_chain(chains, event->tid, record, sink);
		return true;
	case EVENT_COMM:
		/* After an exec, the chain would be the new program's. */
		if (event->comm.is_exec)
			give_up(chains, event->tid, sink);
		return false;
	case EVENT_EXIT:
		give_up(chains, event->tid, sink);
		return false;
	default:
		return false;
	}
}

void deferred_chains_finish(struct deferred_chains *chains, struct event_sink sink)
{
	map_each_copy(slot, &chains->waiting_by_tid)
		give_up(chains, (uint32_t)slot->key, sink);
	map_deinit(&chains->waiting_by_tid);
}
