/* What the rows of a profile are called. Every view and filter asks here, so that they agree.
 * The functions append raw bytes: whoever prints a name escapes it. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

typedef void (*name_fn)(const struct profile *profile, row_id id, struct buffer *out);

/* Takes a label from labels_resolve. */
void name_container(const struct profile *profile, row_id label, struct buffer *out);
void name_host(const struct profile *profile, row_id host, struct buffer *out);
void name_event(const struct profile *profile, row_id event, struct buffer *out);
void name_comm(const struct profile *profile, row_id task, struct buffer *out);
/* Both give the last part of the path. */
void name_path(const char *path, struct buffer *out);
void name_image(const struct profile *profile, row_id image, struct buffer *out);
/* Its function, or else an address that addr2line and objdump take. */
void name_frame(const struct profile *profile, row_id frame, struct buffer *out);

bool frame_is_named(const struct profile *profile, row_id frame);
bool frame_is_kernel(const struct profile *profile, row_id frame);
