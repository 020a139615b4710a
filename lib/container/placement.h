/* Where a process stands: its cgroup and its namespaces, and what that makes it. For jobs. */
#pragma once

#include "container/runtime.h"
#include "source/event.h"
#include "system/host.h"

struct placement {
	uint32_t pid;
	uint32_t inner_pid;
	struct namespaces namespaces;
	char *cgroup;       /* NULL if the process was gone */
	uint64_t cgroup_id; /* as samples give it; 0 if unknown */
};

void placement_read(const struct host_view *host, uint32_t pid, struct placement *ret);
void placement_deinit(struct placement *placement);

static inline bool has_own_pids(struct namespaces namespaces)
{
	return namespaces.pid && namespaces.pid != INITIAL_PID_NAMESPACE;
}

static inline bool has_own_cgroups(struct namespaces namespaces)
{
	return namespaces.cgroup && namespaces.cgroup != INITIAL_CGROUP_NAMESPACE;
}

/* A cheap test that spares most of the host's processes a look at the runtimes' files. */
bool placement_may_be_container(const struct host_view *host, const struct placement *placement);

enum verdict {
	NO_CONTAINER,
	KNOWN_RUNTIME,   /* the path or a runtime's files prove it */
	UNKNOWN_RUNTIME, /* only its namespaces and a cgroup of its own tell */
	NAMESPACES_ONLY, /* it shares its cgroup with processes outside */
};

/* `is_new_cgroup`: the cgroup was made during the recording. */
enum verdict placement_judge(const struct host_view *host, const struct placement *placement,
                             bool is_new_cgroup, struct container_names *ret);
/* The same for another machine's process, of which nothing more can be learnt. */
enum verdict placement_judge_alone(const struct placement *placement, struct container_names *ret);
