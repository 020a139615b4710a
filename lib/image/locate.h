/* Finds the very file behind a mapping. A path proves nothing, so whatever is opened is checked
 * against what the kernel said of the mapping. For jobs. */
#pragma once

#include "image/tables.h"
#include "system/procfs.h"

/* The process that maps a file, and other ways to that file in case the process is gone. */
struct mapper {
	uint32_t pid;
	uint32_t container;    /* its budget key */
	uint32_t relative_pid; /* an ancestor in the same mount namespace, or 0 */
	bool shares_our_mounts;
};

struct locate_request {
	struct mmap_event mapping;
	uint64_t mapped_ns; /* wall-clock time at which the mapping existed */
	struct mapper mapper;
	bool wants_lines; /* the live machine sets it */
};

struct located_file {
	bool is_found;
	int fd; /* -1 if it was not found, or is no file of ours to read */
	struct file_identity identity;
	enum image_gap gap; /* why it was not found */
};

void locate_file(const struct ns_home *home, const struct locate_request *request,
                 struct located_file *ret);
/* The same for a mapping of the vDSO, which has no file. */
void locate_vdso(const struct mmap_event *mapping, struct located_file *ret);

/* Huge-page loaders copy a program's text to anonymous memory and put that in its place. This turns
 * each anonymous mapping whose bytes are proven to be a file's back into one of that file. */
void moved_text_restore(const struct ns_home *home, struct proc_snapshot *snapshot);
