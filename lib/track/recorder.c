#include "track/recorder.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "source/launch.h"
#include "store/encoder.h"
#include "track/capture.h"
#include "track/labels.h"
#include "track/output.h"

#define FLUSH_INTERVAL_NS NS_PER_S
#define MAX_UNWRITTEN_BYTES (64 * MIB)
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
	int signal_fd;
	int stop_signal;
	uint64_t start_time;
	uint64_t started_at; /* these two on the monotonic clock */
	uint64_t flushed_at;
	struct losses flushed_losses;
};

static int catch_signals(struct recorder *recorder, struct error *err)
{
	struct sigaction hangup;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGCHLD);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	recorder->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return recorder->signal_fd < 0 ? err_set(err, errno, "cannot create a signalfd") : 0;
}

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

static int prepare(struct recorder *recorder, struct error *err)
{
	struct recorder_options *options = recorder->options;

	if (options->command &&
	    launch_prepare(&recorder->launch, options->command,
	                   options->path && strcmp(options->path, "-") == 0, err) < 0)
		return -1;
	options->sampling.command_pid = (uint32_t)recorder->launch.pid;
	if (create_branch_source(recorder, err) < 0)
		return -1;
	setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);

	/* A quarter each for events, leases and files being opened; the rest for rings and
	 * look-ups. */
	size_t fd_share = descriptor_limit_raise() / 4;

	if (catch_signals(recorder, err) < 0 ||
	    sampler_init(&recorder->sampler, &options->sampling, &recorder->home, fd_share, err) <
	            0 ||
	    sampler_attach(&recorder->sampler, err) < 0 ||
	    output_init(&recorder->output, options->path, options->fd, err) < 0)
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

static void add_span(struct recorder *recorder, uint64_t until)
{
	const struct losses *now = &recorder->capture.losses;
	const struct losses *before = &recorder->flushed_losses;
	struct span_row span = {
		.begin_time = recorder->start_time + (recorder->flushed_at - recorder->started_at),
		.end_time = recorder->start_time + (until - recorder->started_at),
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
	             recorder->start_time + (monotonic_ns() - recorder->started_at));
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
	begin_segment(recorder);
	flush(recorder, recorder->started_at, false);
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

static bool is_any_alive(const struct recorder *recorder, const pid_list *ids, bool are_threads)
{
	const struct tasks *tasks = &recorder->capture.timeline.tasks;

	vec_each(id, ids) {
		const struct thread *thread = map_get(&tasks->threads, *id);

		if (thread &&
		    (are_threads ? !thread->has_exited : thread->process->living_threads > 0))
			return true;
		if (!thread && !are_threads && map_get(&tasks->processes, *id))
			return true;
		/* Without /proc a task is unknown until its first event. */
		if (!thread && recorder->home.proc < 0 &&
		    (kill((pid_t)*id, 0) == 0 || errno != ESRCH))
			return true;
	}
	return false;
}

static bool target_has_ended(struct recorder *recorder)
{
	const struct sampler_options *sampling = &recorder->options->sampling;

	if (recorder->options->command)
		return launch_has_ended(&recorder->launch);
	if (recorder->branch_source && recorder->branch_source->has_ended)
		return true;
	if (!sampling->pids.len && !sampling->tids.len)
		return false;
	return !is_any_alive(recorder, &sampling->pids, false) &&
	       !is_any_alive(recorder, &sampling->tids, true);
}

static bool was_told_to_stop(struct recorder *recorder)
{
	struct signalfd_siginfo info;

	while (read(recorder->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo != SIGCHLD)
			recorder->stop_signal = (int)info.ssi_signo;
	}
	return recorder->stop_signal != 0;
}

static void do_each_second(struct recorder *recorder, uint64_t now)
{
	capture_tidy(&recorder->capture);
	flush(recorder, now, false);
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

static int record(struct recorder *recorder, struct error *err)
{
	uint64_t duration = recorder->options->duration_ns;
	uint64_t end = duration ? recorder->started_at + duration : UINT64_MAX;
	uint64_t now = recorder->started_at;

	while (now < end && !was_told_to_stop(recorder) && !target_has_ended(recorder)) {
		if (now >= recorder->flushed_at + FLUSH_INTERVAL_NS)
			do_each_second(recorder, now);
		if (output_check(&recorder->output, err) < 0)
			return -1;
		capture_step(&recorder->capture, recorder->signal_fd,
		             min_u64(end, recorder->flushed_at + FLUSH_INTERVAL_NS));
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
	bool timed_out = !launch_has_ended(&recorder->launch) && !recorder->stop_signal;

	launch_stop(&recorder->launch, recorder->stop_signal ? recorder->stop_signal : SIGTERM);
	return timed_out ? 0 : recorder->launch.status;
}

int recorder_run(struct recorder_options *options, struct recorder_progress *ret, struct error *err)
{
	struct recorder recorder = { .options = options, .signal_fd = -1 };

	ns_home_init(&recorder.home);
	host_view_init(&recorder.host, &recorder.home);

	bool failed = prepare(&recorder, err) < 0 || start(&recorder, err) < 0 ||
	              record(&recorder, err) < 0;

	if (recorder.branch_source)
		recorder.branch_source->engine->destroy(recorder.branch_source);

	int status = end_command(&recorder);

	*ret = progress_of(&recorder);
	output_deinit(&recorder.output);
	capture_deinit(&recorder.capture);
	segment_deinit(&recorder.segment);
	sampler_deinit(&recorder.sampler);
	close_fd(&recorder.signal_fd);
	host_view_deinit(&recorder.host);
	ns_home_deinit(&recorder.home);
	return failed ? -1 : status;
}
