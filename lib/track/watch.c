#include "track/watch.h"

#include "base/clock.h"

#define WATCH_FREQUENCY 97
#define TICKS_PER_S 10
/* A thread that has a core to itself still loses a few samples to interrupts and to us. */
#define TOLERANCE 0.95

/* The window is the last second, and moves by ticks. */
static int await_load(struct capture *capture, double cores, struct stop_signals *signals,
                      struct error *err)
{
	double rate = (double)capture->sampler->events.items[0].attr.sample_freq;
	uint64_t counts[TICKS_PER_S] = { 0 };
	uint64_t times[TICKS_PER_S] = { 0 };

	for (size_t tick = 0;; tick = (tick + 1) % TICKS_PER_S) {
		uint64_t deadline = monotonic_ns() + NS_PER_S / TICKS_PER_S;

		while (monotonic_ns() < deadline && !stop_signals_have_come(signals))
			capture_step(capture, signals->fd, deadline);
		if (signals->received || listed_tasks_have_ended(capture))
			return err_set(
				err, 0,
				"%s before the target used %g cores, so nothing was recorded; "
				"try a lower --when-cpu",
				signals->received ? "stopped" : "it ended", cores);

		double seconds =
			times[tick] ? (double)(capture->drained_at - times[tick]) / NS_PER_S : 1;

		if ((double)(capture->counted - counts[tick]) >= TOLERANCE * cores * rate * seconds)
			return 0;
		counts[tick] = capture->counted;
		times[tick] = capture->drained_at;
		if (!tick)
			capture_tidy(capture);
	}
}

static int watch(struct sampler *sampler, const struct watch_options *options,
                 struct stop_signals *signals, struct error *err)
{
	struct segment unused = { 0 };
	struct capture capture = { 0 };
	struct capture_options counting = { .sampler = sampler,
		                            .host = options->host,
		                            .segment = &unused,
		                            .containers = options->containers,
		                            .only_counts = true };

	if (options->cores > (double)sampler->cpus.len)
		return err_usage(err, "this machine has only %zu CPUs; give --when-cpu fewer cores",
		                 sampler->cpus.len);

	int status = capture_init(&capture, &counting, err);

	if (status == 0) {
		capture_scan(&capture);
		capture_start(&capture);
		status = await_load(&capture, options->cores, signals, err);
	}
	capture_deinit(&capture);
	return status;
}

int watch_until_busy(const struct watch_options *options, struct stop_signals *signals,
                     struct error *err)
{
	const struct sampler_options *target = options->target;
	struct event_spec clock = { 0 };
	struct sampler_options slow = {
		.events = { &clock, 1, 1 },
		.frequency = WATCH_FREQUENCY,
		.call_graph = CALL_GRAPH_NONE,
		.cpus = target->cpus,
		.whole_machine = target->whole_machine,
		.pids = target->pids,
		.tids = target->tids,
		.cgroups = target->cgroups,
	};
	struct sampler sampler;

	event_spec_use_clock(&clock);

	bool failed = sampler_init(&sampler, &slow, &options->host->home, options->max_held_fds,
	                           err) < 0 ||
	              sampler_attach(&sampler, err) < 0 ||
	              watch(&sampler, options, signals, err) < 0;

	sampler_deinit(&sampler);
	return failed ? -1 : 0;
}
