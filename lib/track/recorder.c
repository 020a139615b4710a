#include "track/recorder.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "source/launch.h"
#include "store/encoder.h"
#include "track/labels.h"
#include "track/needs.h"
#include "track/output.h"
#include "track/watch.h"

#define FLUSH_INTERVAL_NS NS_PER_S
#define MAX_UNWRITTEN_BYTES (64 * MIB)
/* Our two readings of the clocks differ by far less. */
#define CLOCK_STEP_NS (500 * NS_PER_MS)
#define MAX_LEASES 512
/* Short-lived processes must be caught on a machine that is already busy. */
#define RECORDER_NICENESS (-10)

struct recorder {
	struct recorder_options *options;
	struct launch launch;
	struct branch_source *branch_source;
	struct ns_home home;
	struct host_view host;
	struct sampler sampler;
	struct segment segment;
	struct capture capture;
	struct encoder encoder;
	struct output output;
	struct stop_signals signals;
	uint64_t start_time;
	uint64_t started_at; /* these two on the monotonic clock */
	uint64_t flushed_at;
	uint64_t rotates_at; /* UINT64_MAX: never */
	struct losses flushed_losses;
};

static int create_branch_source(struct recorder *recorder, struct error *err)
{
	const struct recorder_options *options = recorder->options;
	struct branch_target target = { .pid = options->sampling.command_pid,
		                        .from_exec = options->command,
		                        .from = options->traces_from };

	if (!options->branch_engine)
		return 0;
	if (!options->command)
		target.pid = proc_process_of(&recorder->home, options->sampling.pids.items[0]);
	recorder->branch_source = options->branch_engine->create(&target, err);
	return recorder->branch_source ? 0 : -1;
}

static int open_output(struct recorder *recorder, struct error *err)
{
	const struct recorder_options *options = recorder->options;

	if (recorder->output.path)
		return 0;
	if (options->rotation_ns)
		return output_init_shelf(&recorder->output, options->path, options->kept_files,
		                         err);
	return output_init(&recorder->output, options->path, options->fd, err);
}

static int await_load(struct recorder *recorder, size_t max_held_fds, struct error *err)
{
	const struct recorder_options *options = recorder->options;
	struct watch_options watch = { &options->sampling, &options->containers, &recorder->host,
		                       max_held_fds, options->awaited_cores };

	if (options->awaited_cores <= 0)
		return 0;
	/* A wrong -o must not show only when the spike has come. */
	if (open_output(recorder, err) < 0)
		return -1;

	auto_free char *note = xasprintf("waiting until the target uses %g cores", watch.cores);

	options->show_note(note);
	return watch_until_busy(&watch, &recorder->signals, err);
}

static int prepare(struct recorder *recorder, struct error *err)
{
	struct recorder_options *options = recorder->options;

	if (options->command &&
	    launch_prepare(&recorder->launch, options->command,
	                   options->path && strcmp(options->path, "-") == 0, err) < 0)
		return -1;
	options->sampling.command_pid = (uint32_t)recorder->launch.pid;
	/* Before any thread or helper exists, so that none keeps more. */
	capabilities_keep(needed_while_recording(options) | NEEDED_FOR_SET_UP);
	if (create_branch_source(recorder, err) < 0)
		return -1;
	setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);

	/* A quarter each for events, leases and files being opened; the rest for rings and
	 * look-ups. */
	size_t fd_share = descriptor_limit_raise() / 4;

	if (stop_signals_catch(&recorder->signals, err) < 0 ||
	    await_load(recorder, fd_share, err) < 0 ||
	    sampler_init(&recorder->sampler, &options->sampling, &recorder->home, fd_share, err) <
	            0 ||
	    sampler_attach(&recorder->sampler, err) < 0)
		return -1;
	capabilities_keep(needed_while_recording(options));
	if (open_output(recorder, err) < 0)
		return -1;

	struct capture_options capture = {
		.sampler = &recorder->sampler,
		.host = &recorder->host,
		.segment = &recorder->segment,
		.containers = &options->containers,
		.naming = &options->naming,
		.branch_source = recorder->branch_source,
		.jvm_attach = options->jvm_attach,
		.max_leases = min_u64(fd_share, MAX_LEASES),
	};

	return capture_init(&recorder->capture, &capture, err);
}

static uint64_t wall_time_of(const struct recorder *recorder, uint64_t monotonic)
{
	return recorder->start_time + (monotonic - recorder->started_at);
}

static void add_span(struct recorder *recorder, uint64_t until)
{
	const struct losses *now = &recorder->capture.losses;
	const struct losses *before = &recorder->flushed_losses;
	struct span_row span = {
		.begin_time = wall_time_of(recorder, recorder->flushed_at),
		.end_time = wall_time_of(recorder, until),
		.lost_samples = now->samples - before->samples,
		.lost_records = now->records - before->records,
		.dropped_branches = now->dropped_branches - before->dropped_branches,
		.branch_gaps = now->branch_gaps - before->branch_gaps,
		.throttles = (uint32_t)(now->throttles - before->throttles),
		.host = recorder->segment.host,
	};

	profile_add_span(&recorder->segment.profile, span);
	recorder->flushed_losses = *now;
	recorder->flushed_at = until;
}

static void begin_segment(struct recorder *recorder)
{
	segment_deinit(&recorder->segment);
	segment_init(&recorder->segment, &recorder->sampler, recorder->start_time,
	             recorder->started_at);
	samples_enter_segment(&recorder->capture.samples);
}

static void flush(struct recorder *recorder, uint64_t until, bool is_last)
{
	struct buffer chunks = { 0 };

	add_span(recorder, until);
	labels_flush(&recorder->segment, &recorder->capture.groups,
	             wall_time_of(recorder, monotonic_ns()));
	encoder_flush(&recorder->encoder, &recorder->segment.profile, &chunks);
	if (is_last) {
		encoder_finish(&recorder->encoder, &chunks);
	} else if (recorder->options->ends_each_second) {
		encoder_finish(&recorder->encoder, &chunks);
		begin_segment(recorder);
	} else if (segment_is_full(&recorder->segment)) {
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
	recorder->capture.timeline.wall_offset += step;
}

/* A sample is written once, into whichever file is open when it is finished. */
static void begin_file(struct recorder *recorder, uint64_t now)
{
	uint64_t interval = recorder->options->rotation_ns;

	follow_wall_clock(recorder);
	begin_segment(recorder);
	recorder->rotates_at = UINT64_MAX;
	if (interval) {
		recorder->rotates_at = now + interval - (now - recorder->started_at) % interval;
		output_rotate(&recorder->output, wall_time_of(recorder, now));
	}
	flush(recorder, now, false);
}

static void note_blind_spots(struct recorder *recorder)
{
	uint32_t pid_inode = recorder->host.own_pid_inode;

	if (recorder->options->sampling.whole_machine && pid_inode &&
	    pid_inode != INITIAL_PID_NAMESPACE)
		vec_push(&recorder->sampler.notes,
		         xstrdup("processes outside this pid namespace were left out: to see the "
		                 "whole machine use docker run --pid=host, or hostPID: true"));
}

static int start(struct recorder *recorder, struct error *err)
{
	struct branch_source *trace = recorder->branch_source;

	note_blind_spots(recorder);
	capture_scan(&recorder->capture);
	if (capture_set_probes(&recorder->capture, err) < 0)
		return -1;
	capture_start(&recorder->capture);
	recorder->started_at = monotonic_ns();
	recorder->flushed_at = recorder->started_at;
	recorder->start_time = clock_ns(CLOCK_REALTIME);
	begin_file(recorder, recorder->started_at);
	if (output_drain(&recorder->output, err) < 0)
		return -1;
	vec_each(note, &recorder->sampler.notes)
		recorder->options->show_note(*note);
	if (trace && trace->engine->start(trace, recorder->sampler.features, err) < 0)
		return -1;
	if (recorder->launch.pid && launch_release(&recorder->launch, err) < 0) {
		err->exit_status = recorder->launch.status;
		return -1;
	}
	return output_publish(&recorder->output, err);
}

static struct recorder_progress progress_of(const struct recorder *recorder)
{
	return (struct recorder_progress){
		.elapsed_ns = recorder->flushed_at - recorder->started_at,
		.samples = recorder->capture.samples.count,
		.lost = recorder->capture.losses.samples,
		.bytes = recorder->output.bytes,
		.are_branches = recorder->options->branch_engine,
	};
}

static bool target_has_ended(struct recorder *recorder)
{
	if (recorder->options->command)
		return launch_has_ended(&recorder->launch);
	if (recorder->branch_source && recorder->branch_source->has_ended)
		return true;
	return listed_tasks_have_ended(&recorder->capture);
}

static void do_each_second(struct recorder *recorder, uint64_t now)
{
	capture_tidy(&recorder->capture);
	flush(recorder, now, now >= recorder->rotates_at);
	if (now >= recorder->rotates_at)
		begin_file(recorder, now);
	recorder->capture.is_shedding = recorder->output.unwritten_bytes > MAX_UNWRITTEN_BYTES;
	if (recorder->options->show_progress) {
		struct recorder_progress progress = progress_of(recorder);

		recorder->options->show_progress(&progress);
	}
}

static void note_missed_hits(struct recorder *recorder)
{
	auto_names name_list notes = { 0 };

	probes_add_notes(&recorder->capture.probes, &notes);
	vec_each(note, &notes) {
		profile_add_note_text(&recorder->segment.profile, recorder->segment.host, *note);
		recorder->options->show_note(*note);
	}
}

static uint64_t next_flush(const struct recorder *recorder)
{
	return min_u64(recorder->flushed_at + FLUSH_INTERVAL_NS, recorder->rotates_at);
}

static int record(struct recorder *recorder, struct error *err)
{
	uint64_t duration = recorder->options->duration_ns;
	uint64_t end = duration ? recorder->started_at + duration : UINT64_MAX;
	uint64_t now = recorder->started_at;

	while (now < end && !stop_signals_have_come(&recorder->signals) &&
	       !target_has_ended(recorder)) {
		if (now >= next_flush(recorder))
			do_each_second(recorder, now);
		if (output_check(&recorder->output, err) < 0)
			return -1;
		capture_step(&recorder->capture, recorder->signals.fd,
		             min_u64(end, next_flush(recorder)));
		now = monotonic_ns();
	}

	int status = capture_finish(&recorder->capture, err);

	note_missed_hits(recorder);
	flush(recorder, now, true);
	return output_drain(&recorder->output, err) < 0 ? -1 : status;
}

/* A command that -d cut off did not fail. */
static int end_command(struct recorder *recorder)
{
	bool timed_out = !launch_has_ended(&recorder->launch) && !recorder->signals.received;

	launch_stop(&recorder->launch,
	            recorder->signals.received ? recorder->signals.received : SIGTERM);
	return timed_out ? 0 : recorder->launch.status;
}

void recorder_run(struct recorder_options *options, struct recorder_outcome *ret,
                  void (*hand_over)(const struct recorder_options *options))
{
	struct error *err = &ret->error;
	struct recorder recorder = { .options = options, .signals.fd = -1 };

	ns_home_init(&recorder.home);
	host_view_init(&recorder.host, &recorder.home);

	bool failed = prepare(&recorder, err) < 0 || start(&recorder, err) < 0 ||
	              record(&recorder, err) < 0;

	if (recorder.branch_source)
		recorder.branch_source->engine->destroy(recorder.branch_source);

	int status = end_command(&recorder);

	ret->status = failed ? -1 : status;
	ret->progress = progress_of(&recorder);
	output_deinit(&recorder.output);
	probes_deinit(&recorder.capture.probes);
	sampler_deinit(&recorder.sampler);
	ret->is_there = true;
	hand_over(options);
	capture_deinit(&recorder.capture);
	segment_deinit(&recorder.segment);
	close_fd(&recorder.signals.fd);
	host_view_deinit(&recorder.host);
	ns_home_deinit(&recorder.home);
}
