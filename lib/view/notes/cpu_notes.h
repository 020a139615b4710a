/* Why CPU time is missing from the samples or only an estimate, and what to do about it. */
#pragma once

#include "view/containers/findings.h"

/* The figures of CPU time in a report. */
struct cpu_figures {
	struct cpu_time busy;
	struct containers containers;
	finding_list findings;
};

/* The last two are as for containers_init. */
void cpu_figures_init(struct cpu_figures *figures, const struct query *query, bool by_service,
                      uint64_t history_ns);
void cpu_figures_deinit(struct cpu_figures *figures);

/* Adds a sentence on short threads, and one for each reason why a figure of the report has the mark
 * of an estimate. */
void cpu_notes_add(const struct query *query, const struct cpu_figures *figures,
                   struct string_set *notes);
/* The same for a view that shows the time of each function, but not for the doubts in `ignored`. */
void cpu_notes_add_for_code(const struct profile *profile, const struct filter *filter,
                            unsigned ignored, struct string_set *notes);
