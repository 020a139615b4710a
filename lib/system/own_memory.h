/* What our memory cgroup and its ancestors allow us, on cgroup v1 and v2. */
#pragma once

#include <stdint.h>

/* The limit that leaves the least room. */
struct memory_limit {
	uint64_t bytes;
	uint64_t room; /* what others do not use of it; UINT64_MAX if there is no limit */
	char *file;    /* that sets it, or NULL; the caller frees it */
};

/* `root` is a descriptor of the root directory. */
struct memory_limit own_memory_limit(int root);
/* A count that grows when the kernel kills a process of our cgroup for lack of memory. It stays 0
 * before Linux 4.13. */
uint64_t own_memory_kills(int root);
