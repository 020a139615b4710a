/* gVisor loads its programs by itself, into one file in memory. The host's kernel sees that file
 * and none of theirs, so the usual reasons for missing names and stacks would mislead. */
#pragma once

#include <string.h>

#include "model/profile.h"

/* It follows the file's name and share. */
#define SANDBOX_NOTE                                                                               \
	"is a gVisor sandbox, which hides its functions: start the program inside it with prof "   \
	"--sampler ptrace COMMAND, or run the container without gVisor."

static inline bool image_is_sandbox(const struct profile *profile, const struct image_row *image)
{
	return strcmp(profile_string(profile, image->path), "/memfd:runsc-memory") == 0;
}
