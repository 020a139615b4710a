/* The kernel's events behind probes: one uprobe for each site, CPU and scope. Opening one reads the
 * file and closing one takes some 40 ms, so both are jobs. Main thread only. */
#pragma once

#include "machine/machine.h"
#include "source/perf/sampler.h"

/* The scope of uprobes that see every task of the recording's CPUs or cgroups. */
#define ALL_THREADS 0

struct uprobe {
	int fd;
	uint64_t id;
	uint64_t team;   /* shared with its twins on the other CPUs */
	size_t event_at; /* in the sampler's events */
	const struct probe_site *site;
	uint64_t added_at;      /* on the events' clock, when its whole set was in place */
	uint64_t removed_at;    /* when the first of its set was to go; 0 until then */
	bool is_in_late_thread; /* it is for one thread, whose first hits it has missed */
};

/* The uprobes of one scope on one file. */
struct uprobe_set {
	VEC(struct uprobe *) uprobes;
	bool is_opening;
	bool is_removed;   /* while it was opening */
	uint64_t since_ns; /* from this wall-clock time it misses hits until it is open; or 0 */
};

/* Set the first two in a zeroed one. */
struct uprobes {
	struct sampler *sampler;
	struct machine *machine;
	struct map by_id;
	VEC(struct uprobe *) removed; /* their last hits may still be in the rings */
	struct map claims;
	uint64_t teams;
	size_t opening;
	uint64_t fired; /* by the kernel's count, on removed uprobes */
	uint64_t delivered;
	uint64_t late_sets; /* those that opened after their since_ns, and the longest delay */
	uint64_t longest_delay_ns;
	struct error failure; /* the first; its text is empty if there was none */
};

/* Starts to set the sampler's events for which `fits` is true. `file` is borrowed. */
struct uprobe_set *uprobes_add(struct uprobes *uprobes, int file, const bool *fits, uint32_t tid,
                               uint64_t since_ns);
/* How many descriptors that takes for one thread. */
size_t uprobes_needed(const struct uprobes *uprobes, const bool *fits);
void uprobes_remove(struct uprobes *uprobes, struct uprobe_set *set);
/* The uprobe that a sample came from, or NULL if it is no hit of a whole set. Call it once for each
 * sample. */
const struct uprobe *uprobes_receive(struct uprobes *uprobes, const struct event *sample);
/* Whether another uprobe reports the same hit. Files that look different can be one to the kernel.
 * `program` tells apart the programs that have had this tid. */
bool uprobes_is_double(struct uprobes *uprobes, const struct uprobe *uprobe,
                       const struct event *hit, uint64_t program);
/* Call it about once a second. */
void uprobes_trim(struct uprobes *uprobes, uint64_t now);
