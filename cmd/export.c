#include <string.h>
#include <unistd.h>

#include "cmd/destination.h"
#include "cmd/input_options.h"
#include "export/formats.h"

struct export_settings {
	struct input_settings input;
	struct naming_settings naming;
	const char *format;
	const char *output;
};

#define FIELD(name) offsetof(struct export_settings, name)

static const struct option export_options[] = {
	{ 0, "format", "FORMAT", OPTION_TEXT, FIELD(format),
	  "folded (the default), pprof, speedscope, perf or perf-named" },
	{ 'o', "output", "FILE", OPTION_TEXT, FIELD(output), "Write to FILE (default stdout)" },
	{ 0 },
};

static bool goes_to_terminal(const char *output)
{
	return (!output || strcmp(output, "-") == 0) && isatty(STDOUT_FILENO);
}

static int run_export(void *data, const word_list *operands, struct error *err)
{
	struct export_settings *settings = data;
	const struct export_format *format =
		export_format_find(settings->format ? settings->format : "folded", err);
	struct input input;

	if (!format)
		return -1;
	if (format->is_binary && goes_to_terminal(settings->output))
		return err_usage(err, "the %s format is binary; give -o FILE, or use a pipe",
		                 format->name);
	if (format->takes_raw_frames) {
		settings->naming.keeps_mangled = true;
		settings->naming.wants_lines = true;
		settings->naming.wants_inlined = false;
	}
	if (input_init(&input, &settings->input, &settings->naming, operands, err) < 0)
		return -1;
	input_warn_if_incomplete(&input);
	if (format->holds_one_event)
		input_keep_one_event(&input);
	/* The other formats have cycles as cycles, and not as time or as a count of samples. */
	input_warn_of_estimates(
		&input, DOUBT_ONE_MODE | (format->write == folded_write ? 0 : DOUBT_BARE_CYCLES));

	FILE *out = destination_open(settings->output, err);

	if (out)
		format->write(&input.profile, &input.filter, out);
	input_deinit(&input);
	return out ? destination_close(out, settings->output, err) : -1;
}

static const struct option_group export_groups[] = {
	{ export_options, 0 },
	{ input_options, FIELD(input) },
	{ naming_options, FIELD(naming) },
	{ debug_options, FIELD(naming.debug) },
	{ 0 },
};

const struct command cmd_export = {
	.name = "export",
	.summary = "Write a recording in another tool's format",
	.usage = "[OPTION...] [FILE...]",
	.examples = "prof export --format folded out | flamegraph.pl > out.svg\n"
		    "prof export --format pprof --comms nginx -o nginx.pb.gz\n",
	.groups = export_groups,
	.settings_size = sizeof(struct export_settings),
	.run = run_export,
};
