/* Where the cgroup hierarchies are mounted. */
#pragma once

#include "base/cursor.h"

/* The mount point of the hierarchy with this controller: its v1 mount if there is one, else the v2
 * mount. `mountinfo` is the text of /proc/PID/mountinfo. The caller frees it; NULL if neither. */
char *cgroup_find_mount(struct cursor mountinfo, const char *controller);
/* The same for our own mounts. */
char *cgroup_own_mount(const char *controller);
