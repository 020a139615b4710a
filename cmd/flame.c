#include "view/flame/flame.h"

#include "cmd/destination.h"
#include "cmd/input_options.h"

#define DEFAULT_OUTPUT "flame.html"

struct settings {
	const char *output;
	struct input_settings input;
	struct naming_settings naming;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
	{ 'o', "output", "FILE", OPTION_TEXT, FIELD(output),
	  "Write FILE.html or FILE.svg (default " DEFAULT_OUTPUT ")" },
	{ 0 },
};

static int run_flame(void *data, const word_list *operands, struct error *err)
{
	struct settings *settings = data;
	const char *path = settings->output ? settings->output : DEFAULT_OUTPUT;
	flame_writer write = flame_writer_for(path, err);
	bool shows_lines = write == flame_write_page;
	struct input input;
	struct flame flame;

	/* A frame without a line just shows none, which needs no note. */
	settings->naming.wants_lines = shows_lines;
	settings->naming.explains_lines = shows_lines;
	if (!write || input_init(&input, &settings->input, &settings->naming, operands, err) < 0)
		return -1;
	input_warn_if_incomplete(&input);
	input_keep_one_event(&input);
	input_warn_of_estimates(&input, 0);
	flame_init(&flame, &input.profile, &input.filter, shows_lines);
	flame.starts_late = settings->input.since;
	input_deinit(&input);

	FILE *out = destination_open(path, err);

	if (out)
		write(&flame, out);
	flame_deinit(&flame);
	if (!out || destination_close(out, path, err) < 0)
		return -1;
	if (!settings->output)
		fputs("prof: wrote " DEFAULT_OUTPUT "\n", stderr);
	return 0;
}

const struct command cmd_flame = {
	.name = "flame",
	.summary = "Draw a flame graph, as one offline page or an SVG",
	.usage = "[OPTION...] [FILE...]",
	.examples = "prof flame out -o out.html\n"
		    "prof flame out --container 'shop/*' --time 10,20 -o shop.svg\n",
	.groups = (const struct option_group[]){ { options, 0 },
	                                         { input_options, FIELD(input) },
	                                         { naming_options, FIELD(naming) },
	                                         { debug_options, FIELD(naming.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct settings),
	.run = run_flame,
};
