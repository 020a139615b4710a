/* Why the code of a file has no names, and what would give it some. */
#include "view/notes/quality.h"

#include "base/number.h"
#include "base/sort.h"
#include "view/notes/sandbox.h"
#include "view/summary.h"

/* Its image is no row of the profile: it stands for all the rows of one file. */
struct gap {
	struct image_row image;
	double percent;
};

static const char *why_gone(struct traits traits)
{
	if (traits.of_all & RUN_READS_DELETED_FILES)
		return "went away with its process before it could be read.";
	return "went away or was replaced before it could be read: record with CAP_SYS_ADMIN, "
	       "which reads deleted files that are still mapped.";
}

static const char *why_denied(struct traits traits)
{
	switch (traits.of_all & (RUN_SEES_PROCESSES | RUN_READS_ALL_FILES)) {
	case 0:
		return "could not be opened: record as root, or with CAP_SYS_PTRACE and "
		       "CAP_DAC_READ_SEARCH.";
	case RUN_SEES_PROCESSES:
		return "could not be opened: record with CAP_DAC_READ_SEARCH too.";
	case RUN_READS_ALL_FILES:
		return "could not be opened: record with CAP_SYS_PTRACE too.";
	default:
		return "could not be opened, though the recorder had the capabilities: a security "
		       "module, a user namespace or its file system refused.";
	}
}

static const char *why_restricted(struct traits traits)
{
	if (traits.of_all & RUN_HAS_SYSLOG)
		return "had its addresses hidden: record with kernel.kptr_restrict below 2.";
	return "had its addresses hidden: record with CAP_SYSLOG and kernel.kptr_restrict below 2.";
}

#define OVER_BUDGET "did not fit into the memory that the recorder had for it"

static const char *why_over_budget(struct traits traits)
{
	if (traits.of_any & RUN_KEEPS_LINES)
		return OVER_BUDGET ": leave out --lines.";
	if (traits.of_all & RUN_HAS_ONE_PROCESS)
		return OVER_BUDGET ".";
	return OVER_BUDGET ": record one process with -p.";
}

static const char *why_unmapped(const struct profile *profile, struct traits traits)
{
	if (summary_of(profile).lost_records)
		return "lay in no mapping that the recorder saw, since records of them were lost.";
	if (traits.of_any && !(traits.of_all & RUN_SEES_PROCESSES))
		return "lay in no mapping that the recorder saw: prof check says what hides "
		       "mappings.";
	return "lay in no mapping that the recorder saw.";
}

static const char *cause_of(const struct profile *profile, const struct image_row *image)
{
	struct traits traits = summary_traits(profile);

	if (strcmp(profile_string(profile, image->path), GUEST_PATH) == 0)
		return "ran inside a virtual machine: record in there for its names.";
	switch (image->gap) {
	case GAP_GONE:
		return why_gone(traits);
	case GAP_DENIED:
		return why_denied(traits);
	case GAP_MALFORMED:
		return "is not ELF, is damaged or is too large.";
	case GAP_STALLED:
		return "took too long to read: check the file system that holds it.";
	case GAP_RESTRICTED:
		return why_restricted(traits);
	case GAP_OVER_BUDGET:
		return why_over_budget(traits);
	case GAP_GIVEN:
		return "has no names in the input: make that again where its symbols are.";
	}
	if (image->kind == IMAGE_ANONYMOUS)
		return "is code made at run time, with no file to name it.";
	if (image->kind == IMAGE_UNKNOWN)
		return why_unmapped(profile, traits);
	return "ran code that none of its symbols covers.";
}

static void add_gap(const struct profile *profile, const struct gap *gap, struct string_set *notes)
{
	auto_buffer struct buffer note = { 0 };

	name_path(profile_string(profile, gap->image.path), &note);
	buffer_printf(&note, " (%.1f%%) ", gap->percent);
	if (image_is_sandbox(profile, &gap->image))
		buffer_put_text(&note, SANDBOX_NOTE);
	else if (!file_notes_explain_gap(profile, &gap->image, &note))
		buffer_put_text(&note, cause_of(profile, &gap->image));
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
			                  .go_id = image->go_id,
			                  .flags = image->flags,
			                  .kind = image->kind,
			                  .gap = image->gap };

		if (!image_lacks_jit_names(image) || image_is_sandbox(profile, image))
			tally_add(files, &file,
			          (struct amount){ .samples = query->frame_samples[frame] });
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
	quality_add_wait_estimates(query->profile, query->filter, notes);
	quality_add_language_gaps(query->profile, query->filter, notes);
	vec_each(gap, &gaps)
		add_gap(query->profile, gap, notes);
	quality_add_jit_gaps(query->profile, query->filter, notes);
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
