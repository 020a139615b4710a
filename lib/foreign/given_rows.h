/* Rows for what another profiler has named already. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

/* Of all of an input, so that a hundred times its samples still fit 64 bits. */
#define MAX_TOTAL_COUNT 100000000000000000ULL

string_id given_string(struct profile *profile, struct cursor text);
/* The language of a source file, by the end of its name. */
enum language_id given_language(struct cursor path);
bool given_address_is_kernel(uint64_t address);
/* Only the object's name, and the address of some code in it, tell what kind it is. */
struct image_row given_image(struct profile *profile, struct cursor path, uint64_t address);
/* For a sample that came without a frame. */
row_id given_unknown_stack(struct profile *profile);
/* Fails if the profile has grown past what a reader may load. */
int given_check_size(const struct profile *profile, const char *name, struct error *err);
void given_note(struct profile *profile, const char *format, ...) PRINTF_LIKE(2);
