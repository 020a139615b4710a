#include "view/notes/quality.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/sort.h"
#include "view/summary.h"

/* Its image is no row of the profile: it stands for all the rows of one file. */
struct gap {
	struct image_row image;
	double percent;
};

static const char *const gap_causes[] = {
	[GAP_STRIPPED] = "is stripped",
	[GAP_GONE] = "went away or was replaced before it could be read: record with "
		     "CAP_SYS_ADMIN, which reads deleted files that are still mapped",
	[GAP_DENIED] = "could not be opened: record as root, or with CAP_SYS_PTRACE and "
		       "CAP_DAC_READ_SEARCH",
	[GAP_MALFORMED] = "is not ELF, is damaged or is too large",
	[GAP_STALLED] = "took too long to read: check the file system that holds it",
	[GAP_RESTRICTED] = "had its addresses hidden: record with CAP_SYSLOG and "
			   "kernel.kptr_restrict below 2",
	[GAP_UNPROVEN] = "has no copy here that a build-id proves: use perf record --buildid-mmap, "
			 "and --debug-dir for its files",
	[GAP_OVER_BUDGET] =
		"did not fit into its container's share of the recorder's memory: record "
		"fewer processes with -p, or leave out --lines",
};

static void add_count(struct string_set *notes, const char *what, uint64_t count,
                      const char *advice)
{
	auto_buffer struct buffer note = { 0 };

	if (!count)
		return;
	buffer_printf(&note, "%s: %" PRIu64 ". %s", what, count, advice);
	string_set_add(notes, buffer_text(&note));
}

void quality_add_losses(const struct profile *profile, struct string_set *notes)
{
	struct summary summary = summary_of(profile);

	for (row_id note = 1; note < profile_count(profile, TABLE_NOTE); note++)
		string_set_add(notes, profile_string(profile, profile_note(profile, note)->text));
	add_count(notes, "Lost samples", summary.lost_samples,
	          "The recorder fell behind; record with a lower -F.");
	add_count(notes, "Lost records of mappings, forks and exits", summary.lost_records,
	          "Some code may lack its name.");
	add_count(notes, "Times that the kernel throttled sampling", summary.throttles,
	          "Busy code is undercounted; record with a lower -F.");
	add_count(notes, "Gaps in the trace", summary.branch_gaps,
	          "Branches and calls in them are not counted; prof script shows where they are.");
}

static const char *cause_of(const struct image_row *image)
{
	if (image->gap < COUNT_OF(gap_causes) && gap_causes[image->gap])
		return gap_causes[image->gap];
	if (image->kind == IMAGE_ANONYMOUS)
		return "is code made at run time, with no file to name it";
	if (image->kind == IMAGE_UNKNOWN)
		return "lay in no mapping that the recorder saw: prof check says what hides "
		       "mappings";
	return "ran code that none of its symbols covers";
}

static void add_gap(const struct profile *profile, const struct gap *gap, struct string_set *notes)
{
	auto_buffer struct buffer note = { 0 };

	name_path(profile_string(profile, gap->image.path), &note);
	buffer_printf(&note, " (%.1f%%) %s", gap->percent, cause_of(&gap->image));
	if (gap->image.gap == GAP_STRIPPED && gap->image.build_id)
		buffer_printf(&note, "; build-id %s", profile_string(profile, gap->image.build_id));
	if (gap->image.gap != GAP_STRIPPED)
		buffer_put_byte(&note, '.');
	else if (gap->image.build_id || gap->image.debuglink)
		buffer_put_text(&note, ": " DEBUG_DIR_COMMAND);
	else
		buffer_put_text(&note, ": record a build that keeps its symbols.");
	string_set_add(notes, buffer_text(&note));
}

static void tally_unnamed(const struct query *query, struct tally *files)
{
	const struct profile *profile = query->profile;

	for (row_id frame = 0; frame < profile_count(profile, TABLE_FRAME); frame++) {
		if (!query->frame_samples[frame] || frame_is_named(profile, frame))
			continue;

		const struct image_row *image =
			profile_image(profile, profile_frame(profile, frame)->image);
		struct image_row file = { .path = image->path,
			                  .build_id = image->build_id,
			                  .debuglink = image->debuglink,
			                  .kind = image->kind,
			                  .gap = image->gap };

		tally_add(files, &file, (struct amount){ .samples = query->frame_samples[frame] });
	}
}

static int largest_first(const void *a, const void *b, void *context)
{
	const struct gap *first = a;
	const struct gap *second = b;

	(void)context;
	return (first->percent < second->percent) - (first->percent > second->percent);
}

void quality_add_gaps(const struct query *query, struct string_set *notes)
{
	struct amount all = { .samples = query->samples };
	VEC(struct gap) gaps = { 0 };
	struct tally files;

	tally_init(&files, sizeof(struct image_row));
	tally_unnamed(query, &files);
	for (uint32_t i = 0; i < files.amounts.len; i++) {
		const struct image_row *file = row_set_at(&files.keys, i);
		double percent = amount_percent(files.amounts.items[i], all);

		if (percent >= SIZEABLE_GAP_PERCENT)
			vec_push(&gaps, (struct gap){ *file, percent });
	}
	vec_sort(&gaps, largest_first, NULL);
	vec_each(gap, &gaps)
		add_gap(query->profile, gap, notes);
	vec_free(&gaps);
	tally_deinit(&files);
}

unsigned quality_named_percent(const struct query *query)
{
	uint64_t named = 0;

	for (row_id frame = 0; frame < profile_count(query->profile, TABLE_FRAME); frame++) {
		if (frame_is_named(query->profile, frame))
			named += query->frame_samples[frame];
	}
	return query->samples ? (unsigned)(100 * named / query->samples) : 0;
}
