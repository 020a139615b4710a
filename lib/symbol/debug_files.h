/* Finds the files that belong to a build: its debug file, or a copy of the program itself. */
#pragma once

#include "base/fd.h"
#include "elf/fingerprint.h"
#include "ns.h"
#include "symbol/debuginfod.h"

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
/* `cache` is --buildid-dir, or NULL for the default. */
void debug_places_init(struct debug_places *places, const char *cache, char *const *directories,
                       size_t count);
/* The same, once each directory is known to exist. On failure there is nothing to release. */
int debug_settings_resolve(const struct debug_settings *settings, struct debug_places *ret,
                           struct error *err);
void debug_places_deinit(struct debug_places *places);

/* What a reader asks the servers for, once no local file has ended its search. */
enum debug_fetch {
	FETCH_DEBUG_FILE,
	FETCH_PROGRAM,
	FETCH_BOTH, /* the debug file only if there is a program, without which it is useless */
	FETCH_NOTHING,
};

struct debug_query {
	const struct debug_places *places; /* NULL: look only in the container */
	const struct ns_home *home;
	int container_root;       /* of the process that maps the file, or -1 */
	const char *path;         /* as that process saw it */
	struct build_id build_id; /* as elf_id gives it */
	/* Either one, or neither, tells the program from others with its build-id. */
	struct elf *program;
	struct evidence *evidence;
	char **refused;        /* may be NULL; gets "PATH has WHAT" for the first such other file */
	const char *debuglink; /* or "" */
	uint32_t debuglink_crc;
	bool tries_own_path; /* the file at `path` is a candidate too, here and in the container */
	/* Where nothing tells programs with one build-id apart, the user has to: only a file in a
	 * --debug-dir that has the program's name is a candidate. */
	bool takes_only_namesakes;
	enum debug_fetch fetches;
	struct buffer *log; /* gets a line for each place that is tried; may be NULL */
};

/* Ends the `where` of a file that was found there. */
#define IN_CONTAINER_SUFFIX " in its container"

/* Gets each file whose build-id matches, or whose CRC does if the build has no id, unless it is
 * plainly of another program. `where` is for the user. Returns true to end the search. */
typedef bool (*debug_visitor)(void *context, struct elf *elf, const char *where);

/* Returns whether a visitor ended it. */
bool debug_files_search(const struct debug_query *query, debug_visitor visit, void *context);
/* The same for only its last step, the servers. */
bool debug_files_fetch(const struct debug_query *query, debug_visitor visit, void *context);
/* The same for one of the operator's paths. */
bool debug_files_try(const struct debug_query *query, const char *path, debug_visitor visit,
                     void *context);
/* The content of .gnu_debuglink. The caller frees the name, which is "" if there is none. */
char *debuglink_read(struct elf *elf, uint32_t *ret_crc);
/* The CRC-32 of the whole file. False if it is too large or cannot be read. */
bool debug_file_crc(const struct elf *elf, uint32_t *ret);
