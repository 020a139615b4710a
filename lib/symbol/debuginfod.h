/* A client of the debuginfod servers that DEBUGINFOD_URLS names, for one thread of a reader.
 * It lives for the whole run, since a server that has failed is not asked again. */
#pragma once

#include "base/fd.h"
#include "elf_mini.h"
#include "net/http.h"

enum debuginfod_kind {
	DEBUGINFOD_EXECUTABLE,
	DEBUGINFOD_DEBUGINFO,
	DEBUGINFOD_KINDS,
};

/* As in requests, and in elfutils' cache. */
extern const char *const debuginfod_kind_names[DEBUGINFOD_KINDS];

struct debuginfod_file {
	struct build_id id;
	enum debuginfod_kind kind;
};

struct debuginfod_server {
	char *url;  /* without a last slash; it may hold credentials */
	char *name; /* for the user: only the host and the port */
	uint64_t fruitless_ns;
	bool has_failed;
	bool has_note;
};

struct debuginfod {
	VEC(struct debuginfod_server) servers; /* those that speak plain HTTP */
	bool has_other_servers;                /* which only elfutils' client can ask */
	struct http_limits limits;
	/* May be NULL. `length` is 0 while it is unknown. A NULL path ends the download. */
	void (*show_progress)(const char *path, uint64_t received, uint64_t length);

	name_list notes;
	bool has_cache; /* until it fails; nothing is fetched without one */
};

enum debuginfod_verdict {
	DEBUGINFOD_REFUSED,    /* it is another program's */
	DEBUGINFOD_INCOMPLETE, /* worth keeping, but the next server may have more */
	DEBUGINFOD_ENOUGH,
};

struct debuginfod_query {
	struct debuginfod_file file;
	const char *path;  /* of the program, for notes and for its entry in the cache */
	const char *cache; /* may be NULL */
	/* Gets each download that is a whole ELF file with the build-id. */
	enum debuginfod_verdict (*judge)(void *context, struct elf *elf, const char *where);
	void *context;
	struct buffer *log; /* gets a line for each server that does not give one; may be NULL */
};

/* Reads the environment. */
void debuginfod_init(struct debuginfod *client);
/* Asks the servers in turn until one gives enough, and returns whether one did. What they give is
 * kept in the cache. The caller must not hold the cache open. Whatever goes wrong becomes a note.
 */
bool debuginfod_fetch(struct debuginfod *client, const struct debuginfod_query *query);
