/* The keys by which a report groups samples. */
#pragma once

#include "base/error.h"
#include "view/names.h"

#define SORT_KEYS_DEFAULT "container,comm,dso,sym"
#define SORT_KEYS_OFF_CPU "container,comm,state,dso,sym"
#define SORT_KEYS_BRANCHES "container,dso_from,sym_from,dso_to,sym_to"
#define SORT_KEYS_CALLS "container,dso,sym"

/* What a key's value depends on, and so what the id given to its functions is. */
enum key_source {
	SOURCE_EVENT,
	SOURCE_LABEL,
	SOURCE_TASK,
	SOURCE_FRAME,
	SOURCE_FROM, /* the frame that a branch left */
	SOURCE_CPU,
	SOURCE_STATE,
	SOURCE_REASON,
	SOURCE_TIME, /* one of the profile's slots, which must have been chosen */
	SOURCE_COUNT,
};

struct sort_key {
	const char *name;
	const char *alias; /* perf's other name for it, or NULL */
	const char *heading;
	enum key_source source;
	bool is_number;
	name_fn value;
	name_fn mark;     /* what a table shows before the value, or NULL */
	name_fn identity; /* keeps apart rows that show the same, or NULL */
	name_fn suffix;   /* what a table shows after the value, or NULL */
};

typedef VEC(const struct sort_key *) key_list;

/* NULL if there is none. */
const struct sort_key *sort_key_find(const char *name);
/* Appends the keys of a comma-separated list, each once. The caller frees `keys` either way. */
int sort_keys_parse(const char *text, key_list *keys, struct error *err);
/* The same for a view that does not divide its time. */
int sort_keys_parse_timeless(const char *text, key_list *keys, struct error *err);
/* As in perf, "time,overhead" asks for rows in the order of time. */
bool sort_keys_lead_with_time(const char *text);
bool sort_keys_have(const key_list *keys, const char *name);
/* Appends the key's mark, value and suffix. */
void sort_key_label(const struct sort_key *key, const struct profile *profile, row_id id,
                    struct buffer *out);
