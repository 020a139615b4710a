#include "record/sampling.h"

#include "base/number.h"
#include "lang/jit/jit.h"
#include "source/ptrace/ptrace_options.h"

#define MAX_LEASES 512
#define ASKING_INTERVAL_NS (500 * NS_PER_MS)

/* It has no events, but keeps the options and the notes as for any recording. */
static void init_without_events(struct sampler *sampler, const struct sampler_options *options,
                                const struct sampling_setup *setup)
{
	sampler_deinit(sampler);
	*sampler = (struct sampler){ options, &setup->host->home, .max_held_fds = setup->max_fds,
		                     .program = -1 };
}

static int open_ptrace(struct sampling *sampling, const struct sampler_options *options,
                       const struct sampling_setup *setup, struct error *err)
{
	init_without_events(&sampling->sampler, options, setup);
	cpus_online(setup->host->home.root, &sampling->sampler.cpus);
	return ptrace_source_init(&sampling->ptrace, &sampling->sampler,
	                          &sampling->pipeline.samples, err);
}

/* Threads are not stopped unasked for days on end, nor all over a machine. */
static bool needs_consent(const struct sampler_options *options, const struct sampling_setup *setup)
{
	return options->is_always_on || options->only_counts ||
	       (options->whole_machine && !options->cgroups.len && !setup->containers->len &&
	        !host_hides_processes(setup->host));
}

/* `err` comes with the refusal of perf events. */
static int turn_to_ptrace(struct sampling *sampling, const struct sampler_options *options,
                          const struct sampling_setup *setup, struct error *err)
{
	struct error second;

	if (!sampling->sampler.is_refused || options->choice != SAMPLER_AUTO ||
	    ptrace_options_check(options, &second) < 0)
		return -1;
	if (needs_consent(options, setup))
		return err_fix(err, "or add --sampler ptrace, which stops running threads briefly");
	if (open_ptrace(sampling, options, setup, &second) == 0)
		return 0;
	return err_fix(err, "ptrace cannot stand in: %s", second.text);
}

int sampling_open(struct sampling *sampling, const struct sampler_options *options,
                  const struct sampling_setup *setup, struct error *err)
{
	if (options->choice == SAMPLER_PTRACE)
		return open_ptrace(sampling, options, setup, err);
	if (setup->is_snapshot) {
		init_without_events(&sampling->sampler, options, setup);
		return snapshot_source_init(&sampling->snapshot, &sampling->sampler.info,
		                            &sampling->pipeline.samples, options,
		                            &setup->host->home, err);
	}
	if (sampler_init(&sampling->sampler, options, &setup->host->home, setup->max_fds, err) < 0)
		return turn_to_ptrace(sampling, options, setup, err);
	return sampler_attach(&sampling->sampler, err);
}

static void connect_events(struct sampling *sampling, const struct sampling_setup *setup)
{
	const struct sampler_options *options = sampling->sampler.options;
	struct pipeline *pipeline = &sampling->pipeline;

	perf_source_init(&sampling->perf, &sampling->sampler);
	if (!options->skips_languages && !options->only_counts && !setup->trace)
		bpf_taker_init(&sampling->chains, &sampling->sampler, setup->host->own_pid_inode);
	pipeline_init(pipeline, &sampling->perf.source, setup->machine, setup->containers);
	if (sampler_has_probes(options)) {
		probe_source_init(&sampling->probes, &sampling->perf, &pipeline->timeline,
		                  setup->containers);
		pipeline->source = &sampling->probes.source;
	} else if (setup->trace) {
		branch_source_init(&sampling->branches, &sampling->perf, setup->trace);
		pipeline->source = &sampling->branches.source;
	}
	if (options->off_cpu) {
		sleeper_source_init(&sampling->sleepers, pipeline->source, &pipeline->samples,
		                    options);
		pipeline->source = &sampling->sleepers.source;
	}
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
	if (setup->is_snapshot || sampling_uses_ptrace(sampling))
		pipeline_init(pipeline,
		              setup->is_snapshot ? &sampling->snapshot.source
		                                 : &sampling->ptrace.source,
		              setup->machine, setup->containers);
	else
		connect_events(sampling, setup);
	vec_push(&pipeline->languages,
	         jit_language_create(pipeline->machine, &pipeline->timeline.tasks,
	                             setup->jvm_attach ? JIT_ATTACHES : JIT_FOLLOWS));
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

bool sampling_targets_have_ended(struct sampling *sampling)
{
	const struct sampler_options *options = sampling->sampler.options;

	if (sampling->pipeline.source == &sampling->snapshot.source)
		return !sampling->snapshot.census.unfinished;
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
	return proc_have_ended(sampling->sampler.home, &options->pids, false) &&
	       proc_have_ended(sampling->sampler.home, &options->tids, true);
}
