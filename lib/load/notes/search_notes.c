#include "load/notes/search_notes.h"

#include "base/alloc.h"
#include "view/names.h"
#include "view/notes/file_notes.h"
#include "view/notes/quality.h"

void search_notes_take(const struct debug_settings *settings, name_list *notes)
{
	struct debug_reader *reader = settings->reader;
	uint64_t fruitless = reader->searched_directories & ~reader->fruitful_directories;

	vec_each(note, &reader->debuginfod.notes)
		vec_push(notes, *note);
	vec_free(&reader->debuginfod.notes);
	vec_each(directory, &settings->debug_dirs) {
		if (fruitless & 1)
			vec_push(notes,
			         xasprintf("--debug-dir %s has none of the files that were sought: "
			                   "give it those of the very builds that ran, unpacked.",
			                   *directory));
		fruitless >>= 1;
	}
	reader->searched_directories = 0;
}

/* Counts for each image the samples that lack what is wanted, and returns how many pass at all.
 * Callers do not count: nearly every stack has an unnamed frame of the C library at its root. */
static uint64_t count_needy_samples(const struct profile *profile, const struct filter *filter,
                                    bool wants_lines, uint64_t *needy)
{
	uint64_t passed = 0;

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		if (!filter_passes(filter, &it.sample))
			continue;

		row_id id = filter_frame_of(filter, &it.sample);
		const struct frame_row *frame = profile_frame(profile, id);

		passed += sample_count(&it.sample);
		if (!frame_is_named(profile, id) || (wants_lines && !frame->line))
			needy[frame->image] += sample_count(&it.sample);
	}
	return passed;
}

/* A build that is no image's is a file that dwz made, and any sample may need that. */
static uint64_t sum_for_build(const struct profile *profile, const uint64_t *counts, const char *id)
{
	bool lacks_dwarf = false;
	bool is_of_image = false;
	uint64_t sum = 0;

	for (row_id image = 1; image < profile_count(profile, TABLE_IMAGE); image++) {
		const struct image_row *row = profile_image(profile, image);

		lacks_dwarf |= row->missing_dwarf != 0;
		if (strcmp(profile_string(profile, row->build_id), id) != 0)
			continue;
		is_of_image = true;
		sum += counts[image];
	}
	return lacks_dwarf && !is_of_image ? UINT64_MAX : sum;
}

static void put_command(struct buffer *line, const char *id, enum debuginfod_kind kind)
{
	auto_free char *command =
		xasprintf(DEBUGINFOD_COMMAND "%s %s", debuginfod_kind_names[kind], id);

	if (!strstr(buffer_text(line), command))
		buffer_printf(line, "%s%s", line->len ? "; " : "", command);
}

void search_notes_advise_fetch(const struct debug_reader *reader, const struct profile *profile,
                               const struct filter *filter, bool wants_lines, name_list *notes)
{
	if (!reader->debuginfod.has_other_servers || !reader->lacking.len)
		return;

	auto_free uint64_t *needy = xcalloc(profile_count(profile, TABLE_IMAGE), sizeof(*needy));
	uint64_t passed = count_needy_samples(profile, filter, wants_lines, needy);
	auto_buffer struct buffer line = { 0 };
	char id[BUILD_ID_TEXT_SIZE];

	vec_each(file, &reader->lacking) {
		uint64_t count = sum_for_build(profile, needy, build_id_text(&file->id, id));

		if (!count || 100.0 * (double)count < SIZEABLE_GAP_PERCENT * (double)passed)
			continue;
		/* The need for its debug file would show only once the program is here. */
		if (file->kind == DEBUGINFOD_EXECUTABLE)
			put_command(&line, id, DEBUGINFOD_EXECUTABLE);
		put_command(&line, id, DEBUGINFOD_DEBUGINFO);
	}
	if (line.len)
		vec_push(
			notes,
			xasprintf(
				"prof fetches only over plain http; for the missing files, run: %s",
				buffer_text(&line)));
}
