/* What the rows of a profile are called. Every view and filter asks here, so that they agree.
 * The functions append raw bytes: whoever prints a name escapes it. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

#define MAX_INLINE_DEPTH 256

typedef void (*name_fn)(const struct profile *profile, row_id id, struct buffer *out);

typedef void (*escape_fn)(struct buffer *out, const char *text);

/* Appends what `name` gives, through one of the functions of base/escape.h. */
void name_escaped(struct buffer *out, escape_fn escape, name_fn name, const struct profile *profile,
                  row_id id);

/* Where the parts of "2026-12-25 03:02:30" start. */
enum clock_part {
	CLOCK_YEAR = 0,
	CLOCK_MONTH = 5,
	CLOCK_HOUR = 11,
	CLOCK_SECOND = 17,
	CLOCK_END = 19,
};

/* Appends that text, in UTC, from one place up to another. */
void put_clock(struct buffer *out, uint64_t time, size_t from, size_t to);
/* A perf.data or a text may have only the time since boot, which reads as a day in 1970. */
bool time_has_date(uint64_t time);
/* "2026-12-25 03:02:30 UTC", or nothing for 0. */
void name_date(uint64_t time, struct buffer *out);
/* Takes a label from labels_resolve. */
void name_container(const struct profile *profile, row_id label, struct buffer *out);
/* The systemd unit that a cgroup is in, such as "cron.service"; empty if there is none. */
struct cursor cgroup_unit(const char *cgroup);
/* A task's unit, or "-". */
void name_service(const struct profile *profile, row_id task, struct buffer *out);
void name_host(const struct profile *profile, row_id host, struct buffer *out);
void name_event(const struct profile *profile, row_id event, struct buffer *out);
void name_comm(const struct profile *profile, row_id task, struct buffer *out);
/* Both give the last part of the path. */
void name_path(const char *path, struct buffer *out);
void name_image(const struct profile *profile, row_id image, struct buffer *out);
/* Of an enum language_id; "" if it is none that prof knows. */
const char *language_name(uint32_t language);
/* Its language's name, "kernel" or "native". */
void name_language(const struct profile *profile, row_id frame, struct buffer *out);
/* Its function, or else an address that addr2line and objdump take. */
void name_frame(const struct profile *profile, row_id frame, struct buffer *out);
/* Its function, or else "[libc.so.6]": a box for each address would shred a flame graph. */
void name_frame_or_image(const struct profile *profile, row_id frame, struct buffer *out);
/* What follows that name in tables and trees: " (inlined)", or nothing. */
void name_inlining(const struct profile *profile, row_id frame, struct buffer *out);
/* An address that addr2line and objdump take, or "-" in an interpreted language. */
void name_address(const struct profile *profile, row_id frame, struct buffer *out);
/* "file.c:12", or "??:0". */
void name_source_line(const struct profile *profile, row_id frame, struct buffer *out);

bool frame_is_inlined(const struct profile *profile, row_id frame);
bool frame_is_named(const struct profile *profile, row_id frame);
bool frame_is_kernel(const struct profile *profile, row_id frame);
/* Whether it is of an interpreted language, and so has a source file in place of an address. */
bool frame_is_interpreted(const struct profile *profile, row_id frame);
/* For each frame, the first of its function and image: only their source lines can differ. The
 * caller frees it. */
row_id *frames_first_alike(const struct profile *profile);
/* For each stack, the first whose frames are alike, by the result of frames_first_alike. The
 * caller frees it. */
row_id *stacks_first_alike(const struct profile *profile, const row_id *alike_frames);
/* Whether more than MAX_INLINE_DEPTH calls are inlined at this place. They are then not shown. */
bool lines_nest_too_deeply(const struct profile *profile, row_id line);
