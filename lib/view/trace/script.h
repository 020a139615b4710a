/* Every sample with its stack, in the layout of `perf script`. */
#pragma once

#include <stdio.h>

#include "view/filter.h"

/* In the order in which they are printed. */
enum script_field {
	SCRIPT_CID,
	SCRIPT_CONTAINER,
	SCRIPT_COMM,
	SCRIPT_PID,
	SCRIPT_TID,
	SCRIPT_CPU,
	SCRIPT_TIME,
	SCRIPT_PERIOD,
	SCRIPT_EVENT,
	SCRIPT_TRACE,
	SCRIPT_IP,
	SCRIPT_SYM,
	SCRIPT_SYMOFF,
	SCRIPT_DSO,
	SCRIPT_SRCLINE,
	SCRIPT_FIELD_COUNT,
};

struct script_style {
	bool shows[SCRIPT_FIELD_COUNT];
	bool hides_callers;
	bool shows_nanoseconds;
	bool shows_calls; /* in place of branches */
};

/* Sets `shows`. Bare names replace the default fields; "+name" and "-name" change them. */
int script_choose_fields(struct script_style *style, struct choices words, struct error *err);
/* Stops early if `out` fails. */
void script_write(const struct profile *profile, const struct filter *filter,
                  const struct script_style *style, FILE *out);
