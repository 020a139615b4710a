/* What the components of a cgroup path say. Nothing here does I/O. */
#pragma once

#include "container/container_names.h"

/* The cursors point into the path, and are empty where it does not tell. */
struct path_hints {
	struct cursor pod_uid; /* with '_' for '-' under systemd */
	struct cursor user_id; /* of the user whose slice this is */
};

/* The innermost container that the path alone proves. It does no I/O. */
bool runtime_parse_cgroup(const char *cgroup, struct container_names *ret);
struct path_hints cgroup_path_hints(const char *cgroup);
/* The leading part of `cgroup` that `claim` names, or nothing. A claim is an absolute path or
 * SLICE:PREFIX:NAME, as in a bundle's cgroupsPath. The root is no container's cgroup. */
struct cursor cgroup_path_claimed(const char *cgroup, const char *claim);
