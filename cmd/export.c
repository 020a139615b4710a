#include <errno.h>
#include <string.h>

#include "base/escape.h"
#include "cmd/input.h"
#include "export/formats.h"

struct export_settings {
	struct input_settings input;
	struct naming_settings naming;
	const char *format;
	const char *output;
};

#define FIELD(name) offsetof(struct export_settings, name)

static const struct option export_options[] = {
	{ 0, "format", "FORMAT", OPTION_TEXT, FIELD(format), "The format: folded (the default)" },
	{ 'o', "output", "FILE", OPTION_TEXT, FIELD(output), "Write to FILE (default stdout)" },
	{ 0 },
};

static void keep_one_event(struct input *input)
{
	const struct profile *profile = &input->profile;
	row_id kept = filter_keep_one_event(&input->filter, profile);
	auto_buffer struct buffer name = { 0 };

	if (!kept)
		return;
	escape_for_terminal(&name, profile_string(profile, profile_event(profile, kept)->name));
	fprintf(stderr, "prof: this format holds one event; writing %s, choose another with -e\n",
	        buffer_text(&name));
}

static int write_file(const struct export_format *format, const struct input *input,
                      const char *path, struct error *err)
{
	FILE *out = fopen(path, "we");

	if (out) {
		format->write(&input->profile, &input->filter, out);

		bool has_failed = ferror(out);

		if (fclose(out) == 0 && !has_failed)
			return 0;
	}
	err_set(err, errno, "cannot write %s", path);
	return err_fix(err, "choose another place with -o");
}

static int run_export(void *data, const word_list *operands, struct error *err)
{
	const struct export_settings *settings = data;
	const struct export_format *format =
		export_format_find(settings->format ? settings->format : "folded", err);
	struct input input;
	int status = 0;

	if (!format || input_init(&input, &settings->input, &settings->naming, operands, err) < 0)
		return -1;
	input_warn_if_incomplete(&input);
	if (format->holds_one_event)
		keep_one_event(&input);
	if (settings->output && strcmp(settings->output, "-") != 0)
		status = write_file(format, &input, settings->output, err);
	else
		format->write(&input.profile, &input.filter, stdout);
	input_deinit(&input);
	return status;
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
	.usage = "--format FORMAT [OPTION...] [FILE...]",
	.examples = "prof export --format folded out | flamegraph.pl > out.svg\n"
		    "prof export --format folded --comms nginx -o nginx.folded\n",
	.groups = export_groups,
	.settings_size = sizeof(struct export_settings),
	.run = run_export,
};
