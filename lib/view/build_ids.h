/* The objects that a profile's samples ran through. */
#pragma once

#include <stdio.h>

#include "view/filter.h"

/* For each image, whether it is anywhere in the stack of a sample that passes. The caller frees the
 * array. */
bool *build_ids_find_hits(const struct profile *profile, const struct filter *filter);
/* Writes "BUILD-ID PATH" once for each object that has a build-id and is anywhere in the stack of
 * a sample that passes. */
void build_ids_write(const struct profile *profile, const struct filter *filter, FILE *out);
