/* Merges the payloads of sound chunks into a profile, translating a segment's ids to the
 * profile's. It does no I/O. Set `profile` in a zeroed decoder, then start a segment. Only one
 * segment can be decoded at a time. */
#pragma once

#include "base/error.h"
#include "store/schema.h"

/* A few compressed bytes can stand for a great many rows. */
#define IDS_MAX (1U << 25) /* in one table, of a segment and of the merged profile */
#define SAMPLES_MAX (1U << 29)
/* Views walk a stack for each use of it. */
#define STACK_DEPTH_MAX 65536

struct decoder {
	struct profile *profile;
	uint64_t string_bytes; /* that this decoder has added to the profile */
};

/* A chunk that is not decoded adds nothing to the profile. */
enum decode_result {
	DECODE_OK,
	DECODE_MALFORMED,
	DECODE_TOO_LARGE,
	DECODE_TOO_DEEP,
};

void decoder_start_segment(void);
enum decode_result decoder_add_strings(struct decoder *decoder, struct cursor payload);
enum decode_result decoder_add_rows(struct decoder *decoder, struct cursor payload);
/* The error for DECODE_TOO_LARGE in the input called `name`. */
int decoder_refuse_size(const char *name, struct error *err);
