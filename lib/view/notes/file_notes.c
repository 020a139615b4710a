#include "view/notes/file_notes.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "model/builds.h"
#include "view/build_ids.h"
#include "view/summary.h"

#define SIZEABLE_LACK_OF_LINES_PERCENT 5
#define MAX_OBJECTS_WITHOUT_LINES 3

static bool can_be_looked_up(const struct image_row *image)
{
	return image_id(image) || image->debuglink;
}

static bool had_debug_dir(const struct image_row *image)
{
	return image->flags & IMAGE_HAD_DEBUG_DIR;
}

/* Whether the recorded file had lines in it, which --lines would have kept. */
static bool had_own_lines(const struct image_row *image)
{
	return image->line_source == LINES_DWARF || image->line_source == LINES_GO_TABLE;
}

static void advise_to_supply(const struct image_row *image, const char *what, struct buffer *note)
{
	buffer_printf(note, "%s %s",
	              had_debug_dir(image) ? "add to the --debug-dir"
	                                   : "give --debug-dir a directory with",
	              what);
}

static void explain_stripped(const struct profile *profile, const struct image_row *image,
                             struct buffer *note)
{
	buffer_put_text(note, "is stripped");
	if (image_id(image))
		buffer_printf(note, "; build-id %s", profile_string(profile, image_id(image)));
	if (!can_be_looked_up(image))
		buffer_put_text(note, ": record a build that keeps its symbols.");
	else if (had_debug_dir(image))
		buffer_put_text(note, ": put its debug file into the --debug-dir, which has none.");
	else
		buffer_put_text(note, ": " DEBUG_DIR_COMMAND);
}

static bool lacks_proven_file(const struct image_row *image)
{
	return image->gap == GAP_UNPROVEN || image->gap == GAP_DISPUTED;
}

static void explain_unproven(const struct image_row *image, struct buffer *note)
{
	if (image->gap == GAP_DISPUTED) {
		buffer_put_text(note, "shares its build-id with another program: ");
		advise_to_supply(image, "the file that ran, under its own name", note);
	} else if (image->kind == IMAGE_KERNEL) {
		buffer_put_text(note, "has no names here that a build-id proves: give --kallsyms a "
		                      "copy of /proc/kallsyms from the boot that was recorded");
	} else if (image->build_id) {
		buffer_put_text(note, "has no copy here that a build-id proves: ");
		advise_to_supply(image, "the file that ran", note);
	} else {
		buffer_put_text(
			note,
			"has no build-id in the recording, and no file here is provably the one "
			"that ran: use perf record --buildid-mmap, on a program that has a GNU "
			"build-id");
	}
}

bool file_notes_explain_gap(const struct profile *profile, const struct image_row *image,
                            struct buffer *note)
{
	if (image->gap == GAP_STRIPPED) {
		explain_stripped(profile, image, note);
	} else if (lacks_proven_file(image)) {
		explain_unproven(image, note);
		buffer_put_byte(note, '.');
	}
	return image->gap == GAP_STRIPPED || lacks_proven_file(image);
}

/* Only the recorder can read the lines of such a file. */
static const char *advice_without_id(bool is_stripped, bool kept_lines)
{
	if (is_stripped)
		return kept_lines ? "record a build that is not stripped"
		                  : "record a build that is not stripped, with --lines";
	return kept_lines
	               ? "link it with -Wl,--build-id, since the recorder had no room for its lines"
	               : "record with --lines";
}

static bool has_containers(const struct profile *profile)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_LABEL); id++) {
		if (profile_label(profile, id)->runtime_id && profile_label(profile, id)->cgroup)
			return true;
	}
	return false;
}

/* No file with lines was found, though there is or may be one. */
static void explain_missing_file(const struct profile *profile, const struct image_row *image,
                                 struct buffer *note)
{
	bool is_stripped = image->line_source == LINES_STRIPPED;
	bool kept_lines = summary_traits(profile).of_all & RUN_KEEPS_LINES;

	if (!can_be_looked_up(image)) {
		buffer_printf(note, "has no build-id to prove a file by: %s",
		              advice_without_id(is_stripped, kept_lines));
		return;
	}
	if (image->refused)
		buffer_put_text(note, "has no file here but another program's: ");
	else if (is_stripped)
		buffer_put_text(note, "is stripped: ");
	else if (image->flags & IMAGE_HAS_STRIPPED_COPY)
		buffer_put_text(note, "has only a stripped copy here: ");
	else
		buffer_put_text(note, "is no longer at its path, or not on this machine: ");
	advise_to_supply(image, is_stripped ? "its debug file" : "the file that ran", note);
	if (!had_own_lines(image) || !image->has_bias || kept_lines)
		return;
	buffer_put_text(note, ", or record with --lines");
	if (has_containers(profile))
		buffer_put_text(
			note,
			". Root on the host finds a program by itself while its container runs");
}

/* NULL if it takes another file to say. */
static const char *cause_in_build(const struct image_row *image)
{
	if (image->gap == GAP_GIVEN)
		return "has none in the input";
	if (image->kind == IMAGE_KERNEL || image->kind == IMAGE_MODULE ||
	    (image->kind == IMAGE_VDSO && image->line_source != LINES_DWARF))
		return "is the kernel's code, for which prof has no lines";
	if (image->kind != IMAGE_FILE && image->kind != IMAGE_VDSO)
		return "has no file that could hold any";
	if (image->gap == GAP_MALFORMED && image->line_source == LINES_UNKNOWN)
		return "could not be read as ELF";
	if (!image->has_bias && !can_be_looked_up(image))
		return "could not be read while recording, and has no build-id to be found by";
	if (image->line_source == LINES_NOT_BUILT)
		return "was built without debug information: build it with -g";
	if (image->line_source == LINES_UNREADABLE)
		return "has DWARF that is damaged or too large: prof report -v says which";
	if (image->flags & IMAGE_HAS_LINES && image->line_source == LINES_GO_TABLE)
		return "has no DWARF, and ran code that Go's own table lacks: build it without "
		       "-ldflags=-w or -s, and do not strip it";
	if (image->flags & IMAGE_HAS_LINES && image->line_source == LINES_DWARF)
		return "ran code that its DWARF leaves out: compile that part with -g too, if it "
		       "has a source";
	return NULL;
}

void file_notes_explain_lines(const struct profile *profile, row_id id, struct buffer *note)
{
	const struct image_row *image = profile_image(profile, id);
	const char *cause = cause_in_build(image);

	name_image(profile, id, note);
	buffer_put_byte(note, ' ');
	if (lacks_proven_file(image) && image->line_source == LINES_UNKNOWN)
		explain_unproven(image, note);
	else if (cause)
		buffer_put_text(note, cause);
	else
		explain_missing_file(profile, image, note);
	buffer_put_byte(note, '.');
}

static void add_lack_of_lines(const struct profile *profile, row_id id, uint64_t lacking,
                              uint64_t passed, struct string_set *notes)
{
	auto_buffer struct buffer note = { 0 };

	buffer_put_text(&note, "No source lines were found");
	if (lacking < passed)
		buffer_printf(&note, " for %" PRIu64 "%% of samples", 100 * lacking / passed);
	buffer_put_text(&note, ": ");
	file_notes_explain_lines(profile, id, &note);
	string_set_add(notes, buffer_text(&note));
}

/* Counts the samples without a line for each image, and returns how many pass at all. The rows of
 * one file in one state count as the first of them. */
static uint64_t count_lacking(const struct profile *profile, const struct filter *filter,
                              uint64_t *lacking)
{
	row_id count = profile_count(profile, TABLE_IMAGE);
	auto_free row_id *firsts = xcalloc(count + 1, sizeof(*firsts)); /* for each file */
	struct row_set files;
	uint64_t passed = 0;

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		if (!filter_passes(filter, &it.sample))
			continue;

		const struct frame_row *frame =
			profile_frame(profile, filter_frame_of(filter, &it.sample));

		passed += sample_count(&it.sample);
		lacking[frame->image] += frame->line ? 0 : sample_count(&it.sample);
	}
	row_set_init(&files, sizeof(struct image_row));
	for (row_id id = 0; id < count; id++) {
		struct image_row file = *profile_image(profile, id);

		file.bias = 0;

		row_id *first = &firsts[row_set_add(&files, &file)];

		if (*first) {
			lacking[*first] += lacking[id];
			lacking[id] = 0;
		} else {
			*first = id;
		}
	}
	row_set_deinit(&files);
	return passed;
}

static void add_lacks_of_lines(const struct profile *profile, const struct filter *filter,
                               struct string_set *notes)
{
	row_id count = profile_count(profile, TABLE_IMAGE);
	auto_free uint64_t *lacking = xcalloc(count, sizeof(*lacking));
	uint64_t passed = count_lacking(profile, filter, lacking);
	uint64_t unexplained = 0;

	for (row_id id = 0; id < count; id++)
		unexplained += lacking[id];
	for (int i = 0; i < MAX_OBJECTS_WITHOUT_LINES && unexplained && passed &&
	                100 * unexplained / passed >= SIZEABLE_LACK_OF_LINES_PERCENT;
	     i++) {
		row_id worst = 0;

		for (row_id id = 1; id < count; id++)
			worst = lacking[id] > lacking[worst] ? id : worst;
		add_lack_of_lines(profile, worst, lacking[worst], passed, notes);
		unexplained -= lacking[worst];
		lacking[worst] = 0;
	}
}

/* For each image, whether a file could give it a name or a line that it lacks. Otherwise one that
 * was refused is of no interest. */
static bool *find_needy_images(const struct profile *profile, bool wants_lines)
{
	bool *is_needy = xcalloc(profile_count(profile, TABLE_IMAGE), sizeof(*is_needy));

	for (row_id id = 1; id < profile_count(profile, TABLE_FRAME); id++) {
		const struct frame_row *frame = profile_frame(profile, id);
		const struct image_row *image = profile_image(profile, frame->image);
		bool has_all_lines = image->flags & IMAGE_HAS_LINES && had_own_lines(image);

		is_needy[frame->image] |=
			(image->gap != GAP_NONE && !frame_is_named(profile, id)) ||
			(wants_lines && !frame->line && !has_all_lines);
	}
	return is_needy;
}

static void add_refusal(const struct profile *profile, row_id id, struct string_set *notes)
{
	const struct image_row *image = profile_image(profile, id);
	auto_buffer struct buffer note = { 0 };

	buffer_put_text(&note, "A file with the build-id of ");
	name_image(profile, id, &note);
	buffer_printf(&note, " was refused: %s.", profile_string(profile, image->refused));
	string_set_add(notes, buffer_text(&note));
}

static void add_missing_dwarf(const struct profile *profile, row_id id, struct string_set *notes)
{
	const struct image_row *image = profile_image(profile, id);
	auto_buffer struct buffer note = { 0 };

	buffer_put_text(&note, "Inlined calls may be missing: ");
	name_image(profile, id, &note);
	buffer_printf(&note, " keeps part of its DWARF in %s",
	              profile_string(profile, image->missing_dwarf));
	if (image->missing_dwarf_count > 1)
		buffer_printf(&note, " and %u more", image->missing_dwarf_count - 1);
	buffer_put_text(&note, ", of which no readable copy from this build was found: ");
	advise_to_supply(image, image->missing_dwarf_count > 1 ? "those files." : "that file.",
	                 &note);
	string_set_add(notes, buffer_text(&note));
}

void file_notes_add(const struct profile *profile, const struct filter *filter, bool wants_lines,
                    struct string_set *notes)
{
	auto_free bool *is_needy = NULL;
	auto_free bool *is_hit = NULL;

	for (row_id id = 1; id < profile_count(profile, TABLE_IMAGE); id++) {
		const struct image_row *image = profile_image(profile, id);
		bool lacks_dwarf = wants_lines && image->missing_dwarf;

		if (!image->refused && !lacks_dwarf)
			continue;
		if (!is_hit) {
			is_needy = find_needy_images(profile, wants_lines);
			is_hit = build_ids_find_hits(profile, filter);
		}
		if (image->refused && is_needy[id] && is_hit[id])
			add_refusal(profile, id, notes);
		if (lacks_dwarf && is_hit[id])
			add_missing_dwarf(profile, id, notes);
	}
	if (wants_lines)
		add_lacks_of_lines(profile, filter, notes);
}
