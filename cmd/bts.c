#include "base/alloc.h"
#include "branch/bts_engine.h"
#include "cmd/targets.h"
#include "record/launch.h"

struct settings {
	struct target_settings target;
	const char *output;
	const char *from;
	bool steps;
	bool lines;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
	{ 'p', "pid", "PID", OPTION_LIST, FIELD(target.pids),
	  "A process, with its threads and later children" },
	{ 'd', "duration", "TIME", OPTION_DURATION, FIELD(target.duration_ns),
	  "Stop after this long: 5, 500ms, 2m" },
	{ 'o', "output", "FILE", OPTION_TEXT, FIELD(output),
	  "Default " DEFAULT_RECORDING "; - is standard output" },
	{ 0, "step", NULL, OPTION_FLAG, FIELD(steps),
	  "Single-step the target, which needs no hardware and is very slow" },
	{ 0, "from", "[FILE:]FUNC", OPTION_TEXT, FIELD(from),
	  "With --step: trace one call of FUNC, from its entry to its return" },
	{ 0, "lines", NULL, OPTION_FLAG, FIELD(lines), "Keep source lines in the recording" },
	{ 0 },
};

/* One colon ends a file's name; two belong to a C++ name. */
static const char *end_of_file_name(const char *text)
{
	const char *colon = strchr(text, ':');

	return colon && colon[1] != ':' ? colon : NULL;
}

static int resolve_start(struct plan *plan, const char *from, struct error *err)
{
	const struct recorder_options *recording = &plan->recording;
	const char *colon = end_of_file_name(from);
	bool has_command = recording->command;
	uint32_t pid = has_command ? 0 : recording->sampling.pids.items[0];
	auto_free char *file = colon          ? xstrndup(from, (size_t)(colon - from))
	                       : !has_command ? proc_program_path(pid)
	                                      : launch_find_program(recording->command[0]);

	plan->probing.target_pid = pid;
	if (probe_resolve(&plan->probing, file, colon ? colon + 1 : from, &plan->probes, err) < 0)
		return -1;
	if (plan->probes.len != 1 || plan->probes.items[0].kind != PROBE_ENTRY)
		return err_usage(err, "--from takes one function; see prof probe -x %s -F", file);
	plan->recording.traces_from = &plan->probes.items[0];
	return 0;
}

static int run_bts(void *untyped, const word_list *operands, struct error *err)
{
	const struct settings *settings = untyped;
	struct event_spec branches = { .name = "branches", .is_every_hit = true, .is_trace = true };
	struct plan plan;
	struct recorder_options *recording = &plan.recording;

	if (settings->target.pids.len + (operands->len > 0) != 1)
		return err_usage(err, "bts traces one process; give it -p PID or a COMMAND");
	if (settings->from && !settings->steps)
		return err_usage(err, "only stepping can start at a function; add --step");

	int status = plan_init(&plan, &settings->target, operands, err);

	recording->to.path = settings->output ? settings->output : DEFAULT_RECORDING;
	recording->branch_engine = settings->steps ? &step_engine : &bts_engine;
	recording->naming.wants_lines = settings->lines;
	recording->naming.wants_code = true;
	recording->sampling.call_graph = CALL_GRAPH_NONE;
	vec_push(&recording->sampling.events, branches);
	if (status == 0 && settings->from)
		status = resolve_start(&plan, settings->from, err);
	if (status == 0)
		status = plan_record(&plan, err);
	plan_deinit(&plan);
	return status;
}

const struct command cmd_bts = {
	.name = "bts",
	.summary = "Record every branch that a process takes",
	.usage = "[OPTION...] (-p PID | [--] COMMAND...)",
	.examples = "prof bts -p 4711 -d 100ms\n"
		    "prof bts --step --from parse_request -p 4711\n"
		    "prof bts --step ./app && prof script --calls\n",
	.groups = (const struct option_group[]){ { options, 0 },
	                                         { debug_options, FIELD(target.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct settings),
	.takes_program = true,
	.run = run_bts,
};
