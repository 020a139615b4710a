/* What the text and the screen are made of. */
#pragma once

#include "view/notes/cpu_notes.h"
#include "view/report/comment.h"
#include "view/report/report.h"

/* These three append comment lines, broken to that width. */
void report_put_header(struct buffer *out, const struct query *query, struct cpu_time busy,
                       size_t width, bool is_brief);
/* What the filters left, or why there are no samples; often nothing. */
void report_put_selection(struct buffer *out, const struct query *query,
                          const struct cpu_figures *figures, size_t width);
/* Nothing, unless there are several events. */
void report_put_table_title(struct buffer *out, const struct query *query,
                            const struct query_table *table, size_t width);

/* The least time for which CPU time is charted. */
uint64_t report_history_ns(const struct report_style *style);

/* These two: a sentence on how much is named and whole, if there are samples. */
void report_put_shares(struct buffer *out, const struct query *query);
void report_put_brief_shares(struct buffer *out, const struct query *query);
void report_add_notes(const struct query *query, const struct cpu_figures *figures,
                      struct string_set *notes);
bool report_counts_branches(const struct query *query);
/* Of the column of weights; NULL if there is none. */
const char *report_size_heading(const struct query *query);
const char *report_count_heading(const struct query *query);

/* Only of the text: the containers, and one table with its headings. */
void report_write_containers(const struct query *query, const container_list *uses, FILE *out);
void report_write_table(const struct query *query, const struct query_table *table,
                        const struct report_style *style, FILE *out);
