#include "view/report.h"
#include "cmd/input.h"

struct report_settings {
	struct input_settings input;
	struct report_style style;
	const char *sort;
	bool wants_json;
};

#define FIELD(name) offsetof(struct report_settings, name)

static const struct option report_options[] = {
	{ 's', "sort", "KEY,...", OPTION_TEXT, FIELD(sort),
	  "Group by: container comm pid tid dso sym cpu host event" },
	{ 'n', "show-nr-samples", NULL, OPTION_FLAG, FIELD(style.shows_samples),
	  "Add a column with the number of samples" },
	{ 0, "percent-limit", "P", OPTION_DECIMAL, FIELD(style.percent_limit),
	  "Leave out rows below P percent" },
	{ 0, "json", NULL, OPTION_FLAG, FIELD(wants_json), "Write JSON" },
	{ 0, "stdio", NULL, OPTION_IGNORED, 0, "Write text, as without it" },
	{ 0 },
};

static int report(const struct report_settings *settings, const word_list *operands,
                  const key_list *keys, struct error *err)
{
	struct input input;
	struct query query;

	if (input_init(&input, &settings->input, operands, err) < 0)
		return -1;
	query_init(&query, &input.profile, &input.filter, keys);
	if (settings->wants_json)
		report_write_json(&query, &settings->style, stdout);
	else
		report_write_text(&query, &settings->style, stdout);
	query_deinit(&query);
	input_deinit(&input);
	return 0;
}

static int run_report(void *data, const word_list *operands, struct error *err)
{
	const struct report_settings *settings = data;
	key_list keys = { 0 };
	int status =
		sort_keys_parse(settings->sort ? settings->sort : SORT_KEYS_DEFAULT, &keys, err);

	if (status == 0)
		status = report(settings, operands, &keys, err);
	vec_free(&keys);
	return status;
}

static const struct option_group report_groups[] = {
	{ report_options, 0 },
	{ input_options, FIELD(input) },
	{ 0 },
};

const struct command cmd_report = {
	.name = "report",
	.summary = "Show where the time went",
	.usage = "[OPTION...] [FILE...]",
	.examples = "prof report out\n"
		    "prof report --sort comm,dso --percent-limit 1\n"
		    "prof report --comms nginx --time 2,4 --json\n",
	.groups = report_groups,
	.settings_size = sizeof(struct report_settings),
	.run = run_report,
};
