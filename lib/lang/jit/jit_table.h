/* Names of code that a runtime generated, from its perf-PID.map or its jitdump. Both files only
 * grow and addresses are used again, so the latest entry for an address wins. A zeroed table is
 * empty. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vec.h"
#include "model/rows.h"

struct jit_code {
	uint64_t start_pc;
	/* A jitdump says from when it holds, and `listed_by` is then 0. Of any other entry, it is
	 * only known that it was written between these two. Both are on the events' clock. */
	uint64_t time;
	uint64_t listed_by;
	uint32_t size;
	uint32_t name_at;
};

struct jit_table {
	struct map pages; /* to the codes that touch each */
	struct buffer names;
	size_t bytes;
	uint64_t listed_since; /* the caller's to set: those two times, for the next entries */
	uint64_t listed_by;
	bool has_header;
	bool has_times;
	/* Damaged or too large. It then gives no names: a missed entry could make any wrong. */
	enum jit_gap gap;
};

/* Both parsers take the file from where the last call stopped, and return how far they got.
 * An unfinished line or record is left for the next call. */
uint64_t jit_table_add_map(struct jit_table *table, struct cursor text);
/* It may get past the end of `bytes`, since it skips machine code. A time after `now` is taken to
 * be of another clock. */
uint64_t jit_table_add_dump(struct jit_table *table, struct cursor bytes, uint64_t now);

/* NULL if there is none. Valid until the table changes. */
const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t pc, uint64_t time);
/* Whether an entry that may hold by `time` gives the address another name than `code` does. */
bool jit_table_has_rival(const struct jit_table *table, uint64_t pc, uint64_t time,
                         const struct jit_code *code);
const char *jit_table_name(const struct jit_table *table, const struct jit_code *code);
/* Leaves it empty. */
void jit_table_deinit(struct jit_table *table);
