#include "cmd/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/sort.h"
#include "cmd/window.h"
#include "store/chunk.h"
#include "store/folded_text.h"
#include "store/reader.h"
#include "symbol/late_names.h"
#include "track/import.h"
#include "view/lines.h"
#include "view/readable.h"
#include "view/rewrite.h"

#define MAX_DIRECTORY_NAMES 1000000

#define FIELD(name) offsetof(struct input_settings, name)
#define NAMING_FIELD(name) offsetof(struct naming_settings, name)

const struct option input_options[] = {
	{ 'i', "input", "FILE", OPTION_WORDS, FIELD(files),
	  "Read FILE, or a directory; - is stdin (default " DEFAULT_RECORDING ")" },
	{ 0, "container", "GLOB,...", OPTION_LIST, FIELD(containers), "Only these containers" },
	{ 'c', "comms", "NAME,...", OPTION_LIST, FIELD(comms), "Only these commands" },
	{ 0, "pid", "PID,...", OPTION_LIST, FIELD(pids), "Only these processes" },
	{ 'd', "dsos", "NAME,...", OPTION_LIST, FIELD(dsos), "Only samples in these objects" },
	{ 'S', "symbols", "NAME,...", OPTION_WORDS, FIELD(symbols),
	  "Only samples in these functions" },
	{ 0, "time", "A,B", OPTION_TEXT, FIELD(time), "Only from A to B seconds after the start" },
	{ 0, "since", "TIME", OPTION_TEXT, FIELD(since),
	  "Only from 03:02 or '2026-12-25 03:02' in UTC, or from 10m before now" },
	{ 0, "until", "TIME", OPTION_TEXT, FIELD(until), "Only before this time" },
	{ 'e', "event", "EVENT", OPTION_WORDS, FIELD(events), "Only this event; repeatable" },
	{ 0, "off-cpu", NULL, OPTION_FLAG, FIELD(off_cpu),
	  "Time spent waiting, in place of CPU time" },
	{ 0 },
};

const struct option naming_options[] = {
	{ 'k', "vmlinux", "FILE", OPTION_TEXT, NAMING_FIELD(vmlinux),
	  "Name restricted kernel addresses from this kernel" },
	{ 0, "kallsyms", "FILE", OPTION_TEXT, NAMING_FIELD(kallsyms),
	  "Or from this /proc/kallsyms of the recording's boot" },
	{ 0, "inline", NULL, OPTION_FLAG, NAMING_FIELD(wants_inlined),
	  "Show inlined functions as frames of their own" },
	{ 0, "no-demangle", NULL, OPTION_FLAG, NAMING_FIELD(keeps_mangled),
	  "Leave C++ and Rust names mangled" },
	{ 'v', "verbose", NULL, OPTION_FLAG, NAMING_FIELD(is_verbose),
	  "Say where each object's names came from, or what was tried" },
	{ 0 },
};

struct reading {
	struct profile *profile;
	struct window window;
	struct debug_places places; /* where the files of a perf.data are sought */
};

/* Formats are told from their first bytes. prof's own reader also words the refusal of the rest. */
static int read_by_content(struct stream *stream, const char *name, const struct reading *reading,
                           struct error *err)
{
	if (perf_data_starts(stream))
		return import_perf_data(stream, name, &reading->places, reading->profile, err);
	if (folded_text_starts(stream_peek(stream, FOLDED_TEXT_PEEK_BYTES)))
		return folded_text_read(stream, name, reading->profile, err);
	return store_read_stream(stream, name, reading->profile, err);
}

static int read_fd(int fd, const char *name, const struct reading *reading, struct error *err)
{
	struct stream stream = { .fd = fd };
	int result = read_by_content(&stream, name, reading, err);

	stream_deinit(&stream);
	return result;
}

static int read_stdin(const struct reading *reading, struct error *err)
{
	if (isatty(STDIN_FILENO))
		return err_usage(err, "stdin is a terminal; pipe a recording in, or name a file");
	return read_fd(STDIN_FILENO, "stdin", reading, err);
}

static int refuse_file(const char *path, struct error *err)
{
	err_set(err, errno, "cannot open %s", path);
	if (err->errnum == EACCES)
		return err_fix(err, "run as the user who recorded it, or chown it");
	return err_fix(err, "name a recording, or make one with: prof -a -d 5");
}

/* Returns 1 for a recording, and 0 for anything else, or if rotation has deleted it by now. */
static int read_entry(const char *path, const struct reading *reading, struct error *err)
{
	struct stat st;

	if (stat(path, &st) == 0) {
		if (!S_ISREG(st.st_mode))
			return 0;
		if (window_excludes_file(reading->window, path, st.st_mtime))
			return 1;
	}

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stream stream = { .fd = fd };
	int result = 0;

	if (fd < 0 && errno != ENOENT && cur_ends_with(cur_of_text(path), ".prof"))
		return refuse_file(path, err);
	if (fd < 0)
		return 0;
	if (store_is_recording(stream_peek(&stream, CHUNK_MAGIC_SIZE)) || perf_data_starts(&stream))
		result = read_by_content(&stream, path, reading, err) < 0 ? -1 : 1;
	stream_deinit(&stream);
	return result;
}

static int by_name(const void *a, const void *b, void *context)
{
	(void)context;
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int read_directory(const char *path, const struct reading *reading, struct error *err)
{
	auto_names name_list names = { 0 };
	const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
	bool has_recordings = false;

	if (list_directory_at(AT_FDCWD, path, MAX_DIRECTORY_NAMES, &names) < 0) {
		if (errno != EFBIG)
			return refuse_file(path, err);
		return err_set(err, 0, "%s holds more than %d files; name the ones to read", path,
		               MAX_DIRECTORY_NAMES);
	}
	vec_sort(&names, by_name, NULL);
	vec_each(name, &names) {
		if (**name == '.' || cur_ends_with(cur_of_text(*name), ".old"))
			continue;

		auto_free char *entry = xasprintf("%s%s%s", path, slash, *name);
		int result = read_entry(entry, reading, err);

		if (result < 0)
			return -1;
		has_recordings |= result > 0;
	}
	if (has_recordings)
		return 0;
	return err_set(err, 0, "%s holds no recording; name the directory that --rotate writes to",
	               path);
}

static int read_recording(const char *path, const struct reading *reading, struct error *err)
{
	if (strcmp(path, "-") == 0)
		return read_stdin(reading, err);

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return refuse_file(path, err);
	if (S_ISDIR(st.st_mode))
		return read_directory(path, reading, err);
	if (window_excludes_file(reading->window, path, st.st_mtime))
		return 0;
	return read_fd(fd, path, reading, err);
}

static int read_each(const word_list *paths, const struct reading *reading, struct error *err)
{
	vec_each(path, paths) {
		if (read_recording(*path, reading, err) < 0)
			return -1;
	}
	return 0;
}

static int read_all(const word_list *files, const word_list *operands,
                    const struct reading *reading, struct error *err)
{
	if (!files->len && !operands->len)
		return read_recording(DEFAULT_RECORDING, reading, err);
	if (read_each(files, reading, err) < 0)
		return -1;
	return read_each(operands, reading, err);
}

static int read_chosen_time(const struct input_settings *settings, const word_list *operands,
                            const struct naming_settings *naming, struct profile *profile,
                            struct error *err)
{
	static const struct debug_settings defaults;
	struct reading reading = { .profile = profile };

	if (window_parse(settings->since, settings->until, &reading.window, err) < 0 ||
	    debug_settings_resolve(naming ? &naming->debug : &defaults, &reading.places, err) < 0)
		return -1;

	int result = read_all(&settings->files, operands, &reading, err);

	debug_places_deinit(&reading.places);
	if (result == 0 && window_is_narrowed(reading.window) &&
	    !rewrite_keep_time(profile, reading.window.begin, reading.window.end - 1))
		return window_refuse_empty(reading.window, err);
	return result;
}

static struct choices choices_of(const word_list *words)
{
	return (struct choices){ words->items, words->len };
}

static void print_log(struct cursor log)
{
	auto_buffer struct buffer escaped = { 0 };

	while (log.left) {
		struct cursor line = cur_until(&log, '\n');
		auto_free char *text = xstrndup((const char *)line.at, line.left);

		escape_for_terminal(&escaped, text);
		buffer_put_byte(&escaped, '\n');
	}
	fputs(buffer_text(&escaped), stderr);
}

static bool needs_lines(const struct naming_settings *naming)
{
	return naming->wants_lines || naming->wants_inlined;
}

static int check_readable(const char *path, const char *option, struct error *err)
{
	if (!path || access(path, R_OK) == 0)
		return 0;
	err_set(err, errno, "cannot open %s", path);
	return err_fix(err, "give %s a file that you can read", option);
}

static int name_late(struct profile *profile, const struct naming_settings *naming,
                     struct error *err)
{
	auto_buffer struct buffer log = { 0 };
	struct debug_places places;
	struct late_options options = {
		.places = &places,
		.vmlinux = naming->vmlinux,
		.kallsyms = naming->kallsyms,
		.wants_lines = needs_lines(naming),
		.log = naming->is_verbose ? &log : NULL,
	};

	if (check_readable(naming->vmlinux, "--vmlinux", err) < 0 ||
	    check_readable(naming->kallsyms, "--kallsyms", err) < 0 ||
	    debug_settings_resolve(&naming->debug, &places, err) < 0)
		return -1;
	late_names_apply(profile, &options);
	debug_places_deinit(&places);
	print_log(buffer_cursor(&log));
	if (naming->wants_inlined)
		lines_expand_inlined(profile);
	return 0;
}

static void note_missing_lines(struct input *input)
{
	auto_buffer struct buffer note = { 0 };

	lines_describe_gap(&input->profile, &input->filter, &note);
	if (note.len)
		profile_add_note_text(&input->profile, 0, buffer_text(&note));
}

static int load(struct input *input, const struct input_settings *settings,
                const struct naming_settings *naming, const word_list *operands, struct error *err)
{
	struct profile *profile = &input->profile;

	if (read_chosen_time(settings, operands, naming, profile, err) < 0)
		return -1;
	if (!settings->keeps_events && !settings->events.len)
		rewrite_as_cpu_time(profile);
	if (naming && naming->keeps_recorded_names)
		naming = NULL;
	input->first_late_note = profile_count(profile, TABLE_NOTE);
	if (naming && name_late(profile, naming, err) < 0)
		return -1;

	/* The filter sees both forms of a name, so it is made before one replaces the other. */
	auto_free string_id *readable =
		naming || settings->symbols.len ? readable_names_add(profile) : NULL;
	struct filter_spec spec = {
		.containers = choices_of(&settings->containers),
		.comms = choices_of(&settings->comms),
		.pids = choices_of(&settings->pids),
		.dsos = choices_of(&settings->dsos),
		.symbols = choices_of(&settings->symbols),
		.events = choices_of(&settings->events),
		.time = settings->time,
		.off_cpu = settings->off_cpu,
		.readable = readable,
	};

	if (filter_init(&input->filter, profile, &spec, err) < 0)
		return -1;
	if (naming && !naming->keeps_mangled)
		readable_names_apply(profile, readable);
	if (naming && needs_lines(naming))
		note_missing_lines(input);
	return 0;
}

int input_init(struct input *input, const struct input_settings *settings,
               const struct naming_settings *naming, const word_list *operands, struct error *err)
{
	*input = (struct input){ 0 };
	profile_init(&input->profile);
	if (load(input, settings, naming, operands, err) < 0) {
		profile_deinit(&input->profile);
		return -1;
	}
	return 0;
}

void input_deinit(struct input *input)
{
	filter_deinit(&input->filter);
	profile_deinit(&input->profile);
}

void input_warn_if_incomplete(const struct input *input)
{
	const struct profile *profile = &input->profile;
	auto_buffer struct buffer notes = { 0 };

	if (profile->is_incomplete)
		fputs("prof: the recording is incomplete; prof report says why\n", stderr);
	for (row_id id = input->first_late_note; id < profile_count(profile, TABLE_NOTE); id++)
		buffer_printf(&notes, "prof: %s\n",
		              profile_string(profile, profile_note(profile, id)->text));
	print_log(buffer_cursor(&notes));
}

void input_keep_one_event(struct input *input)
{
	const struct profile *profile = &input->profile;
	row_id kept = filter_keep_one_event(&input->filter, profile);
	auto_buffer struct buffer name = { 0 };

	if (!kept)
		return;
	escape_for_terminal(&name, profile_string(profile, profile_event(profile, kept)->name));
	fprintf(stderr, "prof: only one event can be shown; taking %s, choose another with -e\n",
	        buffer_text(&name));
}
