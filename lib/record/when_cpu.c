#include "record/when_cpu.h"
#include "record/container_check.h"

#define WATCH_FREQUENCY 97
#define TICKS_PER_S 10
/* A thread that has a core to itself still loses a few samples to interrupts and to us. */
#define TOLERANCE 0.95

static void start_over(struct pipeline *pipeline, struct profile *scratch)
{
	pipeline_tidy(pipeline);
	profile_deinit(scratch);
	profile_init(scratch);
	pipeline_begin_segment(pipeline, scratch, 0);
}

/* Samples miss threads that are shorter than a period, so the kernel's accounting goes first. That
 * cannot choose by --container, and of whole CPUs the samples tell more exactly. */
static double seconds_used(const struct sampling *sampling)
{
	const struct pipeline *pipeline = &sampling->pipeline;
	struct cpu_meter *meter = pipeline->source->info->meter;
	struct cpu_reading reading;

	if (sampling_uses_ptrace(sampling))
		return (double)sampling->ptrace.table.sums.seen_ns / NS_PER_S;
	if (meter && meter->scope == ACCOUNT_TARGET && !pipeline->samples.containers->len &&
	    meter->read(meter, &reading))
		return (double)reading.cpu_ns / NS_PER_S;
	return (double)pipeline->samples.count /
	       (double)sampling->sampler.events.items[0].attr.sample_freq;
}

/* The window is the last second, and moves by ticks. */
static int count_until_busy(struct sampling *sampling, struct profile *scratch, double cores,
                            struct error *err)
{
	struct pipeline *pipeline = &sampling->pipeline;
	double used[TICKS_PER_S] = { 0 };
	uint64_t times[TICKS_PER_S] = { 0 };

	for (size_t tick = 0;; tick = (tick + 1) % TICKS_PER_S) {
		uint64_t deadline = monotonic_ns() + NS_PER_S / TICKS_PER_S;

		if (!tick)
			start_over(pipeline, scratch);
		while (monotonic_ns() < deadline && !pipeline->signal)
			pipeline_step(pipeline, deadline);
		if (pipeline->signal || sampling_targets_have_ended(sampling))
			return err_set(
				err, 0,
				"%s before the target used %g cores, so nothing was recorded; "
				"try a lower --when-cpu",
				pipeline->signal ? "stopped" : "it ended", cores);

		double total = seconds_used(sampling);
		double seconds =
			times[tick] ? (double)(pipeline->round_at - times[tick]) / NS_PER_S : 1;

		if (total - used[tick] >= TOLERANCE * cores * seconds)
			return 0;
		used[tick] = total;
		times[tick] = pipeline->round_at;
	}
}

/* The recording goes on with the same machine, so no job of this pipeline may be left. It has
 * opened no file, so releasing it makes no new one. */
static int watch(struct sampling *sampling, struct sampling_setup *setup, double cores,
                 struct error *err)
{
	struct profile scratch;

	if (cores > (double)sampling->sampler.cpus.len)
		return err_usage(err, "this machine has only %zu CPUs; give --when-cpu fewer cores",
		                 sampling->sampler.cpus.len);
	profile_init(&scratch);
	if (sampling_connect(sampling, setup, err) < 0 ||
	    pipeline_start(&sampling->pipeline, err) < 0 ||
	    containers_check(&sampling->pipeline.groups, setup->containers, setup->show_note, err) <
	            0 ||
	    count_until_busy(sampling, &scratch, cores, err) < 0)
		return -1;
	sampling->ptrace.table.has_stopped = true;
	while (setup->machine->awaited_jobs) {
		poll(NULL, 0, 1);
		setup->machine->collect(setup->machine);
	}
	pipeline_deinit(&sampling->pipeline);
	profile_deinit(&scratch);
	return 0;
}

int sampling_await_load(const struct sampler_options *target, struct sampling_setup *setup,
                        double cores, struct error *err)
{
	struct event_spec clock = { 0 };
	struct sampler_options slow = {
		.choice = target->choice,
		.events = { &clock, 1, 1 },
		.frequency = WATCH_FREQUENCY,
		.call_graph = CALL_GRAPH_NONE,
		.only_counts = true,
		.cpus = target->cpus,
		.whole_machine = target->whole_machine,
		.pids = target->pids,
		.tids = target->tids,
		.cgroups = target->cgroups,
	};
	struct sampling sampling = { 0 };

	event_spec_use_clock(&clock);

	bool failed = sampling_open(&sampling, &slow, setup, err) < 0 ||
	              watch(&sampling, setup, cores, err) < 0;

	perf_source_deinit(&sampling.perf);
	ptrace_source_deinit(&sampling.ptrace);
	sampler_deinit(&sampling.sampler);
	return failed ? -1 : 0;
}
