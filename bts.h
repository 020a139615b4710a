/* Intel's Branch Trace Store: the attributes of its events, and the one filter that every engine's
 * records pass. BTS shows kernel addresses even in user-only mode, and none may get further. */
#pragma once

#include "base/cursor.h"
#include "system/perf_abi.h"

/* A record is three words: source, target and flags. */
#define BTS_RECORD_BYTES 24
/* On x86-64 and arm64 the kernel has the upper half of the address space. */
#define FIRST_KERNEL_PC (1ULL << 63)

struct branch {
	uint64_t from_pc;
	uint64_t to_pc;
};

struct bts_counts {
	size_t kept;
	size_t dropped; /* for a kernel address; empty records are not counted */
};

struct bts_counts bts_count(struct cursor records);
/* Writes the branches that bts_count keeps, in order, and returns their number. */
size_t bts_emit(struct cursor records, struct branch *out);

/* Both turn a user-mode event that tells tid and time into BTS, which also tells the CPU. */
/* The intel_bts PMU, of this type, writes raw records to an AUX area. */
void bts_attr_aux(struct perf_event_attr *attr, uint32_t pmu_type);
/* The older event writes a sample for each branch: its ip is the source, its addr the target. */
void bts_attr_samples(struct perf_event_attr *attr);
