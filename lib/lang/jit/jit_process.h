/* One process's JIT names, and the jobs that keep them up to date. It has one job at a time, so a
 * map is never read while the JVM writes it for us. The job that reads and parses the files borrows
 * the tables, and samples wait meanwhile. If it stalls they are lost, and a later one starts over.
 * Main thread only. */
#pragma once

#include "lang/jit/jit_attach.h"
#include "lang/jit/jit_table.h"
#include "process/tasks.h"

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
	uint32_t container;
	bool may_attach;
	enum jit_runtime runtime;
	char *dump_path; /* NULL until it is announced */
	struct jit_names names[JIT_FORMATS];
	size_t table_bytes;
	bool is_over_budget; /* it gets no names any more */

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

struct jit_process *jit_process_create(struct machine *machine, const struct address_space *space,
                                       bool may_attach);
/* As a language's `fetch`. */
struct pending *jit_process_fetch(struct jit_process *process, const struct address_space *space,
                                  bool is_ending);
/* NULL if the address has no name. */
const struct jit_code *jit_process_find(const struct jit_process *process, uint64_t pc,
                                        uint64_t time, const char **ret_name);
/* Why an address has none. */
enum jit_gap jit_process_gap(const struct jit_process *process);
void jit_process_drop_tables(struct jit_process *process);
/* It must have no job. */
void jit_process_destroy(struct jit_process *process);
