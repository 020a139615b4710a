#include "record/sampling.h"

#include "base/number.h"
#include "lang/jit/jit.h"

#define MAX_LEASES 512
#define ASKING_INTERVAL_NS (500 * NS_PER_MS)
#define WATCH_FREQUENCY 97
#define TICKS_PER_S 10
/* A thread that has a core to itself still loses a few samples to interrupts and to us. */
#define TOLERANCE 0.95

int sampling_open(struct sampling *sampling, const struct sampler_options *options,
                  const struct sampling_setup *setup, struct error *err)
{
	if (sampler_init(&sampling->sampler, options, &setup->host->home, setup->max_fds, err) < 0)
		return -1;
	return sampler_attach(&sampling->sampler, err);
}

int sampling_connect(struct sampling *sampling, struct sampling_setup *setup, struct error *err)
{
	const struct sampler_options *options = sampling->sampler.options;
	struct pipeline *pipeline = &sampling->pipeline;

	if (!setup->machine)
		setup->machine =
			live_machine_create(setup->host, setup->naming, setup->signal_fd, err);
	if (!setup->machine)
		return -1;
	setup->machine->max_leases = options->only_counts ? 0 : min_u64(setup->max_fds, MAX_LEASES);
	perf_source_init(&sampling->perf, &sampling->sampler);
	pipeline_init(pipeline, &sampling->perf.source, setup->machine, setup->containers);
	if (sampler_has_probes(options)) {
		probe_source_init(&sampling->probes, &sampling->perf, &pipeline->timeline,
		                  setup->containers);
		pipeline->source = &sampling->probes.source;
	} else if (setup->trace) {
		branch_source_init(&sampling->branches, &sampling->perf, setup->trace);
		pipeline->source = &sampling->branches.source;
	}
	vec_push(&pipeline->languages, jit_language_create(pipeline->machine, setup->jvm_attach));
	return 0;
}

static bool is_any_alive(const struct sampling *sampling, const pid_list *ids, bool are_threads)
{
	const struct tasks *tasks = &sampling->pipeline.timeline.tasks;

	vec_each(id, ids) {
		const struct thread *thread = map_get(&tasks->threads, *id);

		if (thread &&
		    (are_threads ? !thread->has_exited : thread->process->living_threads > 0))
			return true;
		if (!thread && !are_threads && map_get(&tasks->processes, *id))
			return true;
		/* Without /proc a task is unknown until its first event. */
		if (!thread && sampling->sampler.home->proc < 0 && !pid_is_unused(*id))
			return true;
	}
	return false;
}

static bool have_all_ended(const struct ns_home *home, const pid_list *ids, bool are_threads)
{
	vec_each(id, ids) {
		if (!proc_has_ended(home, *id, are_threads))
			return false;
	}
	return true;
}

bool sampling_targets_have_ended(struct sampling *sampling)
{
	const struct sampler_options *options = sampling->sampler.options;

	if (!options->pids.len && !options->tids.len)
		return false;
	if (!is_any_alive(sampling, &options->pids, false) &&
	    !is_any_alive(sampling, &options->tids, true))
		return true;
	if (sampling->pipeline.round_at < sampling->targets_asked_at + ASKING_INTERVAL_NS)
		return false;
	/* A thread that was already exiting when we attached is listed in /proc, but sends no exit
	 * record. */
	sampling->targets_asked_at = sampling->pipeline.round_at;
	return have_all_ended(sampling->sampler.home, &options->pids, false) &&
	       have_all_ended(sampling->sampler.home, &options->tids, true);
}

static void start_over(struct pipeline *pipeline, struct profile *scratch)
{
	pipeline_tidy(pipeline);
	profile_deinit(scratch);
	profile_init(scratch);
	pipeline_begin_segment(pipeline, scratch, 0);
}

/* The window is the last second, and moves by ticks. */
static int count_until_busy(struct sampling *sampling, struct profile *scratch, double cores,
                            struct error *err)
{
	struct pipeline *pipeline = &sampling->pipeline;
	double rate = (double)sampling->sampler.events.items[0].attr.sample_freq;
	uint64_t counts[TICKS_PER_S] = { 0 };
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

		uint64_t count = pipeline->samples.count;
		double seconds =
			times[tick] ? (double)(pipeline->round_at - times[tick]) / NS_PER_S : 1;

		if ((double)(count - counts[tick]) >= TOLERANCE * cores * rate * seconds)
			return 0;
		counts[tick] = count;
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
	    count_until_busy(sampling, &scratch, cores, err) < 0)
		return -1;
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

	sampler_deinit(&sampling.sampler);
	return failed ? -1 : 0;
}
