/* The formats in which other tools take a profile. Write errors are left in the stream. */
#pragma once

#include <stdio.h>

#include "view/filter.h"

struct export_format {
	const char *name;
	bool holds_one_event;
	void (*write)(const struct profile *profile, const struct filter *filter, FILE *out);
};

/* NULL, with err set, if there is none. */
const struct export_format *export_format_find(const char *name, struct error *err);

void folded_write(const struct profile *profile, const struct filter *filter, FILE *out);
