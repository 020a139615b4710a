/* Where the recording goes. A file is written under a name of its own until the recording has
 * really started, so that a failed start leaves an earlier one untouched. A thread of its own
 * deflates and writes, and so absorbs a slow disk or pipe. */
#pragma once

#include "machine/pool.h"
#include "record/rotation.h"

struct destination {
	const char *path; /* "-" is stdout, and NULL is `fd`, which stays the caller's */
	int fd;
	uint64_t rotation_ns;   /* if not 0, `path` is a directory that gets a file this often */
	uint64_t kept_files;    /* 0: all */
	struct handover sender; /* the supervisor sets it */
};

struct output {
	const char *path;
	char *staging_path; /* NULL once published, and for pipes and devices */
	int fd;
	struct rotation *rotation; /* in place of `fd`; the writer's to use */
	struct pool *writer;
	uint64_t new_file_time;   /* if set, the next write begins a file named by this time */
	uint64_t bytes;           /* written */
	uint64_t unwritten_bytes; /* before deflating */
	int errnum;               /* of the first write that failed */
};

/* Release it with output_deinit even on failure. */
int output_init(struct output *output, const struct destination *to, struct error *err);
/* Takes an encoder's chunks, and leaves the buffer empty. */
void output_write(struct output *output, struct buffer *bytes);
/* Fails if an earlier write did. */
int output_check(struct output *output, struct error *err);
/* Waits until everything is written. */
int output_drain(struct output *output, struct error *err);
/* Gives the file its name. What had that name becomes FILE.old. */
int output_publish(struct output *output, struct error *err);
void output_deinit(struct output *output);
