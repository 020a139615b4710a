/* Changes to a profile that has been read, after which every view of it needs no special case. */
#pragma once

#include "view/filter.h"

/* Drops the samples, spans, usage and accounts outside these times. Returns whether anything is
 * left. */
bool rewrite_keep_time(struct profile *profile, uint64_t first, uint64_t last);
/* Drops the samples, times and events that do not pass. The filter then no longer fits. */
void rewrite_keep_passing(struct profile *profile, const struct filter *filter);
/* Drops the other events, with their samples and accounts. */
void rewrite_keep_events(struct profile *profile, bool (*is_kept)(const struct event_row *event));
/* Keeps the samples for which `edit` returns true, as it leaves them. */
void rewrite_samples(struct profile *profile, bool (*edit)(void *context, struct sample *sample),
                     void *context);
/* Adds to `stacks` what stands for an old stack, whose callers have become `parent`. Returns it. */
typedef row_id (*stack_rewriter)(void *context, struct profile *profile, row_id old, row_id parent,
                                 struct row_set *stacks);
/* Builds the table of stacks anew, and gives the samples their new numbers. */
void rewrite_stacks(struct profile *profile, stack_rewriter rewrite, void *context);
/* Drops the notes from `first` on. */
void rewrite_drop_notes(struct profile *profile, row_id first);
/* Where runs measured CPU time in ways that do not add up, such as cycles on two machines, or
 * cycles beside cpu-clock, gives their events one name and weighs them in nanoseconds. It edits
 * the events' rows. */
void rewrite_as_cpu_time(struct profile *profile);
/* Where one input's counts have fractions, weighs those of the others in millionths too. Fails if
 * events of one name have units that prof cannot convert. */
int rewrite_on_one_scale(struct profile *profile, struct error *err);

/* The demangled form of each string that names a function, each worked out once. A name that is
 * not mangled maps to itself. The caller frees the array, which is indexed by the ids of the
 * strings that the profile had before. */
string_id *readable_names_add(struct profile *profile);
/* Puts those forms in place of the functions' names, by editing their rows. */
void readable_names_apply(struct profile *profile, const string_id *readable);
