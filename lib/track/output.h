/* Where the recording goes. A file is written under a name of its own until the recording has
 * really started, so that a failed start leaves an earlier one untouched. A worker does the
 * writing, and absorbs a slow disk or pipe. */
#pragma once

#include "base/buffer.h"
#include "base/worker.h"
#include "track/shelf.h"

struct output {
	const char *path;
	char *staging_path; /* NULL once published, and for pipes and devices */
	int fd;
	struct shelf *shelf; /* in place of `fd`; the writer's to use */
	int wake_fd;
	struct worker *writer;
	uint64_t new_file_time; /* for the next write; or 0 */
	uint64_t bytes;
	uint64_t unwritten_bytes;
	int errnum; /* of the first write that failed */
};

/* "-" is stdout, and NULL is `fd`. Release it with output_deinit even on failure. */
int output_init(struct output *output, const char *path, int fd, struct error *err);
/* The same for a directory of recordings. */
int output_init_shelf(struct output *output, const char *path, uint64_t keep, struct error *err);
/* What is written from now on goes to a new file there, named by this wall-clock time. */
void output_rotate(struct output *output, uint64_t time);
/* Takes the bytes, and leaves the buffer empty. */
void output_write(struct output *output, struct buffer *bytes);
/* Fails if an earlier write did. */
int output_check(struct output *output, struct error *err);
/* Waits until everything is written. */
int output_drain(struct output *output, struct error *err);
/* Gives the file its name. What had that name becomes FILE.old. */
int output_publish(struct output *output, struct error *err);
void output_deinit(struct output *output);
