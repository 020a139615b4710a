/* Opening a process's perf map or jitdump, and reading it piece by piece. For jobs. */
#pragma once

#include "lang/jit/jit_owner.h"

/* What tells a process's own file from a stale, foreign or planted one. */
struct jit_claim {
	uint32_t inner_pid; /* 0 until the first look */
	uint32_t uid;
	uint32_t former_uid;
	uint64_t since_ns;
};

struct jit_file {
	int fd; /* -1 until it is found */
	/* Until then, where it would be and what it would be like, as of the last look. A runtime
	 * may write it as it exits, or just before it changes its root. */
	int directory;
	struct jit_claim claim;
	uint64_t offset; /* of the first byte that is not parsed; the caller moves it */
	uint64_t read_end;
	uint64_t tail_hash; /* of the bytes before read_end */
};

#define JIT_NO_FILE ((struct jit_file){ .fd = -1, .directory = -1 })

struct jit_piece {
	struct buffer bytes; /* from the file's offset on */
	uint64_t written_ns; /* when the file was last written, on the wall clock */
	bool starts_over;    /* the file was replaced or written anew */
	bool has_more;
	enum jit_gap gap; /* why there is no file to read */
	/* The caller's to set, if it wants those of jit_find_forebears. */
	struct forebear *forebears;
};

/* Reads the perf map, or with `dump_path` the jitdump in that directory. */
void jit_file_read(struct jit_file *file, const struct jit_target *target, const char *dump_path,
                   struct jit_piece *ret);
