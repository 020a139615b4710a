/* A thread is read some time after the start, and the events that tell whether it ran before that
 * may still be in a ring. So a reading counts only once the events up to its time have passed, and
 * none was that thread's. From then on, the thread's next switch ends its wait like any other.
 *
 * A thread that is found runnable may be on a CPU or in a run queue, and its next event tells
 * which: only one that waits is switched in. /proc has no stack for it. */
#include "source/snapshot/sleeper_source.h"

#include "base/number.h"

#define MIN_TELLING_FREQUENCY 50

static void keep_runnable(struct sleeper_source *sleepers, const struct subject *subject,
                          uint64_t since)
{
	struct event event = { EVENT_SAMPLE, subject->request.pid, subject->request.tid,
		               .time = since, .kind = sleepers->census.kind };

	free(map_put(&sleepers->runnable, event.tid, xmemdup(&event, sizeof(event))));
}

/* `was_queued` is whether it has had no CPU since it was found runnable. */
static void settle_runnable(struct sleeper_source *sleepers, uint32_t tid, bool was_queued)
{
	auto_free struct event *event = map_remove(&sleepers->runnable, tid);

	if (!event || !was_queued || sleepers->had_loss)
		return;
	event_send(sleepers->sink, event);
	event->type = EVENT_SWITCH;
	event->context_switch.is_out = event->context_switch.is_preempted = true;
	event_send(sleepers->sink, event);
}

/* A thread that kept its CPU throughout would then have had a sample. */
static bool samples_all_cpu_time(const struct source_info *info)
{
	vec_each(kind, &info->kinds) {
		if ((kind->row.unit == UNIT_NANOSECONDS || kind->row.unit == UNIT_CYCLES) &&
		    kind->row.frequency >= MIN_TELLING_FREQUENCY && !event_has_one_mode(&kind->row))
			return true;
	}
	return false;
}

static void send_wait(struct sleeper_source *sleepers, struct subject *subject)
{
	struct event event = census_event(&sleepers->census, subject);
	enum thread_gap gap = subject->reading.gap;

	sleepers->was_denied |= gap == THREAD_GAP_DENIED;
	sleepers->unread += gap == THREAD_GAP_DENIED || gap == THREAD_GAP_STALLED;
	/* Its switches may be among what was lost. */
	if (!sleepers->had_loss)
		event.time = sleepers->started_at;
	if (event.sample.registers)
		event_send(sleepers->sink, &event);
	else if (subject->reading.state == 'R')
		keep_runnable(sleepers, subject, subject->reading.time);
	census_dismiss(&sleepers->census, subject);
}

/* Its walk may have lacked a file until now, but it holds for the wait that ends here. */
static void see_running(struct sleeper_source *sleepers, const struct event *event)
{
	struct subject *subject = map_get(&sleepers->census.subjects, event->tid);

	if (!subject || subject->state == SUBJECT_DONE || event->time < sleepers->started_at)
		return;
	if (event->type != EVENT_SAMPLE &&
	    (subject->reading.copy.registers.known || subject->reading.state == 'R') &&
	    !sleepers->had_loss && subject->reading.time < event->time) {
		send_wait(sleepers, subject);
		return;
	}
	if (event->type == EVENT_WAKEUP)
		keep_runnable(sleepers, subject, event->time);
	census_dismiss(&sleepers->census, subject);
}

static void end_round(struct sleeper_source *sleepers, uint64_t time)
{
	struct census *census = &sleepers->census;
	size_t unfinished = census->unfinished;

	census_each_held(subject, census)
	{
		if (subject->reading.time < time &&
		    (census_try(census, subject) || census->samples->is_ending))
			send_wait(sleepers, subject);
	}
	if (census->samples->is_ending) {
		map_each_copy(slot, &sleepers->runnable)
			settle_runnable(sleepers, (uint32_t)slot->key,
			                samples_all_cpu_time(sleepers->source.info));
	}
	/* The loss may have come after a reading, so those waits are in doubt as the others are. */
	if (sleepers->had_loss && census->unfinished < unfinished)
		event_send(sleepers->sink, &(struct event){ EVENT_LOST, .lost = 0 });
}

static void take_event(void *context, struct event *event)
{
	struct sleeper_source *sleepers = context;

	if (event->type == EVENT_SAMPLE ||
	    (event->type == EVENT_WAKEUP && sleepers->source.info->tells_wakeups) ||
	    (event->type == EVENT_SWITCH && !event->context_switch.is_out))
		see_running(sleepers, event);
	else if (event->type == EVENT_LOST)
		sleepers->had_loss = true;
	else if (event->type == EVENT_ROUND)
		end_round(sleepers, event->time);
	if (event->type == EVENT_SAMPLE || event->type == EVENT_SWITCH)
		settle_runnable(sleepers, event->tid,
		                event->type == EVENT_SWITCH && !event->context_switch.is_out);
	event_send(sleepers->sink, event);
}

static struct event_sink pass_through(struct sleeper_source *sleepers, struct event_sink sink)
{
	sleepers->sink = sink;
	return sleepers->census.unfinished || sleepers->runnable.len
	               ? (struct event_sink){ take_event, sleepers }
	               : sink;
}

static void drain(struct source *source, enum drain drain, struct event_sink sink)
{
	struct sleeper_source *sleepers = (struct sleeper_source *)source;

	sleepers->inner->drain(sleepers->inner, drain, pass_through(sleepers, sink));
}

static void add_fds(struct source *source, enum drain drain, pollfd_list *fds)
{
	struct source *inner = ((struct sleeper_source *)source)->inner;

	inner->add_fds(inner, drain, fds);
}

static int start(struct source *source, struct error *err)
{
	struct sleeper_source *sleepers = (struct sleeper_source *)source;
	int status = sleepers->inner->start(sleepers->inner, err);

	if (status != 0)
		return status;
	sleepers->started_at = machine_now(sleepers->census.samples->timeline->machine);
	return census_start(&sleepers->census, err);
}

static int stop(struct source *source, struct event_sink sink, struct error *err)
{
	struct sleeper_source *sleepers = (struct sleeper_source *)source;
	int status = sleepers->inner->stop(sleepers->inner, pass_through(sleepers, sink), err);

	sleepers->unread += sleepers->census.unfinished;
	map_free_values(&sleepers->runnable);
	return status;
}

void sleeper_source_add_notes(const struct sleeper_source *sleepers, name_list *notes)
{
	if (sleepers->unread)
		vec_push(notes,
		         xasprintf("%zu threads that may have slept throughout are missing: %s",
		                   sleepers->unread,
		                   sleepers->was_denied ? "to read them, record with CAP_SYS_PTRACE"
		                                        : "they could not be read in time"));
}

void sleeper_source_init(struct sleeper_source *sleepers, struct source *inner,
                         struct samples *samples, const struct sampler_options *options)
{
	*sleepers = (struct sleeper_source){ { inner->info, start, add_fds, drain, stop },
		                             .inner = inner,
		                             .census = { samples, options, thread_read } };
	vec_each(kind, &inner->info->kinds) {
		if (kind->row.unit == UNIT_WAITING)
			sleepers->census.kind = (uint32_t)(kind - inner->info->kinds.items);
	}
}
