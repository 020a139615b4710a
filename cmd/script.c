#include "view/trace/script.h"
#include "cmd/input_options.h"
#include "view/branches.h"

struct script_settings {
	struct input_settings input;
	struct naming_settings naming;
	struct script_style style;
	word_list fields;
};

#define FIELD(name) offsetof(struct script_settings, name)

static const struct option script_options[] = {
	{ 'F', "fields", "FIELD,...", OPTION_LIST, FIELD(fields),
	  "Default comm, tid, cpu, time, period, event, trace, ip, sym, symoff, dso; also cid, "
	  "container, pid, srcline. +FIELD adds one and -FIELD drops one" },
	{ 'G', "hide-call-graph", NULL, OPTION_FLAG, FIELD(style.hides_callers),
	  "One line for each sample, without its callers" },
	{ 0, "ns", NULL, OPTION_FLAG, FIELD(style.shows_nanoseconds), "Times to the nanosecond" },
	{ 0, "calls", NULL, OPTION_FLAG, FIELD(style.shows_calls),
	  "Show a branch trace as indented calls" },
	{ 0 },
};

static int run_script(void *data, const word_list *operands, struct error *err)
{
	struct script_settings *settings = data;
	struct choices fields = { settings->fields.items, settings->fields.len };
	struct input input;

	if (script_choose_fields(&settings->style, fields, err) < 0)
		return -1;
	settings->naming.wants_lines = settings->style.shows[SCRIPT_SRCLINE];
	settings->input.keeps_events = true;
	if (input_init(&input, &settings->input, &settings->naming, operands, err) < 0)
		return -1;
	if (settings->style.shows_calls && !profile_is_branches(&input.profile)) {
		input_deinit(&input);
		return err_usage(err, "--calls needs a branch trace; record one with prof bts");
	}
	input_warn_if_incomplete(&input);
	script_write(&input.profile, &input.filter, &settings->style, stdout);
	input_deinit(&input);
	return 0;
}

const struct command cmd_script = {
	.name = "script",
	.summary = "Print every sample with its stack, as perf script does",
	.usage = "[OPTION...] [FILE...]",
	.examples = "prof script out -F +cid,+container\n"
		    "prof script out | stackcollapse-perf.pl | flamegraph.pl > out.svg\n",
	.groups = (const struct option_group[]){ { script_options, 0 },
	                                         { input_options, FIELD(input) },
	                                         { naming_options, FIELD(naming) },
	                                         { debug_options, FIELD(naming.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct script_settings),
	.run = run_script,
};
