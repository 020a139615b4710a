#include "base/clock.h"
#include "cmd/targets.h"
#include "push/push.h"

struct settings {
	struct target_settings target;
	const char *output;
	uint64_t frequency;
	uint64_t period;
	word_list events;
	const char *call_graph;
	bool off_cpu;
	bool memory;
	bool lines;
	bool keeps_arguments;
	bool jvm_attach;
	uint64_t rotation_ns;
	uint64_t kept_files;
	const char *push_url;
	word_list labels;
	double awaited_cores;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
	{ 'o', "output", "FILE", OPTION_TEXT, FIELD(output),
	  "Default " DEFAULT_RECORDING "; - is standard output" },
	{ 'F', "freq", "HZ", OPTION_COUNT, FIELD(frequency),
	  "Samples a second; default 997, less with many CPUs" },
	{ 'c', "count", "PERIOD", OPTION_COUNT, FIELD(period), "One sample for this many events" },
	{ 'e', "event", "EVENT,...", OPTION_WORDS, FIELD(events),
	  "Default cycles or cpu-clock; also uprobe:FILE:FUNC, uretprobe:, usdt:" },
	{ 'g', NULL, NULL, OPTION_IGNORED, 0, "Stacks, which are on by default" },
	{ 0, "call-graph", "MODE", OPTION_TEXT, FIELD(call_graph),
	  "auto, fp, dwarf[,BYTES] or none" },
	{ 0, "off-cpu", NULL, OPTION_FLAG, FIELD(off_cpu),
	  "Also record where threads wait; each wait costs its thread a few microseconds" },
	{ 0, "memory", NULL, OPTION_FLAG, FIELD(memory),
	  "Also record which stacks make resident memory grow; default rate 97 Hz" },
	{ 0, "lines", NULL, OPTION_FLAG, FIELD(lines),
	  "Keep source lines and inlined calls in the recording" },
	{ 0, "args", NULL, OPTION_FLAG, FIELD(keeps_arguments),
	  "Keep the arguments and return values of probes" },
	{ 0, "jvm-attach", NULL, OPTION_FLAG, FIELD(jvm_attach),
	  "Ask each sampled HotSpot JVM for the names of its code" },
	{ 0, "rotate", "TIME", OPTION_DURATION, FIELD(rotation_ns),
	  "Start a new file in the directory -o this often; default rate 97 Hz" },
	{ 0, "keep", "N", OPTION_COUNT, FIELD(kept_files),
	  "With --rotate: keep the newest N files" },
	{ 0, "push", "URL", OPTION_TEXT, FIELD(push_url),
	  "With --rotate: also send each period to Pyroscope; default $" PUSH_URL_VARIABLE
	  ". Credentials: $" PUSH_AUTH_VARIABLE " or $" PUSH_AUTH_FILE_VARIABLE },
	{ 0, "label", "KEY=VALUE", OPTION_WORDS, FIELD(labels), "A further label for --push" },
	{ 0, "when-cpu", "CORES", OPTION_DECIMAL, FIELD(awaited_cores),
	  "Wait until the target uses this many cores, then record" },
	{ 0, "namespaces", NULL, OPTION_IGNORED, 0, "Always on" },
	{ 0, "all-cgroups", NULL, OPTION_IGNORED, 0, "Always on" },
	{ 0 },
};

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

static int parse_sampling(const struct settings *settings, struct sampler_options *ret,
                          struct error *err)
{
	if (settings->frequency && settings->period)
		return err_usage(err, "-F and -c both set the rate; give only one");
	if (settings->off_cpu && ret->cpus)
		return err_usage(
			err,
			"with -C a wait could end unseen on another CPU; use --off-cpu without it");
	ret->keeps_arguments = settings->keeps_arguments;
	ret->off_cpu = settings->off_cpu;
	ret->memory = settings->memory;
	ret->frequency = settings->frequency;
	ret->period = settings->period;
	return parse_call_graph(settings->call_graph, ret, err);
}

static int parse_schedule(const struct settings *settings, struct recorder_options *ret,
                          struct error *err)
{
	if (settings->kept_files && !settings->rotation_ns)
		return err_usage(err, "--keep counts the files of --rotate; add --rotate 1m");
	if (settings->rotation_ns && settings->rotation_ns < NS_PER_S)
		return err_usage(err, "files are named by the second; give --rotate 1s or more");
	if (settings->rotation_ns && (!settings->output || strcmp(settings->output, "-") == 0))
		return err_usage(err, "--rotate writes several files; give -o a directory");
	if (settings->awaited_cores > 0 && ret->command)
		return err_usage(err, "--when-cpu watches what already runs; give it -a, -p, -G or "
		                      "--container in place of a COMMAND");
	ret->to.rotation_ns = settings->rotation_ns;
	ret->to.kept_files = settings->kept_files;
	ret->awaited_cores = settings->awaited_cores;
	ret->sampling.is_always_on = settings->rotation_ns;
	return 0;
}

static int parse_push(const struct settings *settings, struct push *push,
                      struct recorder_options *ret, struct error *err)
{
	const char *url = settings->push_url;

	if (url && !settings->rotation_ns)
		return err_usage(err, "--push sends the files of --rotate; add --rotate 1m");
	if (!url && settings->rotation_ns)
		url = push_variable(PUSH_URL_VARIABLE);
	if (!url)
		return settings->labels.len ? err_usage(err, "--label needs --push URL") : 0;
	ret->sender = &push->sender;
	return push_init(push, url, &settings->labels, err);
}

static int run_record(void *untyped, const word_list *operands, struct error *err)
{
	const struct settings *settings = untyped;
	struct plan plan;
	struct push push = { 0 };
	struct recorder_options *recording = &plan.recording;
	int status = plan_init(&plan, &settings->target, operands, err);

	recording->to.path = settings->output ? settings->output : DEFAULT_RECORDING;
	recording->naming.wants_lines = settings->lines;
	recording->jvm_attach = settings->jvm_attach;
	if (status == 0)
		status = parse_schedule(settings, recording, err);
	if (status == 0)
		status = parse_push(settings, &push, recording, err);
	push_forget_secret();
	if (status == 0)
		status = parse_sampling(settings, &recording->sampling, err);
	if (status == 0)
		status = plan_add_events(&plan, &settings->events, err);
	if (status == 0)
		status = plan_choose_sampler(&plan, settings->target.sampler, err);
	if (status == 0)
		status = plan_record(&plan, err);
	push_deinit(&push);
	plan_deinit(&plan);
	return status;
}

const struct command cmd_record = {
	.name = "record",
	.summary = "Sample the machine, some processes or a command into a file",
	.usage = "[OPTION...] [[--] COMMAND...]",
	.examples = "prof -a -d 5 -o out\n"
		    "prof -p 4711 -d 30s\n"
		    "prof --memory --container api -d 30s\n"
		    "prof record -F 4000 -- make -j8\n"
		    "prof --target-ns 4711 -e uprobe:libc:malloc -d 5\n"
		    "prof -a --rotate 1m --keep 1440 -o /var/lib/prof\n"
		    "prof -a --rotate 15s --keep 240 -o dir --push http://pyroscope:4040\n"
		    "prof --container api --when-cpu 1.5 -d 10\n"
		    "ssh node ./prof -a -d 5 -o - | prof report -\n",
	.groups = (const struct option_group[]){ { target_options, FIELD(target) },
	                                         { options, 0 },
	                                         { sampler_options, FIELD(target) },
	                                         { language_options, FIELD(target) },
	                                         { probe_target_options, FIELD(target) },
	                                         { debug_options, FIELD(target.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct settings),
	.takes_program = true,
	.run = run_record,
};
