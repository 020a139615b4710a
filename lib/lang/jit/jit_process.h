/* One process's JIT names, and the jobs that keep them up to date. It has one job at a time, so a
 * map is never read while the JVM writes it for us. The job that reads and parses the files borrows
 * the tables, and samples wait meanwhile. If it stalls they are lost, and a later one starts over.
 * Main thread only. */
#pragma once

#include "lang/jit/jit_attach.h"
#include "lang/jit/jit_table.h"
#include "lang/jit/jit_tickets.h"

enum jit_format {
	JIT_DUMP, /* asked first, because it has times */
	JIT_MAP,
	JIT_FORMATS,
};

struct jit_names {
	struct jit_file file;
	struct jit_table table;
	enum jit_gap gap; /* why the file is not open */
};

struct jit_process {
	struct machine *machine;
	struct jit_target target;
	uint64_t reset_time;
	uint64_t wall_offset; /* from the events' clock */
	uint32_t container;
	bool may_attach;
	bool is_sampled;                              /* and not only a forebear */
	struct forebear forebears[MAX_FOREBEARS + 1]; /* the last only ends the list */
	bool seeks_forebears;                         /* in /proc, with the next read */
	enum jit_runtime runtime;
	char *dump_path; /* its directory; NULL until it is announced */
	struct jit_names names[JIT_FORMATS];
	size_t table_bytes;
	bool is_over_budget; /* it gets no names any more */

	struct jit_tickets tickets;
	uint64_t ended_at; /* what is written after it may be another program's; or UINT64_MAX */

	struct pending reading;
	/* Times of samples. */
	uint64_t wanted_until;
	uint64_t reading_until;
	uint64_t known_until; /* the names are from a read that began after this */

	uint64_t sampled_at; /* these four on the machine's clock */
	uint64_t asked_at;
	uint64_t flushed_at; /* the owner's to set: when the profile was last written */
	uint64_t due_at;
	unsigned empty_reads; /* in a row */
	unsigned attaches;
	unsigned failed_attaches;
	enum jit_gap attach_result;
};

/* What an entry must be like to name the code that ran at `pc` from `first` to `last`. */
struct jit_query {
	uint64_t pc;
	uint64_t first;
	uint64_t last;
	/* The rest is for entries without a time. */
	bool takes_later; /* also those that are known to have been written after `last` */
	uint64_t listed_by;
	uint64_t doubted_after; /* one that was listed later must have no rival */
};

struct jit_process *jit_process_create(struct machine *machine, const struct address_space *space,
                                       bool may_attach);
/* As a language's `fetch`. */
struct pending *jit_process_fetch(struct jit_process *process, const struct address_space *space,
                                  bool is_ending);
/* NULL if no entry has the address. The name is NULL unless the entry is as the query asks. */
const struct jit_code *jit_process_find(const struct jit_process *process,
                                        const struct jit_query *query, const char **ret_name);
bool jit_process_attaches(const struct jit_process *process);
/* Why an address has none. */
enum jit_gap jit_process_gap(const struct jit_process *process);
void jit_process_drop_tables(struct jit_process *process);
/* It must have no job. */
void jit_process_destroy(struct jit_process *process);
