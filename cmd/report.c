#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/decimal.h"
#include "cmd/input_options.h"
#include "cmd/options.h"
#include "tui/screen.h"
#include "tui/terminal.h"
#include "view/branches.h"
#include "view/report/report.h"
#include "view/time_slots.h"

struct report_settings {
	struct input_settings input;
	struct naming_settings naming;
	struct report_style style;
	const char *sort;
	const char *percent_limit; /* as text, so that 0 differs from none */
	const char *call_graph;
	uint64_t time_quantum;
	bool wants_children;
	bool refuses_children;
	bool wants_json;
	bool wants_all_rows;
	bool wants_browser;
	bool wants_screen;
};

/* The screen's size where the output has none. */
#define USUAL_COLUMNS 100
#define USUAL_LINES 30

/* musl's own buffer makes a system call of each kilobyte. */
static char output_room[32 * 1024];

#define FIELD(name) offsetof(struct report_settings, name)

static const struct option report_options[] = {
	{ 's', "sort", "KEY,...", OPTION_TEXT, FIELD(sort),
	  "Group by: container cid pod image cgroup service comm pid tid dso sym srcline addr lang "
	  "cpu host event state reason time; for branches sym_from sym_to dso_from dso_to" },
	{ 0, "time-quantum", "TIME", OPTION_DURATION, FIELD(time_quantum),
	  "The length of a slot of --sort time (default 100ms, more if the recording is long)" },
	{ 0, "children", NULL, OPTION_FLAG, FIELD(wants_children),
	  "Add a column that includes what each row calls" },
	{ 0, "no-children", NULL, OPTION_FLAG, FIELD(refuses_children),
	  "Leave that column out (the default)" },
	{ 'g', "call-graph", "[caller|callee]", OPTION_CHOICE, FIELD(call_graph),
	  "Draw a call tree under each row (default callee; caller with --children)" },
	{ 'n', "show-nr-samples", NULL, OPTION_FLAG, FIELD(style.shows_samples),
	  "Add a column with the number of samples" },
	{ 0, "percent-limit", "P", OPTION_TEXT, FIELD(percent_limit),
	  "Leave out rows below P percent" },
	{ 0, "json", NULL, OPTION_FLAG, FIELD(wants_json), "Write JSON" },
	{ 0, "stdio", NULL, OPTION_FLAG, FIELD(wants_all_rows),
	  "Write every row and name in full, also on a terminal" },
	{ 0, "screen", NULL, OPTION_FLAG, FIELD(wants_screen),
	  "Write the one screen that a terminal gets, also into a pipe" },
	{ 0, "tui", NULL, OPTION_FLAG, FIELD(wants_browser), "Browse with the screen of prof top" },
	{ 0 },
};

static int finish_style(struct report_settings *settings, struct error *err)
{
	const char *limit = settings->percent_limit;
	struct winsize window = { 0 };

	if (settings->wants_screen &&
	    (settings->wants_json || settings->wants_all_rows || settings->wants_browser))
		return err_usage(err, "--screen excludes --json, --stdio and --tui; give only one");
	if (settings->wants_browser && (settings->wants_json || settings->wants_all_rows))
		return err_usage(err, "--tui excludes --json and --stdio; give only one");
	if (limit && !decimal_parse(limit, &settings->style.percent_limit))
		return err_usage(err,
		                 "--percent-limit cannot be '%s'; give a number such as 2 or 0.5",
		                 limit);
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && !settings->wants_all_rows)
		settings->wants_screen = true;
	settings->style.window_columns = window.ws_col ? window.ws_col : USUAL_COLUMNS;
	if (!limit)
		settings->style.window_lines = window.ws_row ? window.ws_row : USUAL_LINES;
	settings->style.has_default_keys = !settings->sort;
	settings->style.shows_all_notes = settings->naming.is_verbose;
	return 0;
}

/* For the screen's hint. It is NULL where that would have to repeat a filter, or cannot read the
 * same input again. */
static char *command_of(const struct input_settings *input, const word_list *operands)
{
	struct buffer command = { 0 };

	if (input->containers.len || input->comms.len || input->pids.len || input->dsos.len ||
	    input->symbols.len || input->events.len || input->time || input->since ||
	    input->until || input->weight || input->files.len + operands->len > 1)
		return NULL;

	const word_list *files = input->files.len ? &input->files : operands;

	if (files->len && (files->items[0][0] == '-' || strchr(files->items[0], ' ')))
		return NULL;
	buffer_printf(&command, "prof report%s%s", files->len ? " " : "",
	              files->len ? files->items[0] : "");
	return buffer_text(&command);
}

static struct stack_options stack_options_of(const struct report_settings *settings)
{
	struct stack_options options = { .wants_children = settings->wants_children &&
		                                           !settings->refuses_children };
	const char *order = settings->call_graph;

	if (!order || settings->wants_json)
		return options;

	bool callers_lead = *order ? strcmp(order, "caller") == 0 : options.wants_children;

	options.names_objects = settings->wants_screen;
	options.tree = callers_lead ? TREE_CALLER : TREE_CALLEE;
	return options;
}

static int suit_branches(const struct report_settings *settings, key_list *keys, struct error *err)
{
	if (stack_options_of(settings).wants_children || settings->call_graph)
		return err_usage(err, "a branch trace has no stacks for -g or --children; use prof "
		                      "script --calls");
	if (settings->wants_browser)
		return err_usage(err, "--tui cannot show a branch trace; leave it out");
	if (settings->sort)
		return 0;
	keys->len = 0;
	return sort_keys_parse(SORT_KEYS_BRANCHES, keys, err);
}

static int suit_input(const struct report_settings *settings, struct profile *profile,
                      key_list *keys, struct error *err)
{
	if (profile_is_branches(profile) && suit_branches(settings, keys, err) < 0)
		return -1;
	if (sort_keys_have(keys, "time"))
		return time_slots_choose(profile, settings->time_quantum, err);
	return 0;
}

static int browse(const struct report_settings *settings, struct input *input, const key_list *keys,
                  struct error *err)
{
	struct screen screen = { .keys = keys,
		                 .wants_children = stack_options_of(settings).wants_children };

	input_warn_if_incomplete(input);
	input_keep_one_event(input);
	if (terminal_open(err) < 0)
		return -1;
	screen_show(&screen, &input->profile, &input->filter);
	do
		screen_draw(&screen);
	while (screen_press(&screen, terminal_next_key(-1)) != SCREEN_QUIT);
	terminal_close();
	screen_deinit(&screen);
	return 0;
}

static int report(struct report_settings *settings, const word_list *operands, key_list *keys,
                  struct error *err)
{
	struct input input;
	struct query query;

	if (input_init(&input, &settings->input, &settings->naming, operands, err) < 0)
		return -1;
	if (suit_input(settings, &input.profile, keys, err) < 0) {
		input_deinit(&input);
		return -1;
	}
	if (settings->wants_browser && terminal_is_capable()) {
		int status = browse(settings, &input, keys, err);

		input_deinit(&input);
		return status;
	}
	setvbuf(stdout, output_room, _IOFBF, sizeof(output_room));
	query_init(&query, &input.profile, &input.filter, keys, stack_options_of(settings));
	if (settings->sort && sort_keys_lead_with_time(settings->sort))
		query_order_by_time(&query, settings->style.percent_limit);
	settings->style.is_of_directory = input.has_directory;
	if (settings->wants_json)
		report_write_json(&query, &settings->style, stdout);
	else if (settings->wants_screen)
		report_write_screen(&query, &settings->style, stdout);
	else
		report_write_text(&query, &settings->style, stdout);
	query_deinit(&query);
	input_deinit(&input);
	return 0;
}

static int run_report(void *data, const word_list *operands, struct error *err)
{
	struct report_settings *settings = data;
	const char *usual = settings->input.off_cpu ? SORT_KEYS_OFF_CPU : SORT_KEYS_DEFAULT;
	key_list keys = { 0 };
	int status = sort_keys_parse(settings->sort ? settings->sort : usual, &keys, err);
	auto_free char *command = command_of(&settings->input, operands);

	settings->style.command = command;
	settings->naming.merges_unnamed_code = !settings->wants_json;
	settings->naming.wants_lines = sort_keys_have(&keys, "srcline");
	if (status == 0 && settings->time_quantum && !sort_keys_have(&keys, "time"))
		status = err_usage(err,
		                   "--time-quantum sets the slots of a sort key; add --sort time");
	if (status == 0)
		status = finish_style(settings, err);
	if (status == 0)
		status = report(settings, operands, &keys, err);
	vec_free(&keys);
	return status;
}

static const struct option_group report_groups[] = {
	{ report_options, 0 },
	{ input_options, FIELD(input) },
	{ naming_options, FIELD(naming) },
	{ debug_options, FIELD(naming.debug) },
	{ 0 },
};

const struct command cmd_report = {
	.name = "report",
	.summary = "Show where the time went",
	.usage = "[OPTION...] [FILE...]",
	.examples = "prof report out\n"
		    "prof report --sort comm,dso --percent-limit 1\n"
		    "prof report --children -g caller\n"
		    "prof report --sort sym,srcline --inline --debug-dir build/debug\n"
		    "prof report /var/lib/prof --sort time,container --time-quantum 1m\n"
		    "prof report --off-cpu -g\n"
		    "prof report --memory\n"
		    "prof report --comms nginx --time 2,4 --json\n",
	.groups = report_groups,
	.settings_size = sizeof(struct report_settings),
	.run = run_report,
};
