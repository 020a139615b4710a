/* Where debug files are sought, as the command line and the environment say. */
#pragma once

#include "base/fd.h"
#include "symbol/debuginfod.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* What the searches of one reader share, from its first input to its last. It is for one thread.
 * A recorder has none, and so never asks a server. */
struct debug_reader {
	struct debuginfod debuginfod;
	VEC(struct debuginfod_file) lacking; /* what neither a place nor a server gave */
	/* Bit N is for the Nth --debug-dir. Those past the last bit are not tracked. */
	uint64_t searched_directories;
	uint64_t fruitful_directories;
};

/* The operator's places, as the command line gives them. */
struct debug_settings {
	const char *buildid_dir;
	word_list debug_dirs;
	struct debug_reader *reader; /* may be NULL */
};

/* The same as absolute paths, with the defaults filled in. */
struct debug_places {
	char *cache;      /* in perf's layout; may be NULL */
	char *debuginfod; /* its client's cache; may be NULL */
	name_list directories;
	struct debug_reader *reader; /* may be NULL */
};

/* Fails unless each of an option's paths is a directory. The two texts are for the error. */
int directories_check(const word_list *paths, const char *option, const char *content,
                      struct error *err);
/* Fails unless each directory exists. On failure there is nothing to release. */
int debug_settings_resolve(const struct debug_settings *settings, struct debug_places *ret,
                           struct error *err);
void debug_places_deinit(struct debug_places *places);
/* Tells the reader, if there is one, that the Nth --debug-dir was searched. */
void debug_places_note_search(const struct debug_places *places, size_t directory, bool had_file);
