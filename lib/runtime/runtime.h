/* What container runtimes leave in cgroup paths and on disk. No socket is used, and of a runtime's
 * files only names are taken, since they also hold the container's environment. */
#pragma once

#include "base/cursor.h"
#include "ns.h"

/* Each string is owned, and NULL where it is not known. A zeroed struct is empty. */
struct container_names {
	char *cgroup; /* the container's own cgroup: the one asked about, or an ancestor of it */
	char *id;     /* the runtime's, whole */
	char *name;   /* as reports show it; set whenever a container was found */
	char *pod;
	char *image;
	bool is_final; /* the runtime's own files were read, so another look would add nothing */
};

struct runtime_query {
	const struct ns_home *home;
	int host_root;      /* the host's root directory, which is not ours inside a pod */
	const char *cgroup; /* a path such as /proc/PID/cgroup gives */
	uint32_t pid;       /* a process in that cgroup, perhaps gone; or 0 */
};

/* The innermost container that the path alone proves. It does no I/O. */
bool runtime_parse_cgroup(const char *cgroup, struct container_names *ret);
/* The same, and what the runtimes' files say. It can hang, so it belongs on a worker, and it uses
 * no path but through the query's descriptors. */
bool runtime_look_up(const struct runtime_query *query, struct container_names *ret);
void container_names_deinit(struct container_names *names);
