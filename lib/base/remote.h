/* Mounts that depend on a server: FUSE and NFS. A thread that waits for a FUSE server cannot be
 * killed, and keeps its process's descriptors open. A forked scout, which holds none of ours,
 * therefore goes first. For any thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The type bits of a descriptor's mode, or 0 with errno set. It asks no server. */
mode_t remote_file_type(int fd);
bool remote_holds(int fd);
/* These two return 0 at once for other mounts, and fail with ETIMEDOUT if the server is silent or
 * has used up its time. `name` is one component. */
int remote_try_look_up(int dir, const char *name);
/* `ref` is an O_PATH descriptor of a directory, a link or a regular file. `proc` is /proc. */
int remote_try_read(int ref, int proc);
/* Between these two, both fail at once on this thread instead of asking a server. The second
 * returns whether that happened. */
void remote_begin_haste(void);
bool remote_end_haste(void);
