/* Which builds a perf.data file says that it ran: perf's table of build-ids, which goes by path,
 * and where the kernel and its modules lay. Zeroed is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "source/event.h"

/* The room that perf has for an id. It cuts a longer one. */
#define PERF_ID_BYTES 20

struct listed_build {
	struct build_id id;
	uint64_t inode;
	uint64_t start_pc; /* these two are a module's */
	uint64_t len;
	bool is_disputed;
	char path[];
};

struct perf_builds {
	struct map by_path; /* by its hash */
	uint64_t records;   /* how many runs of them have been read */
	struct build_id kernel;
	uint64_t text_pc; /* perf tells one of these two symbols, unless they were hidden from it */
	uint64_t stext_pc;
	VEC(const struct listed_build *) modules;
};

/* A run of build-id records, with their headers. */
void perf_builds_add_records(struct perf_builds *builds, struct cursor records);
/* The table proves nothing for a path that had two files. */
void perf_builds_add_user_mapping(struct perf_builds *builds, const struct mmap_event *mapping);
void perf_builds_add_kernel_mapping(struct perf_builds *builds, const struct mmap_event *mapping);
/* No id unless the file proves one. */
struct build_id perf_builds_id_of(const struct perf_builds *builds, const char *path);
/* NULL if no module had the address. */
const struct listed_build *perf_builds_module_at(const struct perf_builds *builds, uint64_t pc);
void perf_builds_deinit(struct perf_builds *builds);
