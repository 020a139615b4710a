/* Random recordings, and ways to load and compare them, for the tests of lib/store. */
#pragma once

#include "store/encoder.h"
#include "store/reader.h"

/* Adds this many random rows to each table, and samples that refer to them. */
void grow_randomly(struct profile *profile, size_t rows, size_t samples);
/* Appends a hash for each sample, of everything that it refers to. Ids have no part in it. */
void put_fingerprints(const struct profile *profile, struct buffer *out);
/* Initialises the profile and reads the bytes into it, under the name "in". */
int load_bytes(const void *bytes, size_t len, struct profile *ret, struct error *err);
bool has_note(const struct profile *profile, const char *part);
/* Fails the test unless every id in the profile is that of a row, and no stack is a cycle. */
void check_references(const struct profile *profile);
