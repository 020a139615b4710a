/* Opening a process's perf map or jitdump, and reading it piece by piece. For jobs. */
#pragma once

#include "base/buffer.h"
#include "model/rows.h"
#include "ns.h"

/* Who is meant, since a pid may have passed to another process. */
struct jit_target {
	struct ns_home home;
	uint32_t pid;
	uint64_t alive_ns; /* a moment of its life, on the wall clock */
};

/* What /proc says of the target. */
struct jit_owner {
	int process;
	struct ns_root root;
	uint32_t inner_pid;
	uint32_t uid; /* these two are the effective ones */
	uint32_t gid;
	uint64_t caught_signals;
	uint64_t started_ns;
};

/* Release it with jit_owner_deinit even on failure. */
int jit_owner_init(struct jit_owner *owner, const struct jit_target *target);
void jit_owner_deinit(struct jit_owner *owner);

#define auto_owner __attribute__((cleanup(jit_owner_deinit)))

struct jit_file {
	int fd;          /* -1 until it is found */
	uint64_t offset; /* of the first byte that is not parsed; the caller moves it */
	uint64_t read_end;
	uint64_t tail_hash; /* of the bytes before read_end */
};

#define JIT_NO_FILE ((struct jit_file){ .fd = -1 })

struct jit_piece {
	struct buffer bytes; /* from the file's offset on */
	bool starts_over;    /* the file was replaced or written anew */
	bool has_more;
	enum jit_gap gap; /* why there is no file to read */
};

/* Reads the jitdump at `dump_path`, or with NULL the perf map. */
void jit_file_read(struct jit_file *file, const struct jit_target *target, const char *dump_path,
                   struct jit_piece *ret);
