/* Reads below the host's root. What cannot be read is empty. */
#pragma once

#include "base/fd.h"
#include "ns.h"

/* Which cgroup is to be named, and where to look. */
struct runtime_query {
	const struct ns_home *home;
	int host_root;      /* the host's root directory, which is not ours inside a pod */
	const char *cgroup; /* a path such as /proc/PID/cgroup gives */
	uint32_t pid;       /* a process in that cgroup, perhaps gone; or 0 */
};

/* The file's content, which lives in `storage`. */
struct cursor host_read(const struct runtime_query *query, struct buffer *storage,
                        const char *path_format, ...) PRINTF_LIKE(3);
void host_list(const struct runtime_query *query, const char *path, name_list *ret);
