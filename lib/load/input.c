/* Loading is a series of passes over one profile, and this is the only place that orders them:
 *
 *   1. Read every file. Equal rows become one row, and samples that two files hold count once.
 *      Give generated code the names that came after its samples. This renumbers stacks.
 *   2. Drop what lies outside --since and --until. Put different clocks, and counts, on one scale.
 *      Keep or drop the samples of --memory, and apply --weight.
 *   3. Seek the names and lines that the recorder lacked, and tell source files of one name
 *      apart. This edits frames and images in place.
 *   4. Give waits their reasons, from all those names. Then give inlined calls frames of their
 *      own, from the lines of step 3, and take interpreters' own frames out. Both renumber stacks.
 *   5. Make the filter. It has an entry for each event, task and stack, so none is added later.
 *      The same goes for the index of the accounts, and containers.
 *   6. Demangle the functions' names in place, last, because the filter matches both forms. With
 *      --memory or --weight this comes before step 5, which then matches only the readable one.
 *
 * A table finds an equal row by a hash that it took when the row was added. Once a row has been
 * edited, an equal one would get a second index, so no file may be read after step 1. */
#include "load/input.h"

#include <unistd.h>

#include "base/alloc.h"
#include "load/explain_waits.h"
#include "load/inlined.h"
#include "load/input_files.h"
#include "load/interpreter_frames.h"
#include "load/late_jit.h"
#include "load/late_names.h"
#include "load/namesakes.h"
#include "load/resident.h"
#include "load/rewrite.h"
#include "load/unnamed_code.h"
#include "load/weigh_hits.h"
#include "store/reader.h"
#include "view/accounts.h"
#include "view/branches.h"
#include "view/containers/where.h"
#include "view/labels.h"
#include "view/notes/file_notes.h"
#include "view/summary.h"

static int read_all(const word_list *files, const word_list *operands, struct reading *reading,
                    struct error *err)
{
	char *usual = DEFAULT_RECORDING;

	if (!files->len && !operands->len)
		return input_files_read(&(word_list){ &usual, 1, 1 }, reading, err);
	if (input_files_read(files, reading, err) < 0)
		return -1;
	return input_files_read(operands, reading, err);
}

/* A window without samples is told what else there is: by a note if the machine was idle, and by
 * an error if no recorder ran. */
static int keep_window(const struct reading *reading, struct buffer *note, struct error *err)
{
	struct profile *profile = reading->profile;
	struct time_range held = summary_held_time(profile);
	bool was_recorded =
		rewrite_keep_time(profile, reading->window.begin, reading->window.end - 1);

	if (profile->samples.len)
		return 0;
	held = input_files_held_time(reading, held);
	if (!was_recorded)
		return window_refuse_empty(reading->window, held, err);
	note->len = 0;
	buffer_put_text(note, "The files hold ");
	summary_put_held_time(note, held);
	buffer_put_byte(note, '.');
	return 0;
}

static int read_chosen_time(struct input *input, const struct input_settings *settings,
                            const struct naming_settings *naming, const word_list *operands,
                            struct buffer *note, struct error *err)
{
	static const struct debug_settings defaults;
	struct profile *profile = &input->profile;
	struct overlap overlap = { .profile = profile };
	struct reading reading = { .profile = profile, .overlap = &overlap };

	if (window_parse(settings->since, settings->until, &reading.window, err) < 0 ||
	    debug_settings_resolve(naming ? &naming->debug : &defaults, &reading.places, err) < 0)
		return -1;

	int result = read_all(&settings->files, operands, &reading, err);

	if (result == 0)
		overlap_remove(&overlap, note);
	overlap_deinit(&overlap);
	if (result == 0 && (settings->time || window_is_narrowed(reading.window)) &&
	    summary_traits(profile).of_any & RUN_HAS_ONLY_SUMS)
		result = err_set(err, 0,
		                 "pprof has no time for each sample; leave out --time, "
		                 "--since and --until");
	if (result == 0 && window_is_narrowed(reading.window))
		result = keep_window(&reading, note, err);
	input->has_directory = reading.has_directory;
	reading_deinit(&reading);
	return result;
}

static struct choices choices_of(const word_list *words)
{
	return (struct choices){ words->items, words->len };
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
                     struct buffer *log, struct error *err)
{
	struct debug_places places;
	struct late_options options = {
		.places = &places,
		.vmlinux = naming->vmlinux,
		.kallsyms = naming->kallsyms,
		.wants_lines = needs_lines(naming),
		.log = naming->is_verbose ? log : NULL,
	};

	if (check_readable(naming->vmlinux, "--vmlinux", err) < 0 ||
	    check_readable(naming->kallsyms, "--kallsyms", err) < 0 ||
	    debug_settings_resolve(&naming->debug, &places, err) < 0)
		return -1;
	late_names_apply(profile, &options);
	debug_places_deinit(&places);
	namesakes_tell_apart(profile);
	explain_waits(profile);
	if (naming->wants_inlined)
		lines_expand_inlined(profile);
	if (!naming->shows_native)
		interpreter_frames_hide(profile);
	return 0;
}

static void note_missing_files(struct input *input, bool wants_lines)
{
	struct string_set notes;

	string_set_init(&notes);
	file_notes_add(&input->profile, &input->filter, wants_lines, &notes);
	vec_each(note, &notes.strings) {
		if (**note)
			profile_add_note_text(&input->profile, 0, *note);
	}
	string_set_deinit(&notes);
}

static void note_if_unmatched(struct profile *profile, const char *glob)
{
	auto_free row_id *labels = labels_resolve(profile);
	auto_free char *word = container_glob_word(glob);
	struct spelling spelling = { .wanted = word };
	struct error note;

	for (row_id task = 1; task < profile_count(profile, TABLE_TASK); task++) {
		struct container_traits traits =
			label_traits(profile, labels[profile_task(profile, task)->container]);

		if (container_matches(glob, &traits))
			return;
	}
	for (row_id group = 1; group < profile_count(profile, TABLE_CONTAINER); group++) {
		struct container_traits traits = label_traits(profile, labels[group]);

		if (!container_matches(glob, &traits))
			container_offer(&spelling, &traits);
	}
	err_set(&note, 0, "no sampled container matches '%s'", glob);
	spelling_suggest(&spelling, "--sort container lists them", &note);
	profile_add_note_text(profile, 0, note.text);
}

/* Memory is touched in memset and a probe is hit in malloc, so those samples count for the function
 * that explains them. The caller frees the result. */
static row_id *find_explaining_frames(const struct profile *profile)
{
	auto_free struct where *wheres = where_of_stacks(profile);
	row_id count = profile_count(profile, TABLE_STACK);
	row_id *frames = xcalloc(count, sizeof(*frames));

	for (row_id id = 1; id < count; id++)
		frames[id] = profile_stack(profile, wheres[id].stack)->frame;
	return frames;
}

static int make_filter(struct input *input, const struct input_settings *settings, bool demangles,
                       bool shows_native, struct error *err)
{
	struct profile *profile = &input->profile;
	bool counts_for_callers = (settings->memory || settings->weight) && !shows_native;
	auto_free string_id *readable =
		demangles || settings->symbols.len ? readable_names_add(profile) : NULL;
	auto_free row_id *shown =
		settings->matches_shown_frames && settings->dsos.len + settings->symbols.len
			? interpreter_frames_innermost_shown(profile)
			: NULL;
	struct filter_spec spec = {
		.containers = choices_of(&settings->containers),
		.comms = choices_of(&settings->comms),
		.pids = choices_of(&settings->pids),
		.dsos = choices_of(&settings->dsos),
		.symbols = choices_of(&settings->symbols),
		.events = choices_of(&settings->events),
		.time = settings->time,
		.off_cpu = settings->off_cpu,
		.memory = settings->memory,
		.min_wait = settings->min_wait,
		.readable = readable,
		.shown_frames = shown,
	};

	/* Only its readable name tells whose code a function is. */
	if (counts_for_callers && demangles) {
		readable_names_apply(profile, readable);
		spec.readable = NULL;
	}
	if (counts_for_callers)
		spec.own_frames = find_explaining_frames(profile);
	accounts_index(profile);
	if (filter_init(&input->filter, profile, &spec, err) < 0)
		return -1;
	if (demangles && !counts_for_callers)
		readable_names_apply(profile, readable);
	return 0;
}

static bool selects_addresses(const struct input_settings *settings)
{
	vec_each(symbols, &settings->symbols) {
		if (strstr(*symbols, "0x"))
			return true;
	}
	return false;
}

static bool chooses_event(const struct input_settings *settings, const char *name)
{
	return settings->events.len && strcmp(settings->events.items[0], name) == 0;
}

static int choose_weights(struct profile *profile, const struct input_settings *settings,
                          struct error *err)
{
	bool wants_files = chooses_event(settings, FILE_MEMORY_EVENT);

	if (settings->memory)
		return resident_keep(profile, wants_files, err);
	if (wants_files || chooses_event(settings, MEMORY_EVENT))
		return err_usage(err, "-e %s goes only with --memory", settings->events.items[0]);
	if (settings->weight)
		return weigh_hits(profile, settings->weight, err);
	if (!settings->keeps_events)
		resident_drop(profile);
	return 0;
}

static int run_passes(struct input *input, const struct input_settings *settings,
                      const struct naming_settings *naming, const word_list *operands,
                      struct buffer *log, struct error *err)
{
	struct profile *profile = &input->profile;
	auto_buffer struct buffer note_of_inputs = { 0 };

	if (settings->off_cpu + settings->memory + (settings->weight != NULL) > 1)
		return err_usage(err,
		                 "--off-cpu, --memory and --weight each set what is shown; give "
		                 "only one");
	if (read_chosen_time(input, settings, naming, operands, &note_of_inputs, err) < 0)
		return -1;
	late_jit_apply(profile);
	if (rewrite_on_one_scale(profile, err) < 0)
		return -1;
	if (!settings->keeps_events && !settings->events.len)
		rewrite_as_cpu_time(profile);
	input->first_late_note = profile_count(profile, TABLE_NOTE);
	if (choose_weights(profile, settings, err) < 0)
		return -1;
	if (note_of_inputs.len)
		profile_add_note_text(profile, 0, buffer_text(&note_of_inputs));
	vec_each(glob, &settings->containers)
		note_if_unmatched(profile, *glob);
	if (!naming || naming->keeps_recorded_names) {
		explain_waits(profile);
		return make_filter(input, settings, false, false, err);
	}
	if (name_late(profile, naming, log, err) < 0)
		return -1;
	if (naming->merges_unnamed_code && !naming->shows_native && !profile_is_branches(profile) &&
	    !selects_addresses(settings))
		unnamed_code_merge(profile);
	if (make_filter(input, settings, !naming->keeps_mangled, naming->shows_native, err) < 0)
		return -1;
	note_missing_files(input, needs_lines(naming) && !naming->explains_lines);
	return 0;
}

int input_load(struct input *input, const struct input_settings *settings,
               const struct naming_settings *naming, const word_list *operands, struct buffer *log,
               struct error *err)
{
	*input = (struct input){ 0 };
	profile_init(&input->profile);
	if (run_passes(input, settings, naming, operands, log, err) == 0)
		return 0;
	input_deinit(input);
	return -1;
}

int input_load_own(struct input *input, int fd, const char *name, bool shows_native,
                   struct error *err)
{
	*input = (struct input){ 0 };
	profile_init(&input->profile);
	lseek(fd, 0, SEEK_SET);
	if (store_read(fd, name, &input->profile, err) == 0) {
		late_jit_apply(&input->profile);
		namesakes_tell_apart(&input->profile);
		explain_waits(&input->profile);
		if (!shows_native) {
			interpreter_frames_hide(&input->profile);
			unnamed_code_merge(&input->profile);
		}
		if (make_filter(input, &(struct input_settings){ 0 }, true, shows_native, err) == 0)
			return 0;
	}
	input_deinit(input);
	return -1;
}

void input_deinit(struct input *input)
{
	filter_deinit(&input->filter);
	profile_deinit(&input->profile);
	*input = (struct input){ 0 };
}
