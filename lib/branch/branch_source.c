/* A round takes the engine's batches first and the side-band second, so that no batch misses its
 * mappings. The batches are sent in the order of time, just before the round's end. */
#include "branch/branch_source.h"

#include "base/alloc.h"
#include "base/number.h"

static void keep_batch(void *context, struct event *batch)
{
	struct branch_source *branches = context;
	struct cursor records = batch->branches.records;
	struct event *copy = xmalloc(sizeof(*copy) + records.left);

	*copy = *batch;
	if (records.left)
		copy->branches.records.at = memcpy(copy + 1, records.at, records.left);
	order_push(&branches->batches, batch->time, copy);
}

static void take_event(void *context, struct event *event)
{
	struct branch_source *branches = context;
	struct branch_trace *trace = branches->trace;

	if (event->type == EVENT_FORK && trace->engine->follow)
		trace->engine->follow(trace, event->pid, event->tid);
	if (event->type == EVENT_ROUND) {
		for (struct event *batch; (batch = order_pop(&branches->batches, UINT64_MAX));) {
			event_send(branches->sink, batch);
			free(batch);
		}
		event->time = min_u64(event->time, trace->horizon);
	}
	event_send(branches->sink, event);
}

static void drain(struct source *source, enum drain drain, struct event_sink sink)
{
	struct branch_source *branches = (struct branch_source *)source;
	struct source *perf = &branches->perf->source;

	branches->sink = sink;
	if (drain == DRAIN_ROUND)
		branches->trace->engine->drain(branches->trace);
	perf->drain(perf, drain, (struct event_sink){ take_event, branches });
}

static void add_fds(struct source *source, enum drain drain, pollfd_list *fds)
{
	struct branch_source *branches = (struct branch_source *)source;

	branches->perf->source.add_fds(&branches->perf->source, drain, fds);
	if (drain == DRAIN_ROUND && !branches->trace->has_ended)
		poll_for_input(fds, branches->trace->fd);
}

static int check_failure(const struct branch_trace *trace, struct error *err)
{
	if (!trace->failure.text[0])
		return 0;
	*err = trace->failure;
	return -1;
}

static int start(struct source *source, struct error *err)
{
	struct branch_source *branches = (struct branch_source *)source;
	struct perf_source *perf = branches->perf;

	perf->source.start(&perf->source, err);
	branches->trace->engine->start(branches->trace, perf->sampler->features);
	return check_failure(branches->trace, err);
}

static int stop(struct source *source, struct event_sink sink, struct error *err)
{
	struct branch_source *branches = (struct branch_source *)source;
	struct source *perf = &branches->perf->source;

	branches->trace->engine->stop(branches->trace);
	branches->sink = sink;
	perf->stop(perf, (struct event_sink){ take_event, branches }, err);
	order_deinit(&branches->batches);
	return check_failure(branches->trace, err);
}

void branch_source_init(struct branch_source *branches, struct perf_source *perf,
                        struct branch_trace *trace)
{
	*branches = (struct branch_source){ { perf->source.info, start, add_fds, drain, stop },
		                            .perf = perf,
		                            .trace = trace };
	trace->sink = (struct event_sink){ keep_batch, branches };
}
