/* Why CPU time is missing from the samples or only an estimate, and what to do about it. */
#pragma once

#include "view/containers.h"

/* The figures of CPU time in a report. */
struct cpu_figures {
	struct cpu_time busy;
	container_list containers;
};

/* The caller frees `containers`. */
struct cpu_figures cpu_figures_of(const struct query *query);

/* Adds a sentence on short threads, and one for each reason why a figure of the report has the mark
 * of an estimate. */
void cpu_notes_add(const struct query *query, const struct cpu_figures *figures,
                   struct string_set *notes);
/* The same for a view that shows the time of each function, but not for the doubts in `ignored`. */
void cpu_notes_add_for_code(const struct profile *profile, const struct filter *filter,
                            unsigned ignored, struct string_set *notes);
