/* Turns a growing profile into chunks of a recording (docs/format.md). It does no I/O, and
 * leaves deflating to chunks_deflate, which the recorder calls on another thread.
 * A zeroed encoder stands at the start of a recording. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

struct encoder {
	bool in_segment;
	uint32_t sequence;
	size_t strings_written;
	size_t rows_written[TABLE_COUNT];
};

/* Appends chunks with the rows that are new since the last call and all the profile's samples,
 * which it then removes from the profile. Opens a segment if none is open. */
void encoder_flush(struct encoder *encoder, struct profile *profile, struct buffer *out);
/* The next flush opens a new segment, and must be given a fresh profile. */
void encoder_end_segment(struct encoder *encoder);
/* Appends the chunk that marks the recording as complete, and returns to the zeroed state. */
void encoder_finish(struct encoder *encoder, struct buffer *out);
