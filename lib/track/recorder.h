/* One recording, from opening the events to the last chunk. */
#pragma once

#include "source/branch_source.h"
#include "track/samples.h"

struct recorder_progress {
	uint64_t elapsed_ns;
	uint64_t samples;
	uint64_t lost;
	uint64_t bytes;
	bool are_branches;
};

struct recorder_options {
	struct sampler_options sampling;
	glob_list containers;
	struct naming naming;
	char *const *command; /* may be NULL */
	const char *path;     /* NULL: write to `fd`, which stays the caller's */
	int fd;
	const struct branch_engine
		*branch_engine; /* may be NULL; it traces the COMMAND or one pid */
	const struct probe *traces_from;
	bool jvm_attach;
	bool ends_each_second; /* writes a series of whole recordings, the first one empty */
	uint64_t duration_ns;  /* 0: until the target ends, or a signal */
	uint64_t rotation_ns;  /* if not 0, `path` is a directory that gets a file this often */
	uint64_t kept_files;   /* 0: all */
	double awaited_cores;  /* if above 0, it starts once the target uses that many */
	void (*show_note)(const char *text);
	void (*show_progress)(const struct recorder_progress *progress); /* may be NULL */
};

struct recorder_outcome {
	int status; /* the COMMAND's, 0 without one, or -1 */
	struct error error;
	struct recorder_progress progress;
	_Atomic bool is_there;
};

/* For the process that track/supervisor.h forks. It calls `hand_over` once the outcome is there and
 * the events are closed. What follows, closing the targets' files, may never end. */
void recorder_run(struct recorder_options *options, struct recorder_outcome *ret,
                  void (*hand_over)(const struct recorder_options *options));
