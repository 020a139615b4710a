/* The profile: interned tables and the samples that refer to them. The recorder fills one for
 * each segment, and a reader merges any number of segments into one. Not thread-safe. */
#pragma once

#include "base/intern.h"
#include "model/account_index.h"
#include "model/rows.h"
#include "model/sample_log.h"

enum table {
	TABLE_HOST,
	TABLE_EVENT,
	TABLE_SPAN,
	TABLE_NOTE,
	TABLE_IMAGE,
	TABLE_FUNCTION,
	TABLE_LINE,
	TABLE_FRAME,
	TABLE_STACK,
	TABLE_CONTAINER,
	TABLE_TASK,
	TABLE_LABEL,
	TABLE_USAGE,
	TABLE_ACCOUNT,
	TABLE_PAGE,
	TABLE_VALUES,
	TABLE_COUNT,
};

/* Equal stretches of time, numbered from 0. */
struct time_slots {
	uint64_t origin;
	uint64_t ns;
	uint32_t count;
};

struct profile {
	struct string_set strings;
	struct row_set tables[TABLE_COUNT];
	struct sample_log samples;
	struct account_index accounts; /* empty until a reader makes it */
	struct time_slots slots;       /* likewise, for the sort key `time` */
	bool is_incomplete; /* a recording behind it was cut short or damaged; a note says how */
};

void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);
void profile_add_note_text(struct profile *profile, row_id host, const char *text);

static inline string_id profile_add_string(struct profile *profile, const char *text)
{
	return string_set_add(&profile->strings, text);
}

/* The same, with 0 for NULL. */
static inline string_id profile_add_text(struct profile *profile, const char *text)
{
	return text ? profile_add_string(profile, text) : 0;
}

/* Valid as long as the profile. */
static inline const char *profile_string(const struct profile *profile, string_id id)
{
	return profile->strings.strings.items[id];
}

/* One more than the highest index. */
static inline row_id profile_count(const struct profile *profile, enum table table)
{
	return (row_id)profile->tables[table].len;
}

/* Defines profile_add_NAME, which interns a row, and profile_NAME, whose result is valid until
 * that table next grows. */
#define TABLE_ACCESSORS(name, table)                                                               \
	static inline row_id profile_add_##name(struct profile *profile, struct name##_row row)    \
	{                                                                                          \
		return row_set_add(&profile->tables[table], &row);                                 \
	}                                                                                          \
	static inline const struct name##_row *profile_##name(const struct profile *profile,       \
	                                                      row_id id)                           \
	{                                                                                          \
		return row_set_at(&profile->tables[table], id);                                    \
	}

TABLE_ACCESSORS(host, TABLE_HOST)
TABLE_ACCESSORS(event, TABLE_EVENT)
TABLE_ACCESSORS(span, TABLE_SPAN)
TABLE_ACCESSORS(note, TABLE_NOTE)
TABLE_ACCESSORS(image, TABLE_IMAGE)
TABLE_ACCESSORS(function, TABLE_FUNCTION)
TABLE_ACCESSORS(frame, TABLE_FRAME)
TABLE_ACCESSORS(stack, TABLE_STACK)
TABLE_ACCESSORS(container, TABLE_CONTAINER)
TABLE_ACCESSORS(task, TABLE_TASK)
TABLE_ACCESSORS(label, TABLE_LABEL)
TABLE_ACCESSORS(usage, TABLE_USAGE)
TABLE_ACCESSORS(account, TABLE_ACCOUNT)
TABLE_ACCESSORS(line, TABLE_LINE)
TABLE_ACCESSORS(page, TABLE_PAGE)
TABLE_ACCESSORS(values, TABLE_VALUES)
