/* A query as text for people, or as JSON. Write errors are left in the stream. */
#pragma once

#include <stdio.h>

#include "view/containers.h"

struct report_style {
	bool shows_samples;
	double percent_limit; /* rows below it are left out */
	/* The window that the text must fit in, by leaving out rows. 0 lines: there is none. */
	unsigned window_lines;
	unsigned window_columns;
};

void report_write_text(const struct query *query, const struct report_style *style, FILE *out);
void report_write_json(const struct query *query, const struct report_style *style, FILE *out);
/* The parts of the text report: the containers, and one table with its headings. */
void report_write_containers(const struct query *query, const container_list *uses, FILE *out);
void report_write_table(const struct query *query, const struct query_table *table,
                        const struct report_style *style, FILE *out);
