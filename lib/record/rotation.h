/* A directory of recordings named by host and time, of which only the newest stay. A list in the
 * directory says which files are ours, across restarts, so that no other is ever deleted. */
#pragma once

#include "base/buffer.h"
#include "base/system_name.h"
#include "record/handover.h"

struct rotation {
	int dir;
	int list; /* "INODE NAME" on each line, oldest first; locked while we run */
	int file; /* the latest recording */
	struct buffer file_name;
	uint64_t keep;
	struct handover sender; /* gets each recording when it is finished */
	struct utsname system;
};

/* Creates the directory if need be. `keep` is 0 to keep all. NULL on failure. */
struct rotation *rotation_create(const char *path, uint64_t keep, struct handover sender,
                                 struct error *err);
/* Begins the recording of that wall-clock time. Sets errno on failure. */
int rotation_begin(struct rotation *rotation, uint64_t time);
void rotation_destroy(struct rotation *rotation);
