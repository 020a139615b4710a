#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/number.h"
#include "cmd/debug_options.h"
#include "track/recorder.h"

#define DEFAULT_OUTPUT "prof.data"
#define CLEAR_LINE "\r\033[K"

struct settings {
	bool all_cpus;
	word_list pids;
	word_list tids;
	const char *cpus;
	word_list cgroups;
	word_list containers;
	uint64_t duration_ns;
	const char *output;
	uint64_t frequency;
	uint64_t period;
	word_list events;
	const char *call_graph;
	bool off_cpu;
	bool lines;
	struct debug_settings debug;
	bool jvm_attach;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
	{ 'a', "all-cpus", NULL, OPTION_FLAG, FIELD(all_cpus),
	  "Every CPU; the default with no other target" },
	{ 'p', "pid", "PID,...", OPTION_LIST, FIELD(pids),
	  "Processes, with their threads and later children" },
	{ 't', "tid", "TID,...", OPTION_LIST, FIELD(tids), "Threads" },
	{ 'C', "cpu", "CPUS", OPTION_TEXT, FIELD(cpus), "Only these CPUs, as in 0-3,6" },
	{ 'G', "cgroup", "CGROUP,...", OPTION_LIST, FIELD(cgroups),
	  "Cgroups below the root, with their descendants" },
	{ 0, "container", "GLOB,...", OPTION_LIST, FIELD(containers),
	  "Containers by name, pod, image, id or cid; later ones too" },
	{ 'd', "duration", "TIME", OPTION_DURATION, FIELD(duration_ns),
	  "Stop after this long: 5, 500ms, 2m" },
	{ 'o', "output", "FILE", OPTION_TEXT, FIELD(output),
	  "Default " DEFAULT_OUTPUT "; - is standard output" },
	{ 'F', "freq", "HZ", OPTION_COUNT, FIELD(frequency),
	  "Samples a second; default 997, less with many CPUs" },
	{ 'c', "count", "PERIOD", OPTION_COUNT, FIELD(period), "One sample for this many events" },
	{ 'e', "event", "EVENT,...", OPTION_LIST, FIELD(events),
	  "Default cycles, or cpu-clock without a PMU" },
	{ 'g', NULL, NULL, OPTION_IGNORED, 0, "Stacks, which are on by default" },
	{ 0, "call-graph", "MODE", OPTION_TEXT, FIELD(call_graph),
	  "auto, fp, dwarf[,BYTES] or none" },
	{ 0, "off-cpu", NULL, OPTION_FLAG, FIELD(off_cpu), "Also record where threads wait" },
	{ 0, "lines", NULL, OPTION_FLAG, FIELD(lines),
	  "Keep source lines and inlined calls in the recording" },
	{ 0, "jvm-attach", NULL, OPTION_FLAG, FIELD(jvm_attach),
	  "Ask each sampled HotSpot JVM for the names of its code" },
	{ 0, "namespaces", NULL, OPTION_IGNORED, 0, "Always on" },
	{ 0, "all-cgroups", NULL, OPTION_IGNORED, 0, "Always on" },
	{ 0 },
};

static int parse_ids(const word_list *words, char letter, pid_list *ret, struct error *err)
{
	vec_each(word, words) {
		struct cursor text = cur_of_text(*word);
		uint64_t id = cur_number(&text, 10);

		if (!id || id > INT32_MAX || text.left)
			return err_usage(err,
			                 "'%s' is no task number; write it as in -%c 4711,4712",
			                 *word, letter);
		vec_push(ret, (uint32_t)id);
	}
	return 0;
}

static int parse_stack_bytes(struct cursor text, struct sampler_options *ret, struct error *err)
{
	uint64_t bytes = cur_number(&text, 10);

	if (!bytes || bytes > MAX_STACK_BYTES || text.left)
		return err_usage(err, "--call-graph dwarf,BYTES takes a number from 1 to %d",
		                 MAX_STACK_BYTES);
	ret->stack_bytes =
		(uint32_t)((bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t));
	return 0;
}

static int parse_call_graph(const char *mode, struct sampler_options *ret, struct error *err)
{
	struct cursor text = cur_of_text(mode ? mode : "auto");

	ret->call_graph = CALL_GRAPH_UNWIND;
	if (cur_accept(&text, "dwarf,"))
		return parse_stack_bytes(text, ret, err);
	if (cur_equals(text, "fp"))
		ret->call_graph = CALL_GRAPH_FP;
	else if (cur_equals(text, "none"))
		ret->call_graph = CALL_GRAPH_NONE;
	else if (!cur_equals(text, "auto") && !cur_equals(text, "dwarf"))
		return err_usage(err,
		                 "unknown --call-graph '%s'; use auto, fp, dwarf[,BYTES] or none",
		                 mode);
	return 0;
}

static int parse_targets(const struct settings *settings, bool has_command,
                         struct sampler_options *ret, struct error *err)
{
	bool has_tasks = settings->pids.len || settings->tids.len;

	if (has_tasks && (settings->all_cpus || settings->cgroups.len))
		return err_usage(err,
		                 "-p and -t name other targets than -a and -G; give only one kind");
	ret->whole_machine = !has_tasks && (settings->all_cpus || settings->cpus ||
	                                    settings->containers.len || !has_command);
	vec_each(name, &settings->cgroups)
		vec_push(&ret->cgroups, *name);
	if (parse_ids(&settings->pids, 'p', &ret->pids, err) < 0)
		return -1;
	return parse_ids(&settings->tids, 't', &ret->tids, err);
}

static int parse_events(const struct settings *settings, struct sampler_options *ret,
                        struct error *err)
{
	if (settings->frequency && settings->period)
		return err_usage(err, "-F and -c both set the rate; give only one");
	if (settings->off_cpu && settings->cpus)
		return err_usage(
			err,
			"with -C a wait could end unseen on another CPU; use --off-cpu without it");
	ret->off_cpu = settings->off_cpu;
	ret->frequency = settings->frequency;
	ret->period = settings->period;
	vec_each(name, &settings->events) {
		struct event_spec spec;

		if (event_spec_parse(*name, &spec, err) < 0)
			return -1;
		vec_push(&ret->events, spec);
	}
	return parse_call_graph(settings->call_graph, ret, err);
}

static void show_note(const char *text)
{
	auto_buffer struct buffer line = { 0 };

	escape_for_terminal(&line, text);
	fprintf(stderr, "prof: %s\n", buffer_text(&line));
}

static void put_progress(struct buffer *line, const struct recorder_progress *progress)
{
	buffer_printf(line, "%" PRIu64 " samples in %.1f s, ", progress->samples,
	              (double)progress->elapsed_ns / NS_PER_S);
	if (progress->lost)
		buffer_printf(line, "%" PRIu64 " lost, ", progress->lost);
	buffer_printf(line, "%.1f KiB", (double)progress->bytes / KIB);
}

static void show_progress(const struct recorder_progress *progress)
{
	auto_buffer struct buffer line = { 0 };

	put_progress(&line, progress);
	fprintf(stderr, CLEAR_LINE "recording: %s; Ctrl-C stops", buffer_text(&line));
}

static void show_result(const char *path, const struct recorder_progress *progress)
{
	auto_buffer struct buffer line = { 0 };

	put_progress(&line, progress);
	if (strcmp(path, "-") == 0)
		buffer_put_text(&line, "; read them with: prof report -");
	else
		buffer_printf(&line,
		              strpbrk(path, " \t\"$&;|<>()*?") ? "; next: prof report '%s'"
		                                               : "; next: prof report %s",
		              path);
	show_note(buffer_text(&line));
}

static int record(struct recorder_options *recording, struct error *err)
{
	struct recorder_progress result;

	/* A COMMAND has the terminal to itself. */
	if (!recording->command && isatty(STDERR_FILENO) && !getenv("NO_COLOR"))
		recording->show_progress = show_progress;

	int status = recorder_run(recording, &result, err);

	if (recording->show_progress)
		fputs(CLEAR_LINE, stderr);
	if (status >= 0)
		show_result(recording->path, &result);
	return status;
}

static int run_record(void *untyped, const word_list *operands, struct error *err)
{
	const struct settings *settings = untyped;
	struct cpu_set cpus;
	struct recorder_options recording = {
		.sampling.cpus = settings->cpus ? &cpus : NULL,
		.command = operands->len ? operands->items : NULL,
		.path = settings->output ? settings->output : DEFAULT_OUTPUT,
		.duration_ns = settings->duration_ns,
		.naming.wants_lines = settings->lines,
		.jvm_attach = settings->jvm_attach,
		.show_note = show_note,
	};
	struct sampler_options *sampling = &recording.sampling;
	int status = -1;

	if (settings->cpus && !cpu_set_parse(cur_of_text(settings->cpus), &cpus))
		return err_usage(err, "'%s' is no list of CPUs; write it as in -C 0-3,6",
		                 settings->cpus);
	vec_each(glob, &settings->containers)
		vec_push(&recording.containers, *glob);
	if (parse_targets(settings, operands->len, sampling, err) == 0 &&
	    parse_events(settings, sampling, err) == 0 &&
	    debug_settings_resolve(&settings->debug, &recording.naming.places, err) == 0)
		status = record(&recording, err);
	debug_places_deinit(&recording.naming.places);
	vec_free(&recording.containers);
	vec_free(&sampling->events);
	vec_free(&sampling->pids);
	vec_free(&sampling->tids);
	vec_free(&sampling->cgroups);
	return status;
}

const struct command cmd_record = {
	.name = "record",
	.summary = "Sample the machine, some processes or a command into a file",
	.usage = "[OPTION...] [[--] COMMAND...]",
	.examples = "prof -a -d 5 -o out\n"
		    "prof -p 4711 -d 30s\n"
		    "prof record -F 4000 -- make -j8\n"
		    "ssh node ./prof -a -d 5 -o - | prof report -\n",
	.groups = (const struct option_group[]){ { options, 0 },
	                                         { debug_options, FIELD(debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct settings),
	.takes_program = true,
	.run = run_record,
};
