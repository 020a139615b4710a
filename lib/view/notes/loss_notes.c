/* What the recorder lost, and what would make it lose less. */
#include "view/notes/quality.h"

#include <inttypes.h>

#include "view/summary.h"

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
