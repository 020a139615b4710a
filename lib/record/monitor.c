#include "record/monitor.h"

#include "record/detached.h"

int monitor_open(struct monitor *monitor, const struct sampler_options *target, uint64_t frequency,
                 const struct sampling_setup *setup, struct error *err)
{
	*monitor = (struct monitor){ .options = { .choice = target->choice,
		                                  .events = { &monitor->clock, 1, 1 },
		                                  .frequency = frequency,
		                                  .call_graph = CALL_GRAPH_NONE,
		                                  .only_counts = true,
		                                  .cpus = target->cpus,
		                                  .whole_machine = target->whole_machine,
		                                  .pids = target->pids,
		                                  .tids = target->tids,
		                                  .cgroups = target->cgroups } };
	event_spec_use_clock(&monitor->clock);
	return sampling_open(&monitor->sampling, &monitor->options, setup, err);
}

int monitor_start(struct monitor *monitor, struct sampling_setup *setup, struct error *err)
{
	profile_init(&monitor->scratch);
	if (sampling_connect(&monitor->sampling, setup, err) < 0)
		return -1;
	return pipeline_start(&monitor->sampling.pipeline, err);
}

void monitor_tidy(struct monitor *monitor)
{
	detached_find_strays(&monitor->sampling.sampler.info, &monitor->sampling.pipeline.timeline);
	pipeline_tidy(&monitor->sampling.pipeline);
	profile_deinit(&monitor->scratch);
	profile_init(&monitor->scratch);
	pipeline_begin_segment(&monitor->sampling.pipeline, &monitor->scratch, 0);
}

/* The pipeline has opened no file, so releasing it makes no new job. */
void monitor_finish(struct monitor *monitor)
{
	struct machine *machine = monitor->sampling.pipeline.machine;

	monitor->sampling.ptrace.table.has_stopped = true;
	while (machine->awaited_jobs) {
		poll(NULL, 0, 1);
		machine->collect(machine);
	}
	pipeline_deinit(&monitor->sampling.pipeline);
	profile_deinit(&monitor->scratch);
}

void monitor_close(struct monitor *monitor)
{
	perf_source_deinit(&monitor->sampling.perf);
	ptrace_source_deinit(&monitor->sampling.ptrace);
	sampler_deinit(&monitor->sampling.sampler);
}
