#include "load/resident.h"

#include "base/map.h"
#include "load/huge_pages.h"
#include "load/rewrite.h"
#include "view/tally.h"

/* Every program maps some of its code as it starts. */
#define NOTABLE_FILE_BYTES 4e6

struct choice {
	struct map states; /* by page id: the row that holds */
	enum page_state wanted;
	double file_bytes;
};

static bool is_of_memory(const struct event_row *event)
{
	return event->unit == UNIT_BYTES;
}

static bool is_of_other(const struct event_row *event)
{
	return !is_of_memory(event);
}

void resident_drop(struct profile *profile)
{
	rewrite_keep_events(profile, is_of_other);
}

/* Files may be given in any order, so a page's end may be read before its finding. */
static void find_states(struct profile *profile, struct map *ret)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_PAGE); id++) {
		struct page_row *row = row_set_at(&profile->tables[TABLE_PAGE], id);
		const struct page_row *known = map_get(ret, row->page);

		if (!known || known->state != PAGE_FREED)
			map_put(ret, row->page, row);
	}
}

static bool is_chosen(void *context, struct sample *sample)
{
	struct choice *choice = context;
	const struct page_row *row = map_get(&choice->states, sample->page);

	if (row && row->state == PAGE_FILE)
		choice->file_bytes += (double)sample->weight;
	return row && row->state == choice->wanted;
}

static void rename_as_files(struct profile *profile)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		struct event_row *event = row_set_at(&profile->tables[TABLE_EVENT], id);

		event->name = profile_add_string(profile, FILE_MEMORY_EVENT);
	}
	profile_add_note_text(profile, 0,
	                      "Bytes of files are too low: a fault counts as one page, and a "
	                      "read maps up to 16, or a whole large folio.");
}

static void note_files(struct profile *profile, double bytes)
{
	auto_free char *note =
		xasprintf("Files and shared memory are left out: at least %.0f MB were "
	                  "mapped, and -e " FILE_MEMORY_EVENT " shows by whom.",
	                  bytes / BYTES_PER_MB);

	if (bytes >= NOTABLE_FILE_BYTES)
		profile_add_note_text(profile, 0, note);
}

int resident_keep(struct profile *profile, bool wants_files, struct error *err)
{
	struct choice choice = { .wanted = wants_files ? PAGE_FILE : PAGE_ANONYMOUS };

	rewrite_keep_events(profile, is_of_memory);
	if (profile_count(profile, TABLE_EVENT) == 1) {
		err_set(err, 0, "the recording does not follow memory");
		return err_fix(err, "record with --memory, or leave it out here");
	}
	find_states(profile, &choice.states);
	rewrite_samples(profile, is_chosen, &choice);
	map_deinit(&choice.states);
	if (wants_files) {
		rename_as_files(profile);
		return 0;
	}
	huge_pages_bound(profile);
	note_files(profile, choice.file_bytes);
	return 0;
}
