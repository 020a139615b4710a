/* The cgroup file systems, v1 and v2. A controller is on its v1 hierarchy if there is one, and
 * else on the v2 hierarchy. */
#pragma once

#include "base/cursor.h"
#include "base/number.h"
#include "ns.h"
#include "source/source.h"

#define ROOT_CGROUP_ID 1
#define MAX_MOUNTINFO_BYTES (64 * MIB)

/* The controller's mount point in the text of /proc/PID/mountinfo. The caller frees it; or NULL. */
char *cgroup_find_mount(struct cursor mountinfo, const char *controller);
/* The same from such a file. */
char *cgroup_mount_of(int dir, const char *mountinfo_path, const char *controller);
/* The controller's path in the text of /proc/PID/cgroup, or "/". The caller frees it. */
char *cgroup_find_path(struct cursor text, const char *controller);

/* The same for a process; NULL if there is none. */
char *cgroup_path_of_process(const struct ns_home *home, uint32_t pid, const char *controller);

/* By their names alone, whatever slashes stand around those. */
bool cgroup_is_at_or_below(const char *path, const char *top);
/* Our own view of paths may start below the root, so this looks for the cgroup at any depth. */
bool cgroup_may_lie_in(const char *path, const char *cgroup);

/* For a limit on memory, cgroup v1 shows a number near 2^63 in place of "max". */
#define CGROUP_UNLIMITED_FROM (1ULL << 62)

struct cgroup_cpu {
	uint32_t limit_millicores; /* 0: none */
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
	uint64_t usage_ns; /* 0 if this hierarchy does not account CPU time */
};

/* `hierarchy` is a descriptor of the mount point. */
int cgroup_read_cpu(int hierarchy, const char *path, struct cgroup_cpu *ret);
/* The CPU time of a cgroup and those below it. Fails if its hierarchy does not account that. */
int cgroup_read_usage(int hierarchy, const char *path, uint64_t *ret_ns);
/* The time in which some of its threads waited for a CPU. It takes cgroup v2, with PSI on. */
bool cgroup_read_pressure(int hierarchy, const char *path, uint64_t *ret_ns);
/* The tightest hard limit on memory at or above a cgroup, or 0. */
uint64_t cgroup_memory_limit(int hierarchy, const char *path);
/* Appends those of the cgroup itself, and none below it. */
void cgroup_list_processes(int hierarchy, const char *path, pid_list *ret);
/* Appends those of the cgroup at `dir`, and of all below it. */
void cgroup_list_tree(int dir, pid_list *ret);
/* Whether each process has all its threads at or below it, or none: a cgroup of v2 that is not
 * threaded. `mount` is the path of the hierarchy. */
bool cgroup_holds_whole_processes(const char *mount, const char *path);
bool cgroup_is_gone(int hierarchy, const char *path);
/* As samples give it, or 0. */
uint64_t cgroup_id_of(int hierarchy, const char *path);
/* For a path that starts above the mount: the end of it that leads from there to the cgroup with
 * this id. NULL if that cgroup is elsewhere, or gone. */
const char *cgroup_path_below_mount(int hierarchy, const char *path, uint64_t id);
