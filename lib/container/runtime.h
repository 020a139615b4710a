/* What container runtimes leave in cgroup paths and on disk. No socket is used, and of a runtime's
 * files only names are taken, since they also hold the container's environment. */
#pragma once

#include "container/cgroup_path.h"
#include "container/host_files.h"

/* What runtime_parse_cgroup gives, and what the runtimes' files add. It can hang, so it belongs in
 * a job, and it uses no path but through the query's descriptors. */
bool runtime_look_up(const struct runtime_query *query, struct container_names *ret);
