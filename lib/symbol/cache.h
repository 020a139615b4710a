/* Changes to the build-id cache, which has perf's layout:
 *
 *   PATH/ID/elf, PATH/ID/debug     an entry: a copy of the program, of its debug file, or of both
 *   PATH/ID/elf.N, PATH/ID/debug.N the same for each further program that has this build-id
 *   .build-id/XX/REST              a link to ../../PATH/ID
 *   .build-id-misses/NAME          an empty file: a server lacked something, at this file's time
 *
 * Readers (debug_files.h) take no lock: a file appears whole, by a rename, and its link after it.
 * Functions that take no error leave the cause in errno. */
#pragma once

#include "base/fd.h"
#include "elf_mini.h"

#define CACHE_MISS_SECONDS 600

struct cache {
	int dir;
	char incoming[32]; /* the name of a copy that is not yet checked */
};

/* How much a file can tell about its build, least first. */
enum cache_detail {
	DETAIL_NO_FILE,
	DETAIL_STRIPPED,
	DETAIL_SYMBOLS,
	DETAIL_LINES,
};

enum cache_detail cache_detail_of(struct elf *elf);

/* Waits for other writers, and keeps them out until cache_close. */
int cache_open(struct cache *cache, const char *path, bool creates);
/* The same for a command. A cache that does not exist is empty, with dir -1, unless `creates`. */
int cache_open_for(struct cache *cache, const char *path, bool creates, struct error *err);
/* Makes an error of errno. */
int cache_fail(const char *path, struct error *err);
int cache_fail_to_write(struct error *err);
void cache_close(struct cache *cache);

/* Copies a file that has a build-id, unless the cache knows as much already and `replaces` is
 * false. `path` names a new entry; whatever it holds, the entry lies inside the cache. */
int cache_add(const struct cache *cache, struct elf *elf, const char *path, bool replaces,
              struct error *err);
/* Both write a file that only its owner can read: into the build's entry, or into a directory. */
int cache_put(const struct cache *cache, const struct build_id *id, const char *path,
              const char *name, struct cursor bytes, struct error *err);
int cache_put_at(const struct cache *cache, const char *place, const char *name,
                 struct cursor bytes, struct error *err);
/* These three are for a caller that does not hold the cache open. The first gives a file without a
 * name on the cache's disk. A miss is remembered for CACHE_MISS_SECONDS. */
int cache_create_scratch(const char *path, struct error *err);
bool cache_has_miss(const char *path, const char *name);
void cache_add_miss(const char *path, const char *name);
/* Removes the misses that are at least this old. */
void cache_forget_misses(const struct cache *cache, uint64_t seconds);
/* Fails with ENOENT if the build is not cached. */
int cache_remove(const struct cache *cache, const struct build_id *id);
/* Removes every build that was added under `path`, and appends their ids. */
int cache_purge(const struct cache *cache, const char *path, name_list *ret_ids);
/* Appends the ids of all entries, in order. */
int cache_list(const struct cache *cache, name_list *ret_ids);
/* The build's id as users know it, which for Go's is not what the entry is filed under. Returns
 * `text`. */
const char *cache_id_text(const struct cache *cache, const struct build_id *id,
                          char text[BUILD_ID_TEXT_SIZE]);
/* The path under which the build was added, or "". The caller frees it. */
char *cache_original_path(const struct cache *cache, const struct build_id *id);
