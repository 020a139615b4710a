#include "cmd/input_options.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "cmd/progress.h"
#include "load/notes/search_notes.h"

#define FIELD(name) offsetof(struct input_settings, name)
#define NAMING_FIELD(name) offsetof(struct naming_settings, name)

const struct option input_options[] = {
	{ 'i', "input", "FILE", OPTION_WORDS, FIELD(files),
	  "Read FILE, or a directory; - is stdin (default " DEFAULT_RECORDING ")" },
	{ 0, "container", "GLOB,...", OPTION_LIST, FIELD(containers), "Only these containers" },
	{ 'c', "comms", "GLOB,...", OPTION_LIST, FIELD(comms), "Only these commands" },
	{ 0, "pid", "PID,...", OPTION_LIST, FIELD(pids), "Only these processes" },
	{ 'd', "dsos", "GLOB,...", OPTION_LIST, FIELD(dsos), "Only samples in these objects" },
	{ 'S', "symbols", "GLOB,...", OPTION_WORDS, FIELD(symbols),
	  "Only samples in these functions" },
	{ 0, "time", "A,B", OPTION_TEXT, FIELD(time), "Only from A to B seconds after the start" },
	{ 0, "since", "TIME", OPTION_TEXT, FIELD(since),
	  "Only from 03:02 or '2026-12-25 03:02' in UTC, or from 10m before now" },
	{ 0, "until", "TIME", OPTION_TEXT, FIELD(until), "Only before this time" },
	{ 'e', "event", "EVENT", OPTION_WORDS, FIELD(events), "Only this event; repeatable" },
	{ 0, "off-cpu", NULL, OPTION_FLAG, FIELD(off_cpu),
	  "Time spent waiting, in place of CPU time" },
	{ 0, "min-wait", "TIME", OPTION_DURATION, FIELD(min_wait),
	  "Only waits of at least this length, with --off-cpu" },
	{ 0, "memory", NULL, OPTION_FLAG, FIELD(memory),
	  "Bytes that became resident and stayed, in place of CPU time" },
	{ 0, "weight", "argN|retval", OPTION_TEXT, FIELD(weight),
	  "Weigh a probe's hits by a value that --args kept" },
	{ 0 },
};

const struct option naming_options[] = {
	{ 'k', "vmlinux", "FILE", OPTION_TEXT, NAMING_FIELD(vmlinux),
	  "Name restricted kernel addresses from this kernel" },
	{ 0, "kallsyms", "FILE", OPTION_TEXT, NAMING_FIELD(kallsyms),
	  "Or from this /proc/kallsyms of the recording's boot" },
	{ 0, "inline", NULL, OPTION_FLAG, NAMING_FIELD(wants_inlined),
	  "Show inlined functions as frames of their own" },
	{ 0, "native", NULL, OPTION_FLAG, NAMING_FIELD(shows_native), NATIVE_HELP },
	{ 0, "no-demangle", NULL, OPTION_FLAG, NAMING_FIELD(keeps_mangled),
	  "Leave C++, Rust and OCaml names mangled" },
	{ 'v', "verbose", NULL, OPTION_FLAG, NAMING_FIELD(is_verbose),
	  "Say where each object's names came from, or what was tried" },
	{ 0 },
};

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

struct debug_settings debug_settings_for_reader(const struct debug_settings *given)
{
	static struct debug_reader reader;
	static bool is_ready;
	struct debug_settings settings = *given;

	if (!is_ready) {
		debuginfod_init(&reader.debuginfod);
		if (progress_is_wanted())
			reader.debuginfod.show_progress = progress_show_download;
		is_ready = true;
	}
	settings.reader = &reader;
	return settings;
}

int input_init_part(struct input *input, const struct input_settings *settings,
                    const struct naming_settings *naming, const word_list *operands,
                    struct error *err)
{
	auto_buffer struct buffer log = { 0 };
	struct naming_settings as_reader;

	alloc_keep_pages(ARENA_OF_READER);
	if (naming) {
		as_reader = *naming;
		as_reader.debug = debug_settings_for_reader(&naming->debug);
	}

	int status = input_load(input, settings, naming ? &as_reader : NULL, operands, &log, err);

	print_log(buffer_cursor(&log));
	return status;
}

void input_note_searches(struct input *input, const struct naming_settings *naming)
{
	struct debug_settings debug = debug_settings_for_reader(&naming->debug);
	auto_names name_list notes = { 0 };

	search_notes_take(&debug, &notes);
	search_notes_advise_fetch(debug.reader, &input->profile, &input->filter,
	                          naming->wants_lines || naming->wants_inlined, &notes);
	vec_each(note, &notes)
		profile_add_note_text(&input->profile, 0, *note);
}

int input_init(struct input *input, const struct input_settings *settings,
               const struct naming_settings *naming, const word_list *operands, struct error *err)
{
	if (input_init_part(input, settings, naming, operands, err) < 0)
		return -1;
	if (naming)
		input_note_searches(input, naming);
	return 0;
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

void input_warn_of_estimates(const struct input *input, unsigned ignored)
{
	auto_buffer struct buffer log = { 0 };
	struct string_set notes;

	string_set_init(&notes);
	cpu_notes_add_for_code(&input->profile, &input->filter, ignored, &notes);
	for (size_t i = 1; i < notes.strings.len; i++)
		buffer_printf(&log, "prof: %s\n", notes.strings.items[i]);
	print_log(buffer_cursor(&log));
	string_set_deinit(&notes);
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
