/* The recorder runs apart from the screen, and its feed gives one whole recording each second.
 * The screen shows the last five, which are joined and loaded anew each time, so that nothing
 * grows as top runs. `shown` keeps their bytes, so saving what is on the screen is a plain
 * write. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "cmd/input_options.h"
#include "cmd/targets.h"
#include "record/supervisor.h"
#include "tui/screen.h"
#include "tui/terminal.h"
#include "view/report/report.h"

#define WINDOW_SECONDS 5
#define MAX_SAVED_FILES 1000

struct top_settings {
	struct target_settings target;
	uint64_t frequency;
	const char *sort;
	bool wants_text;
	bool shows_native;
};

#define FIELD(name) offsetof(struct top_settings, name)

static const struct option top_options[] = {
	{ 'F', "freq", "HZ", OPTION_COUNT, FIELD(frequency), "Samples a second" },
	{ 's', "sort", "KEY,...", OPTION_TEXT, FIELD(sort), "Group by these keys of prof report" },
	{ 0, "stdio", NULL, OPTION_FLAG, FIELD(wants_text), "Print each second's report as text" },
	{ 0, "native", NULL, OPTION_FLAG, FIELD(shows_native), NATIVE_HELP },
	{ 0 },
};

struct top {
	struct supervisor feed;
	key_list keys;
	bool shows_native;
	struct buffer seconds[WINDOW_SECONDS]; /* a ring of recordings */
	size_t seconds_read;
	struct buffer shown; /* the recordings behind `input` */
	struct input input;
	struct screen screen;
};

static int load_shown(struct top *top, struct error *err)
{
	auto_close int fd = memfd_create("prof-top", MFD_CLOEXEC);

	if (fd < 0 || write_all(fd, top->shown.bytes, top->shown.len) < 0) {
		err_set(err, errno, "cannot make a file in memory for the samples");
		return err_fix_shortage(err);
	}
	input_deinit(&top->input);
	return input_load_own(&top->input, fd, "the samples", top->shows_native, err);
}

static int print_each_second(struct top *top, struct error *err)
{
	int status;

	while ((status = feed_next(&top->feed, &top->shown, err)) > 0) {
		struct query query;

		feed_show_notes(&top->feed);
		if (load_shown(top, err) < 0)
			return -1;
		query_init(&query, &top->input.profile, &top->input.filter, &top->keys,
		           (struct stack_options){ 0 });
		report_write_text(&query, &(struct report_style){ 0 }, stdout);
		query_deinit(&query);
		putchar('\n');
		/* main reports a failed stdout, for every command alike. */
		if (fflush(stdout) != 0)
			return 0;
	}
	return status;
}

/* Returns what feed_next does. */
static int take_second(struct top *top, struct error *err)
{
	int status =
		feed_next(&top->feed, &top->seconds[top->seconds_read++ % WINDOW_SECONDS], err);

	if (status <= 0 || top->screen.is_paused)
		return status;
	top->shown.len = 0;
	for (size_t i = 0; i < WINDOW_SECONDS; i++) {
		const struct buffer *second =
			&top->seconds[(top->seconds_read + i) % WINDOW_SECONDS];

		buffer_put(&top->shown, second->bytes, second->len);
	}
	if (load_shown(top, err) < 0)
		return -1;
	screen_show(&top->screen, &top->input.profile, &top->input.filter);
	return 1;
}

/* Never replaces a file. */
static void save(struct top *top)
{
	for (int number = 1;; number++) {
		auto_free char *path = xasprintf("prof-top-%d.data", number);
		auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (fd < 0 && errno == EEXIST && number < MAX_SAVED_FILES)
			continue;
		if (fd >= 0 && write_all(fd, top->shown.bytes, top->shown.len) == 0) {
			buffer_printf(&top->screen.message, "Saved %s", path);
			return;
		}
		buffer_printf(&top->screen.message, "Cannot write %s: %s", path, strerror(errno));
		if (fd >= 0)
			unlink(path);
		return;
	}
}

static int browse(struct top *top, struct error *err)
{
	/* The recorder posts its notes as it starts. Waiting for its first second keeps them on
	 * the ordinary screen, where they outlast ours. */
	int status = take_second(top, err);

	feed_show_notes(&top->feed);
	if (status > 0 && terminal_open(err) < 0)
		return -1;
	while (status > 0) {
		struct pollfd feed = { .fd = top->feed.fd, .events = POLLIN };

		screen_draw(&top->screen);

		enum screen_request request =
			screen_press(&top->screen, terminal_next_key(feed.fd));

		if (request == SCREEN_SAVE)
			save(top);
		if (request == SCREEN_QUIT)
			status = 0;
		else if (poll(&feed, 1, 0) > 0)
			status = take_second(top, err);
	}
	terminal_close();
	feed_show_notes(&top->feed);
	return status;
}

static void top_deinit(struct top *top)
{
	supervisor_deinit(&top->feed);
	screen_deinit(&top->screen);
	input_deinit(&top->input);
	buffer_deinit(&top->shown);
	for (size_t i = 0; i < WINDOW_SECONDS; i++)
		buffer_deinit(&top->seconds[i]);
	vec_free(&top->keys);
}

static int run_top(void *data, const word_list *operands, struct error *err)
{
	const struct top_settings *settings = data;

	if (operands->len)
		return err_usage(err, "top takes no command or file; give -p PID, or browse a "
		                      "recording with prof report --tui");

	struct top top = { .feed.fd = -1,
		           .shows_native = settings->shows_native,
		           .screen = { .keys = &top.keys, .is_live = true } };
	bool has_screen = !settings->wants_text && terminal_is_capable();
	struct plan plan;
	int status = plan_init(&plan, &settings->target, operands, err);

	plan.recording.sampling.frequency = settings->frequency;
	plan.recording.sampling.call_graph = CALL_GRAPH_UNWIND;
	if (status == 0)
		status = sort_keys_parse_timeless(
			settings->sort ? settings->sort : SORT_KEYS_DEFAULT, &top.keys, err);
	if (status == 0)
		status = plan_choose_sampler(&plan, settings->target.sampler, err);
	if (status == 0)
		status = feed_init(&top.feed, &plan.recording, err);
	/* feed_init starts the recorder as a child, which must not inherit these handlers. */
	terminal_catch_signals();
	if (status == 0)
		status = has_screen ? browse(&top, err) : print_each_second(&top, err);
	top_deinit(&top);
	plan_deinit(&plan);
	return status;
}

const struct command cmd_top = {
	.name = "top",
	.summary = "Show the hottest containers and functions, live",
	.usage = "[OPTION...]",
	.examples = "prof top\n"
		    "prof top --container 'web*'\n"
		    "prof top -p 4711 --stdio -d 10\n",
	.groups = (const struct option_group[]){ { target_options, FIELD(target) },
	                                         { top_options, 0 },
	                                         { sampler_options, FIELD(target) },
	                                         { language_options, FIELD(target) },
	                                         { debug_options, FIELD(target.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct top_settings),
	.run = run_top,
};
