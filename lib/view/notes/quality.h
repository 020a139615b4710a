/* What a report lacks, why, and what to do about it. */
#pragma once

#include "view/notes/file_notes.h"
#include "view/query.h"

/* A shortfall in a smaller share of the samples gets no note. */
#define SIZEABLE_GAP_PERCENT 1.0

/* Adds a sentence for each note of the recorder and each kind of loss. They are not escaped. */
void quality_add_losses(const struct profile *profile, struct string_set *notes);
/* Adds one if a sizeable share of the runnable time that passes is an estimate. */
void quality_add_wait_estimates(const struct profile *profile, const struct filter *filter,
                                struct string_set *notes);
/* For a profile that has none. `was_busy` is whether its targets used CPU time. */
const char *quality_explain_no_samples(const struct profile *profile, bool was_busy);
/* Adds one for each image whose unnamed code has a sizeable share of the query's samples. */
void quality_add_gaps(const struct query *query, struct string_set *notes);
/* The part of those that is about code made at run time, and whether an image belongs to it. */
void quality_add_jit_gaps(const struct profile *profile, const struct filter *filter,
                          struct string_set *notes);
bool image_lacks_jit_names(const struct image_row *image);
/* The part that is about samples of an interpreter without its language's frames. */
void quality_add_language_gaps(const struct profile *profile, const struct filter *filter,
                               struct string_set *notes);
/* Adds one for each reason that keeps a sizeable share of the stacks from being whole. */
void quality_add_stacks(const struct query *query, struct string_set *notes);
/* Rounded down, so that 100 means all. */
unsigned quality_named_percent(const struct query *query);
