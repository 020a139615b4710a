/* One process's JIT names, and the jobs that keep them up to date. It has one job at a time, so a
 * map is never read while the JVM writes it for us. Capture thread only. */
#pragma once

#include "symbol/jit_table.h"
#include "track/jit_runtime.h"

enum jit_format {
	JIT_DUMP, /* asked first, because it has times */
	JIT_MAP,
	JIT_FORMATS,
};

struct jit_workers {
	struct worker *side_band;
	struct worker *loader;   /* NULL at the end */
	struct worker *attacher; /* NULL without --jvm-attach */
};

struct jit_process {
	struct jit_target target;
	uint64_t reset_time;
	uint32_t tenant; /* its mount namespace */
	const struct jit_workers *workers;
	enum jit_runtime runtime;
	char *dump_path; /* NULL until it is announced */
	struct jit_file files[JIT_FORMATS];
	struct jit_table tables[JIT_FORMATS];

	/* Times of samples. */
	uint64_t wanted_until;
	uint64_t reading_until;
	uint64_t known_until; /* the names are from a read that began after this */

	uint64_t sampled_at; /* these two on the monotonic clock */
	uint64_t due_at;
	bool is_busy;
	bool needs_server; /* a file of its lies on FUSE or NFS */
	bool is_given_up;  /* a job stalled */

	unsigned empty_reads; /* in a row */
	unsigned attaches;
	unsigned failed_attaches;
	enum attach_result attach_result;

	uint64_t named_samples;
	uint64_t unnamed_samples;
};

/* Starts to bring known_until up to wanted_until, unless it is busy. */
void jit_process_refresh(struct jit_process *process);
/* It must not be busy. */
void jit_process_destroy(struct jit_process *process);
