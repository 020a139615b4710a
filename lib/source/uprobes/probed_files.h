/* The files on which probes are set: copies of a probed build. Main thread only. */
#pragma once

#include "process/tasks.h"
#include "source/perf/sampler.h"

struct probed_file {
	int fd;           /* -1 while it is being checked, and if no probe fits it */
	bool *fits;       /* for each of the sampler's events */
	bool is_checking; /* then it must not be freed */
	bool is_shared;   /* a process outside the target maps it */
	bool is_foreign;  /* it claims the build, but its code differs */
	bool is_pinned;   /* it is probed whether or not anything maps it */
	uint64_t device;  /* through which it was opened */
	uint32_t holder;  /* the serial of a cgroup that reaches it through that device */
	uint64_t mapped_ns;
	struct map uprobe_sets; /* by tid */
};

/* Whether a file may be a copy for one of the sampler's probes, by its identity alone. */
bool probed_file_is_likely(const struct sampler *sampler, const struct file_identity *identity);
/* Starts to open and check the file that the process maps. */
struct probed_file *probed_file_of_mapped(const struct sampler *sampler, const struct tasks *tasks,
                                          const struct mapped_file *file,
                                          const struct address_space *space);
/* Checks a file in our own mount namespace, at once. NULL if there is no such file. */
struct probed_file *probed_file_of_path(const struct sampler *sampler, const struct tasks *tasks,
                                        const char *path, struct file_identity *ret);
