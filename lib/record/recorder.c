/* A recording has three phases. `prepare` does what can fail for lack of a right or a resource,
 * before any file is replaced. `start` scans the processes, writes the first chunks and lets the
 * COMMAND go. `record` steps the pipeline, and once a second encodes what is new in the profile and
 * gives it to the writer. */
#include "record/recorder.h"

#include <libgen.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/budget.h"
#include "base/number.h"
#include "base/system_name.h"
#include "record/container_check.h"
#include "record/launch.h"
#include "record/live_machine.h"
#include "record/when_cpu.h"
#include "store/encoder.h"

#define FLUSH_INTERVAL_NS NS_PER_S
#define MAX_UNWRITTEN_BYTES (64 * MIB)
/* A profile with more rows than this ends its segment, and a new one takes over. */
#define MAX_SEGMENT_ROWS 400000
/* A guess, with its share of strings and of hash tables. */
#define BYTES_PER_ROW 100ULL
/* Our two readings of the clocks differ by far less. */
#define CLOCK_STEP_NS (500 * NS_PER_MS)
#define TO_READ_TARGETS                                                                            \
	(CAPABILITY_BIT(DAC_READ_SEARCH) | CAPABILITY_BIT(SYS_PTRACE) |                            \
	 CAPABILITY_BIT(SYS_ADMIN) | CAPABILITY_BIT(SYS_CHROOT) |                                  \
	 CAPABILITY_BIT(CHECKPOINT_RESTORE) | CAPABILITY_BIT(SYSLOG) | CAPABILITY_BIT(PERFMON))
#define TO_WRITE_AS_OTHERS (CAPABILITY_BIT(DAC_OVERRIDE) | CAPABILITY_BIT(FOWNER))

struct recorder {
	struct recorder_options *options;
	struct recorder_outcome *outcome;
	struct launch launch;
	struct host_view host;
	struct sampling_setup setup;
	struct sampling sampling;
	struct pipeline *pipeline; /* the sampling's */
	struct profile profile;
	struct encoder encoder;
	struct output output;
	uint64_t start_time;
	uint64_t started_at; /* these three on the monotonic clock */
	uint64_t flushed_at;
	uint64_t rotates_at; /* UINT64_MAX: never */
	bool has_told_of_rings;
};

static bool is_ours_to_write(const char *path)
{
	struct stat st;

	return stat(path, &st) < 0 || (st.st_uid == geteuid() && (st.st_mode & S_IWUSR));
}

static bool output_is_ours(const char *path)
{
	if (!path || strcmp(path, "-") == 0)
		return true;

	auto_free char *directory = xstrdup(path);
	auto_free char *old_path = xasprintf("%s.old", path);

	return is_ours_to_write(path) && is_ours_to_write(old_path) &&
	       is_ours_to_write(dirname(directory));
}

uint64_t needed_while_recording(const struct recorder_options *options)
{
	uint64_t needed = TO_READ_TARGETS;

	/* Without it, we may look only into processes that have no capability that we lack. */
	if (!(capabilities_effective() & CAPABILITY_BIT(SYS_PTRACE)))
		return UINT64_MAX;
	/* Docker's default set has only this one of the two that let us read anyone's files. */
	if (!(capabilities_effective() & CAPABILITY_BIT(DAC_READ_SEARCH)))
		needed |= CAPABILITY_BIT(DAC_OVERRIDE);
	if (!output_is_ours(options->to.path))
		needed |= TO_WRITE_AS_OTHERS;
	if (options->command || options->branch_engine)
		needed |= CAPABILITY_BIT(KILL);
	if (options->branch_engine)
		needed |= CAPABILITY_BIT(IPC_LOCK);
	if (!options->sampling.skips_languages && !options->is_snapshot)
		needed |= CAPABILITY_BIT(BPF);
	if (options->jvm_attach)
		needed |= TO_WRITE_AS_OTHERS | CAPABILITY_BIT(CHOWN) | CAPABILITY_BIT(KILL);
	return needed;
}

static int create_trace(struct recorder *recorder, struct error *err)
{
	const struct recorder_options *options = recorder->options;
	struct branch_target target = { .pid = options->sampling.command_pid,
		                        .from_exec = options->command,
		                        .from = options->traces_from };

	if (!options->branch_engine)
		return 0;
	if (!options->command)
		target.pid = proc_process_of(&recorder->host.home, options->sampling.pids.items[0]);
	recorder->setup.trace = options->branch_engine->create(&target, err);
	return recorder->setup.trace ? 0 : -1;
}

static int await_load(struct recorder *recorder, struct error *err)
{
	const struct recorder_options *options = recorder->options;

	if (options->awaited_cores <= 0)
		return 0;
	/* A wrong -o must not show only when the spike has come. */
	if (output_init(&recorder->output, &options->to, err) < 0)
		return -1;

	auto_free char *note =
		xasprintf("waiting until the target uses %g cores", options->awaited_cores);

	options->show_note(note);
	return sampling_await_load(&options->sampling, &recorder->setup, options->awaited_cores,
	                           err);
}

static int prepare(struct recorder *recorder, struct error *err)
{
	struct recorder_options *options = recorder->options;
	struct sampling_setup *setup = &recorder->setup;

	if (options->command &&
	    launch_prepare(&recorder->launch, options->command,
	                   options->to.path && strcmp(options->to.path, "-") == 0, err) < 0)
		return -1;
	options->sampling.command_pid = (uint32_t)recorder->launch.pid;
	own_limits_apply(&options->limits, options->command);
	/* Before any thread or helper exists, so that none keeps more. */
	capabilities_keep(needed_while_recording(options) | NEEDED_FOR_SET_UP);
	if (create_trace(recorder, err) < 0)
		return -1;
	/* Ctrl-Z must not stop us while we hold a thread. */
	if (options->is_snapshot)
		signal(SIGTSTP, SIG_IGN);
	setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);
	/* A quarter each for events, leases and files being opened; the rest for rings and
	 * look-ups. */
	setup->max_fds = descriptor_limit_raise() / 4;
	setup->signal_fd = stop_signals_catch(err);
	if (setup->signal_fd < 0 || await_load(recorder, err) < 0 ||
	    sampling_open(&recorder->sampling, &options->sampling, setup, err) < 0)
		return -1;
	/* Only now, so that no helper inherits it. */
	own_limits_yield_to_others(&options->limits);
	if (!options->sampling.skips_languages && !options->branch_engine && !options->is_snapshot)
		bpf_lift_memory_limit();
	capabilities_keep(needed_while_recording(options));
	if (!recorder->output.path && output_init(&recorder->output, &options->to, err) < 0)
		return -1;
	return sampling_connect(&recorder->sampling, setup, err);
}

static uint64_t wall_time_of(const struct recorder *recorder, uint64_t monotonic)
{
	return recorder->start_time + (monotonic - recorder->started_at);
}

static uint64_t traits_of(const struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	uint64_t capabilities = capabilities_effective();
	size_t tasks = options->sampling.pids.len + options->sampling.tids.len;
	uint64_t traits = 0;

	if ((capabilities & CAPABILITY_BIT(SYS_PTRACE)) && recorder->host.home.proc >= 0)
		traits |= RUN_SEES_PROCESSES;
	if (capabilities & (CAPABILITY_BIT(DAC_READ_SEARCH) | CAPABILITY_BIT(DAC_OVERRIDE)))
		traits |= RUN_READS_ALL_FILES;
	if (capabilities & (CAPABILITY_BIT(SYS_ADMIN) | CAPABILITY_BIT(CHECKPOINT_RESTORE)))
		traits |= RUN_READS_DELETED_FILES;
	if (capabilities & CAPABILITY_BIT(SYSLOG))
		traits |= RUN_HAS_SYSLOG;
	if (options->naming.wants_lines)
		traits |= RUN_KEEPS_LINES;
	if (options->sampling.memory)
		traits |= RUN_FOLLOWS_MEMORY;
	if (tasks == 1)
		traits |= RUN_HAS_ONE_PROCESS;
	if (tasks + options->sampling.cgroups.len > 1)
		traits |= RUN_HAS_SEVERAL_TARGETS;
	if (sampler_has_probes(&options->sampling))
		traits |= RUN_HAS_PROBES;
	if (sampling_uses_ptrace(&recorder->sampling))
		traits |= RUN_USES_PTRACE;
	return traits;
}

static row_id add_host(struct recorder *recorder)
{
	struct profile *profile = &recorder->profile;
	struct utsname system = { 0 };
	struct host_row host = { .start_time = recorder->start_time,
		                 .start_monotonic = recorder->started_at,
		                 .traits = traits_of(recorder),
		                 .cpus = (uint32_t)recorder->sampling.sampler.cpus.len,
		                 .recorder_pid = (uint32_t)getpid() };
	auto_free char *boot_id = proc_boot_id(&recorder->host.home);

	system_name(&system);
	host.name = profile_add_string(profile, system.nodename);
	host.kernel = profile_add_string(profile, system.release);
	host.arch = profile_add_string(profile, system.machine);
	host.boot_id = profile_add_string(profile, boot_id);
	return profile_add_host(profile, host);
}

static void begin_segment(struct recorder *recorder)
{
	profile_deinit(&recorder->profile);
	profile_init(&recorder->profile);
	pipeline_begin_segment(recorder->pipeline, &recorder->profile, add_host(recorder));
}

static bool is_full(const struct profile *profile)
{
	size_t rows = profile->strings.strings.len;

	for (enum table table = 0; table < TABLE_COUNT; table++)
		rows += profile_count(profile, table);
	return rows * BYTES_PER_ROW >
	       budget_bytes(BUDGET_SEGMENT, MAX_SEGMENT_ROWS * BYTES_PER_ROW);
}

static void flush(struct recorder *recorder, uint64_t until, bool is_last)
{
	struct buffer chunks = { 0 };

	pipeline_flush(recorder->pipeline, wall_time_of(recorder, recorder->flushed_at),
	               wall_time_of(recorder, until));
	recorder->flushed_at = until;
	encoder_flush(&recorder->encoder, &recorder->profile, &chunks);
	if (is_last) {
		encoder_finish(&recorder->encoder, &chunks);
	} else if (recorder->options->ends_each_second) {
		encoder_finish(&recorder->encoder, &chunks);
		begin_segment(recorder);
	} else if (is_full(&recorder->profile)) {
		encoder_end_segment(&recorder->encoder);
		begin_segment(recorder);
	}
	output_write(&recorder->output, &chunks);
}

/* A run may last for months, and the wall clock be set meanwhile. */
static void follow_wall_clock(struct recorder *recorder)
{
	uint64_t step = clock_ns(CLOCK_REALTIME) - wall_time_of(recorder, monotonic_ns());

	if (min_u64(step, -step) < CLOCK_STEP_NS)
		return;
	recorder->start_time += step;
	pipeline_take(
		recorder->pipeline,
		&(struct event){ EVENT_CLOCK,
	                         .wall_offset = recorder->pipeline->timeline.wall_offset + step });
}

/* A sample is written once, into whichever file is open when it is finished. */
static void begin_file(struct recorder *recorder, uint64_t now)
{
	uint64_t interval = recorder->options->to.rotation_ns;

	follow_wall_clock(recorder);
	begin_segment(recorder);
	recorder->rotates_at = UINT64_MAX;
	if (interval) {
		recorder->rotates_at = now + interval - (now - recorder->started_at) % interval;
		recorder->output.new_file_time = wall_time_of(recorder, now);
	}
	flush(recorder, now, false);
}

static void note_blind_spots(struct recorder *recorder)
{
	if (recorder->options->sampling.whole_machine && host_hides_processes(&recorder->host) &&
	    !sampling_uses_ptrace(&recorder->sampling))
		vec_push(&recorder->sampling.sampler.info.notes,
		         xstrdup("processes outside this pid namespace were left out: to see the "
		                 "whole machine use docker run --pid=host, or hostPID: true"));
}

static void warn_of_stops(const struct recorder_options *options)
{
	auto_free char *note =
		xasprintf("%ssampling with ptrace: each running thread is stopped for a moment, "
	                  "which can cut a read or write short, end a call with EINTR, or keep a "
	                  "setuid program from its privileges",
	                  options->sampling.choice == SAMPLER_AUTO
	                          ? "perf events are refused (prof check says why), so "
	                          : "");

	options->show_note(note);
}

/* Both on stderr and in the recording. It takes the note, which may be NULL. */
static void tell(struct recorder *recorder, char *note)
{
	if (note)
		recorder->options->show_note(note);
	segment_add_note(&recorder->pipeline->segment, note);
}

static int release_command(struct recorder *recorder, struct error *err)
{
	recorder->outcome->running_command = recorder->launch.pid;
	if (!recorder->launch.pid || launch_release(&recorder->launch, err) == 0)
		return 0;
	recorder->outcome->running_command = 0;
	err->exit_status = recorder->launch.status;
	return -1;
}

/* A container may yet start, so only a snapshot fails for the lack of one. A COMMAND is
 * likely to start it. */
static int check_containers(struct recorder *recorder, struct error *err)
{
	const struct recorder_options *options = recorder->options;

	if (options->command)
		return 0;
	return containers_check(&recorder->pipeline->groups, &options->containers,
	                        options->is_snapshot ? NULL : options->show_note, err);
}

static int start(struct recorder *recorder, struct error *err)
{
	uint64_t duration = recorder->options->duration_ns;
	char *descriptor_note = own_limits_descriptor_note();

	if (descriptor_note)
		vec_push(&recorder->sampling.sampler.info.notes, descriptor_note);
	note_blind_spots(recorder);
	if (pipeline_start(recorder->pipeline, err) < 0 || check_containers(recorder, err) < 0)
		return -1;
	recorder->started_at = monotonic_ns();
	recorder->flushed_at = recorder->started_at;
	recorder->start_time = clock_ns(CLOCK_REALTIME);
	recorder->outcome->deadline = duration ? recorder->started_at + duration : UINT64_MAX;
	begin_file(recorder, recorder->started_at);
	if (output_drain(&recorder->output, err) < 0)
		return -1;
	if (sampling_uses_ptrace(&recorder->sampling))
		warn_of_stops(recorder->options);
	vec_each(note, &recorder->sampling.sampler.info.notes)
		recorder->options->show_note(*note);
	if (release_command(recorder, err) < 0)
		return -1;
	return output_publish(&recorder->output, err);
}

static struct recorder_progress progress_of(const struct recorder *recorder)
{
	return (struct recorder_progress){
		.elapsed_ns = recorder->flushed_at - recorder->started_at,
		.samples = recorder->pipeline->samples.count,
		.lost = recorder->pipeline->lost_samples,
		.bytes = recorder->output.bytes,
		.are_branches = recorder->options->branch_engine,
	};
}

static bool command_has_ended(struct recorder *recorder)
{
	if (!launch_has_ended(&recorder->launch))
		return false;
	recorder->outcome->running_command = 0;
	return true;
}

static bool target_has_ended(struct recorder *recorder)
{
	if (recorder->options->command)
		return command_has_ended(recorder);
	if (recorder->setup.trace && recorder->setup.trace->has_ended)
		return true;
	return sampling_targets_have_ended(&recorder->sampling);
}

/* Small rings are worth a word only once they have overflowed. */
static void note_shortages(struct recorder *recorder)
{
	const char *fix = recorder->sampling.sampler.small_rings_fix;

	if (fix && recorder->pipeline->span.lost_samples && !recorder->has_told_of_rings) {
		recorder->has_told_of_rings = true;
		tell(recorder, xasprintf("samples were lost, and the rings were small: %s", fix));
	}
	tell(recorder, own_limits_news(&recorder->options->limits));
	tell(recorder, ptrace_source_news(&recorder->sampling.ptrace));
}

static void follow_detached(struct recorder *recorder)
{
	struct sampling *sampling = &recorder->sampling;
	auto_vec name_list notes = { 0 };

	recorder->pipeline->span.detachments += detached_follow(
		&sampling->detached, &sampling->sampler, &recorder->pipeline->timeline, &notes);
	vec_each(note, &notes)
		tell(recorder, *note);
}

static void do_each_second(struct recorder *recorder, uint64_t now)
{
	detached_find_strays(recorder->pipeline->source->info, &recorder->pipeline->timeline);
	pipeline_tidy(recorder->pipeline);
	note_shortages(recorder);
	flush(recorder, now, now >= recorder->rotates_at);
	if (now >= recorder->rotates_at)
		begin_file(recorder, now);
	recorder->pipeline->is_shedding = !budget_allows(BUDGET_UNWRITTEN, MAX_UNWRITTEN_BYTES,
	                                                 recorder->output.unwritten_bytes);
	if (recorder->options->show_progress) {
		struct recorder_progress progress = progress_of(recorder);

		recorder->options->show_progress(&progress);
	}
}

static void tell_closing_notes(struct recorder *recorder)
{
	auto_names name_list notes = { 0 };

	if (sampler_has_probes(&recorder->options->sampling))
		probe_source_add_notes(&recorder->sampling.probes, &notes);
	sleeper_source_add_notes(&recorder->sampling.sleepers, &notes);
	if (recorder->options->is_snapshot)
		snapshot_source_add_notes(&recorder->sampling.snapshot, &notes);
	vec_each(note, &notes)
		tell(recorder, xstrdup(*note));
}

static uint64_t next_flush(const struct recorder *recorder)
{
	return min_u64(recorder->flushed_at + FLUSH_INTERVAL_NS, recorder->rotates_at);
}

static int record(struct recorder *recorder, struct error *err)
{
	uint64_t end = recorder->outcome->deadline;
	uint64_t now = recorder->started_at;
	int status = 0;

	while (now < end && !recorder->pipeline->signal && !target_has_ended(recorder)) {
		if (now >= next_flush(recorder))
			do_each_second(recorder, now);
		if (output_check(&recorder->output, err) < 0)
			return -1;
		status = own_limits_check_cpu_time(&recorder->options->limits, err);
		if (status < 0) {
			segment_add_note(&recorder->pipeline->segment,
			                 xasprintf("the recording stopped early: %s", err->text));
			break;
		}
		pipeline_step(recorder->pipeline, min_u64(end, next_flush(recorder)));
		follow_detached(recorder);
		now = monotonic_ns();
	}
	if (pipeline_stop(recorder->pipeline, err) < 0)
		status = -1;
	follow_detached(recorder);
	note_shortages(recorder);
	tell_closing_notes(recorder);
	flush(recorder, now, true);
	return status;
}

void stop_command(struct launch *launch, int signal)
{
	if (signal == SIGINT && stop_signal_has_reached(launch->pid))
		launch_stop(launch, 0);
	else
		launch_stop(launch, signal ? signal : SIGTERM);
}

/* Only -d and a signal end a command that runs, and one that -d cut off did not fail. After a
 * failure of ours it runs on, in the supervisor's care. */
static int end_command(struct recorder *recorder)
{
	struct recorder_outcome *outcome = recorder->outcome;
	int signal = recorder->pipeline->signal;
	bool timed_out = !command_has_ended(recorder) && !signal;

	if (outcome->running_command && !signal && monotonic_ns() < outcome->deadline)
		return 0;
	outcome->running_command = 0;
	stop_command(&recorder->launch, signal);
	return timed_out ? 0 : recorder->launch.status;
}

void recorder_run(struct recorder_options *options, struct recorder_outcome *ret,
                  void (*hand_over)(void))
{
	struct error *err = &ret->error;
	struct ns_home home;
	struct recorder recorder = { .options = options,
		                     .outcome = ret,
		                     .setup = { .host = &recorder.host,
		                                .containers = &options->containers,
		                                .naming = &options->naming,
		                                .jvm_attach = options->jvm_attach,
		                                .is_snapshot = options->is_snapshot,
		                                .show_note = options->show_note },
		                     .pipeline = &recorder.sampling.pipeline };

	alloc_keep_pages(ARENA_OF_RECORDER);
	ns_home_init(&home);
	host_view_init(&recorder.host, &home);

	bool has_started = prepare(&recorder, err) == 0 && start(&recorder, err) == 0;
	bool failed = !has_started || record(&recorder, err) < 0;

	if (recorder.setup.trace)
		recorder.setup.trace->engine->stop(recorder.setup.trace);

	int status = end_command(&recorder);

	/* Only now, since a reader may stall for longer than the command is to live. */
	if (has_started && output_drain(&recorder.output, err) < 0)
		failed = true;
	ret->status = failed ? -1 : status;
	ret->progress = progress_of(&recorder);
	output_deinit(&recorder.output);
	sampler_deinit(&recorder.sampling.sampler);
	if (recorder.setup.machine)
		live_machine_abandon(recorder.setup.machine);
	ret->is_there = true;
	hand_over();
}
