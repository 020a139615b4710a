/* Finds the very file behind a mapping. A path proves nothing, so whatever is opened is checked
 * against what the kernel said of the mapping. For the side-band thread. */
#pragma once

#include "event/event.h"
#include "ns.h"
#include "symbol/image.h"

/* Processes through which the file may be reached. */
struct witnesses {
	uint32_t pid;          /* maps it */
	uint32_t relative_pid; /* shares the mount namespace, in case the first is gone; or 0 */
	uint32_t mnt_inode;    /* of both, or 0 */
	bool shares_our_mounts;
};

struct locate_request {
	struct mmap_event mapping;
	uint64_t mapped_ns; /* wall-clock time at which the mapping existed */
	struct witnesses witnesses;
};

/* Whose budgets a process uses: a number for its mount namespace and cgroups. It is 0 in our own
 * namespace, and for a process that is gone. */
uint32_t locate_tenant(const struct ns_home *home, uint32_t pid);
/* Returns a descriptor, or -1 with the reason in ret_gap. */
int locate_file(const struct ns_home *home, const struct locate_request *request,
                struct file_identity *ret, enum image_gap *ret_gap);
