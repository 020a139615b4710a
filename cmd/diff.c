#include <sys/ioctl.h>
#include <unistd.h>

#include "base/decimal.h"
#include "cmd/destination.h"
#include "cmd/input_options.h"
#include "cmd/options.h"
#include "load/interpreter_frames.h"
#include "view/diff/diff_write.h"
#include "view/flame/flame.h"

/* Pods and pids change from one run to the next, and would keep equal code apart. */
#define DEFAULT_KEYS "dso,sym"

struct side_settings {
	word_list containers;
	const char *time;
};

struct settings {
	struct input_settings input;
	struct naming_settings naming;
	struct side_settings sides[DIFF_SIDES];
	const char *sort;
	const char *by;
	enum diff_measure measure; /* for `by` */
	const char *output;
	flame_writer write_graph; /* for `output` */
	const char *fail_above;   /* as text, so that 0 differs from none */
	double percent_limit;
	bool wants_children;
	bool wants_all_rows;
	bool wants_json;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
	{ 's', "sort", "KEY,...", OPTION_TEXT, FIELD(sort),
	  "Join by these keys of prof report (default " DEFAULT_KEYS ")" },
	{ 0, "by", "MEASURE", OPTION_TEXT, FIELD(by),
	  "Compare time (in cores), seconds of CPU, bytes, or share (default: share when piped)" },
	{ 0, "children", NULL, OPTION_FLAG, FIELD(wants_children),
	  "Count what each row calls too" },
	{ 0, "old-container", "GLOB,...", OPTION_LIST, FIELD(sides[DIFF_OLD].containers),
	  "The old side is these containers" },
	{ 0, "new-container", "GLOB,...", OPTION_LIST, FIELD(sides[DIFF_NEW].containers),
	  "The new side is these" },
	{ 0, "old-time", "A,B", OPTION_TEXT, FIELD(sides[DIFF_OLD].time),
	  "The old side is these seconds" },
	{ 0, "new-time", "A,B", OPTION_TEXT, FIELD(sides[DIFF_NEW].time), "The new side is these" },
	{ 0, "fail-above", "POINTS", OPTION_TEXT, FIELD(fail_above),
	  "Exit 1 if a row grew by more than this, and beyond noise" },
	{ 0, "percent-limit", "P", OPTION_DECIMAL, FIELD(percent_limit),
	  "Leave out rows that changed by less than P points" },
	{ 'o', "output", "FILE", OPTION_TEXT, FIELD(output),
	  "Also draw a red and blue flame graph in FILE.html or FILE.svg" },
	{ 0, "stdio", NULL, OPTION_FLAG, FIELD(wants_all_rows),
	  "Write to a terminal as to a pipe" },
	{ 0, "json", NULL, OPTION_FLAG, FIELD(wants_json), "Write JSON" },
	{ 0 },
};

static bool is_narrowed(const struct side_settings *side)
{
	return side->containers.len || side->time;
}

static int choose_files(const struct settings *settings, const word_list *operands,
                        char *ret[DIFF_SIDES], struct error *err)
{
	const word_list *named = &settings->input.files;
	const word_list *first = named->len ? named : operands;
	const word_list *last = operands->len ? operands : named;
	size_t count = named->len + operands->len;

	if (count > 2 || (count < 2 && !(is_narrowed(&settings->sides[DIFF_OLD]) &&
	                                 is_narrowed(&settings->sides[DIFF_NEW]))))
		return err_usage(err,
		                 "diff needs two sides; give it OLD NEW, or one recording with "
		                 "--old-container and --new-container, or --old-time and "
		                 "--new-time");
	if (!count)
		return 0;
	ret[DIFF_OLD] = first->items[0];
	ret[DIFF_NEW] = last->items[last->len - 1];
	if (strcmp(ret[DIFF_OLD], "-") == 0 && strcmp(ret[DIFF_NEW], "-") == 0)
		return err_usage(err, "only one side can come from stdin; save it to a file first");
	return 0;
}

static int read_side(const struct settings *settings, const struct naming_settings *naming,
                     enum diff_which side, char *path, struct input *ret, struct error *err)
{
	const struct side_settings *own = &settings->sides[side];
	struct input_settings narrowed = settings->input;

	narrowed.files = (word_list){ 0 };
	if (own->containers.len)
		narrowed.containers = own->containers;
	if (own->time)
		narrowed.time = own->time;
	return input_init_part(ret, &narrowed, naming, &(word_list){ &path, 1, 1 }, err);
}

/* Otherwise the side's functions would all seem new, and the interpreter's own all gone. */
static int read_again_as_native(const struct settings *settings, enum diff_which side, char *path,
                                struct input *input, struct error *err)
{
	struct naming_settings naming = settings->naming;
	bool is_stdin = strcmp(path, "-") == 0;

	fprintf(stderr,
	        "prof: only the %s side has frames of Python, Ruby, PHP, Java or JavaScript; %s\n",
	        side == DIFF_OLD ? "old" : "new",
	        is_stdin ? "give --native to compare like with like"
	                 : "comparing as with --native");
	if (is_stdin)
		return 0;
	naming.shows_native = true;
	input_deinit(input);
	return read_side(settings, &naming, side, path, input, err);
}

static int read_sides(const struct settings *settings, char *paths[DIFF_SIDES],
                      struct input inputs[DIFF_SIDES], struct error *err)
{
	for (enum diff_which side = DIFF_OLD; side < DIFF_SIDES; side++) {
		if (read_side(settings, &settings->naming, side, paths[side], &inputs[side], err) <
		    0)
			return -1;
	}
	for (enum diff_which side = DIFF_OLD; side < DIFF_SIDES; side++) {
		const struct profile *other =
			&inputs[side == DIFF_OLD ? DIFF_NEW : DIFF_OLD].profile;

		if (!settings->naming.shows_native &&
		    interpreter_frames_are_one_sided(&inputs[side].profile, other) &&
		    read_again_as_native(settings, side, paths[side], &inputs[side], err) < 0)
			return -1;
		input_note_searches(&inputs[side], &settings->naming);
		input_warn_if_incomplete(&inputs[side]);
		input_keep_one_event(&inputs[side]);
	}
	return 0;
}

/* `is_for_people` is for a terminal or a graph. What scripts read does not change unasked. */
static void compare_for(const struct settings *settings, struct diff *diff, bool is_for_people)
{
	if (settings->by)
		diff_compare(diff, settings->measure);
	else
		diff_compare(diff, is_for_people ? diff_best_measure(diff) : DIFF_BY_SHARE);
}

static int check_growth(const struct diff *diff, double points, struct error *err)
{
	const struct diff_row *grown = diff_find_growth(diff, points);
	auto_buffer struct buffer name = { 0 };

	if (!grown)
		return 0;
	diff_name_row(diff, grown, &name);
	return err_set(err, 0, "%s grew by %.2f points, more than --fail-above allows",
	               buffer_text(&name), diff_change(&grown->part));
}

static struct diff_style style_of(const struct settings *settings)
{
	struct diff_style style = { .min_points = settings->percent_limit };
	struct winsize window;

	if (settings->wants_json || settings->wants_all_rows ||
	    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0)
		return style;
	style.is_terminal = true;
	style.columns = window.ws_col;
	style.lines = settings->percent_limit > 0 ? 0 : window.ws_row;
	return style;
}

static void name_side(const struct side_settings *side, const char *path, struct buffer *out)
{
	name_path(path, out);
	vec_each(glob, &side->containers)
		buffer_printf(out, " %s", *glob);
	if (side->time)
		buffer_printf(out, " (%s s)", side->time);
}

static int draw(const struct settings *settings, char *paths[DIFF_SIDES], struct diff *diff,
                struct error *err)
{
	FILE *out = destination_open(settings->output, err);
	auto_buffer struct buffer title = { 0 };
	struct flame flame;

	if (!out)
		return -1;
	name_side(&settings->sides[DIFF_OLD], paths[DIFF_OLD], &title);
	buffer_put_text(&title, " → ");
	name_side(&settings->sides[DIFF_NEW], paths[DIFF_NEW], &title);
	compare_for(settings, diff, true);
	flame_init_diff(&flame, buffer_text(&title), diff);
	settings->write_graph(&flame, out);
	flame_deinit(&flame);
	return destination_close(out, settings->output, err);
}

static int show(const struct settings *settings, char *paths[DIFF_SIDES],
                const struct input inputs[DIFF_SIDES], struct diff *diff, struct error *err)
{
	struct diff_style style = style_of(settings);

	if (settings->measure == DIFF_BY_BYTES && !diff_has_bytes(diff))
		return err_usage(err, "--by bytes compares resident memory; add --memory");
	if (settings->measure != DIFF_BY_SHARE && settings->measure != DIFF_BY_BYTES &&
	    !diff_has_time(diff))
		return err_set(err, 0, "the %s side has no CPU time; compare with --by share",
		               diff_side_has_time(&diff->sides[DIFF_OLD]) ? "new" : "old");
	if (settings->output && draw(settings, paths, diff, err) < 0)
		return -1;
	compare_for(settings, diff, style.is_terminal);
	/* Of all doubts, only short threads bend the shares. */
	for (enum diff_which side = DIFF_OLD; side < DIFF_SIDES; side++)
		input_warn_of_estimates(&inputs[side],
		                        diff->scale.is_share ? ~(unsigned)DOUBT_SHORT_THREADS : 0);
	(settings->wants_json ? diff_write_json : diff_write_text)(diff, &style, stdout);
	fflush(stdout);
	return 0;
}

static int compare(const struct settings *settings, char *paths[DIFF_SIDES],
                   const struct input inputs[DIFF_SIDES], const key_list *keys, double points,
                   struct error *err)
{
	const struct profile *profiles[] = { &inputs[DIFF_OLD].profile, &inputs[DIFF_NEW].profile };
	const struct filter *filters[] = { &inputs[DIFF_OLD].filter, &inputs[DIFF_NEW].filter };
	struct diff diff;
	int status = diff_init(&diff, profiles, filters, keys, settings->wants_children, err);

	diff.is_of_containers = settings->input.containers.len ||
	                        settings->sides[DIFF_OLD].containers.len ||
	                        settings->sides[DIFF_NEW].containers.len;
	if (status == 0)
		status = show(settings, paths, inputs, &diff, err);
	if (status == 0 && settings->fail_above) {
		compare_for(settings, &diff, false);
		status = check_growth(&diff, points, err);
	}
	diff_deinit(&diff);
	return status;
}

static int choose_measure(struct settings *settings, struct error *err)
{
	for (enum diff_measure measure = 0; measure < DIFF_MEASURES; measure++) {
		settings->measure = measure;
		if (!settings->by || strcmp(settings->by, diff_measure_names[measure]) == 0)
			return 0;
	}
	return err_usage(err, "--by cannot be '%s'; give time, seconds, bytes or share",
	                 settings->by);
}

static int run_diff(void *data, const word_list *operands, struct error *err)
{
	struct settings *settings = data;
	char *paths[DIFF_SIDES] = { DEFAULT_RECORDING, DEFAULT_RECORDING };
	struct input inputs[DIFF_SIDES] = { 0 };
	key_list keys = { 0 };
	double points = 0;

	if (settings->fail_above && !decimal_parse(settings->fail_above, &points))
		return err_usage(err, "--fail-above cannot be '%s'; give points, such as 2 or 0.5",
		                 settings->fail_above);
	if (settings->output && strcmp(settings->output, "-") == 0)
		return err_usage(err, "the table goes to stdout; give -o a file for the graph");
	if (settings->output) {
		settings->write_graph = flame_writer_for(settings->output, err);
		if (!settings->write_graph)
			return -1;
	}
	if (choose_measure(settings, err) < 0 || choose_files(settings, operands, paths, err) < 0)
		return -1;

	int status = sort_keys_parse_timeless(settings->sort ? settings->sort : DEFAULT_KEYS, &keys,
	                                      err);

	/* A script's threshold is for the rows that JSON has. */
	settings->naming.merges_unnamed_code = !settings->wants_json && !settings->fail_above;
	settings->naming.wants_lines = sort_keys_have(&keys, "srcline");
	if (status == 0)
		status = read_sides(settings, paths, inputs, err);
	if (status == 0)
		status = compare(settings, paths, inputs, &keys, points, err);
	for (enum diff_which side = DIFF_OLD; side < DIFF_SIDES; side++)
		input_deinit(&inputs[side]);
	vec_free(&keys);
	return status;
}

const struct command cmd_diff = {
	.name = "diff",
	.summary = "Compare two recordings, containers or times",
	.usage = "[OPTION...] OLD [NEW]",
	.examples = "prof diff before after\n"
		    "prof diff before after --children --by share\n"
		    "prof diff before after --fail-above 2 -o change.html\n"
		    "prof diff out --old-container '*stable*' --new-container '*canary*'\n"
		    "prof diff out --old-time 0,10 --new-time 50,60 --json\n",
	.groups = (const struct option_group[]){ { options, 0 },
	                                         { input_options, FIELD(input) },
	                                         { naming_options, FIELD(naming) },
	                                         { debug_options, FIELD(naming.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct settings),
	.run = run_diff,
};
