/* The kernel's events behind probes: one hook for each site, CPU and scope. Opening one reads the
 * file and closing one takes some 40 ms, so both happen on workers. Capture thread only. */
#pragma once

#include "base/worker.h"
#include "source/sampler.h"

/* The scope of hooks that see every task of the recording's CPUs or cgroups. */
#define ALL_THREADS 0

struct hook {
	int fd;
	uint64_t id;
	uint64_t team;   /* shared with its twins on the other CPUs */
	size_t event_at; /* in the sampler's events */
	const struct probe_site *site;
	uint64_t removed_at; /* on the events' clock; 0 while it is in place */
};

/* The hooks of one scope on one file. */
struct hook_set {
	VEC(struct hook *) hooks;
	bool is_opening;
	bool is_removed;   /* while it was opening */
	uint64_t since_ns; /* the wall-clock time from which hits are missed until it is open; or 0
	                    */
};

struct hooks {
	struct sampler *sampler;
	struct worker *opener;
	struct worker *closer;
	struct map by_id;
	VEC(struct hook *) removed; /* their last hits may still be in the rings */
	struct map claims;
	uint64_t teams;
	size_t opening;
	uint64_t fired; /* by the kernel's count, on removed hooks */
	uint64_t delivered;
	uint64_t late_sets; /* those that opened after their since_ns, and the longest delay */
	uint64_t longest_delay_ns;
	struct error failure; /* the first; its text is empty if there was none */
};

/* Release it with hooks_deinit even on failure. */
int hooks_init(struct hooks *hooks, struct sampler *sampler, int wake_fd, struct error *err);
/* Starts to hook the sampler's events for which `fits` is true. `file` is borrowed. */
struct hook_set *hooks_add(struct hooks *hooks, int file, const bool *fits, uint32_t tid,
                           uint64_t since_ns);
/* How many descriptors that takes for one thread. */
size_t hooks_needed(const struct hooks *hooks, const bool *fits);
void hooks_remove(struct hooks *hooks, struct hook_set *set);
/* The hook that a sample came from, or NULL if it is no hit. Call it once for each sample. */
const struct hook *hooks_receive(struct hooks *hooks, const struct event *sample);
/* Whether another hook reports the same hit. Files that look different can be one to the kernel.
 * `program` tells apart the programs that have had this tid. */
bool hooks_is_double(struct hooks *hooks, const struct hook *hook, const struct event *hit,
                     uint64_t program);
/* Call it about once a second. */
void hooks_trim(struct hooks *hooks, uint64_t now);
void hooks_deinit(struct hooks *hooks);
