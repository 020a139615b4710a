/* What /proc says of a process with generated code, and of those that it was forked from. For
 * jobs. */
#pragma once

#include "process/tasks.h"

/* Whose files are meant, since a pid may have passed to another process. Times are on the wall
 * clock. */
struct jit_target {
	struct ns_home home;
	uint32_t pid; /* 0 for one that is known only by the map that it left open to its heirs */
	uint64_t alive_ns; /* a moment of its life */
	uint64_t began_ns; /* its fork or last exec, or 0 */
	/* Once it is gone, its files are sought as this process sees them. 0 if there is none. */
	uint32_t heir_pid;
	uint32_t inner_pid; /* may be 0 */
};

struct jit_owner {
	int process;
	struct ns_root root;
	uint32_t inner_pid;
	uint32_t uid; /* these two are the effective ones */
	uint32_t gid;
	uint32_t former_uid; /* its namespace's root if it has changed its user, or else `uid` */
	bool is_forked;      /* it has made no exec */
	uint64_t stack_start;
	uint32_t parent_pid;
	uint64_t caught_signals;
	uint64_t started_ns;
};

/* Release it with jit_owner_deinit even on failure. */
int jit_owner_init(struct jit_owner *owner, const struct jit_target *target);
void jit_owner_deinit(struct jit_owner *owner);

#define auto_owner __attribute__((cleanup(jit_owner_deinit)))

/* Opens a file that the process has open for writing, and whose path matches the pattern. Gives the
 * number that follows the path's last dash. */
int jit_owner_open_held(const struct jit_owner *owner, const struct ns_home *home,
                        const char *pattern, uint32_t *ret_number);
/* Fills MAX_FOREBEARS zeroed ones, for a process whose forks no event has told of. Their fork times
 * are on the wall clock. */
void jit_find_forebears(const struct jit_target *target, struct forebear *ret);
