/* Finds the files that belong to a build: its debug file, or a copy of the program itself. */
#pragma once

#include "elf/fingerprint.h"
#include "ns.h"
#include "symbol/debug_places.h"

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
