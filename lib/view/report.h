/* A query as text for people, or as JSON. Write errors are left in the stream. */
#pragma once

#include <stdio.h>

#include "view/query.h"

struct report_style {
	bool shows_samples;
	double percent_limit; /* rows below it are left out */
};

void report_write_text(const struct query *query, const struct report_style *style, FILE *out);
void report_write_json(const struct query *query, const struct report_style *style, FILE *out);
/* One table of the text report, with its headings. */
void report_write_table(const struct query *query, const struct query_table *table,
                        const struct report_style *style, FILE *out);
