/* The sampler that needs no perf events. At each tick it stops the threads that are on a CPU, one
 * at a time, and copies their registers and stacks. What perf's side-band would tell, it works out
 * from /proc. */
#pragma once

#include "source/ptrace/target_table.h"

/* It must not move. */
struct ptrace_source {
	struct source source;
	struct target_table table;
	int timer;
	int loadavg;
	struct births births;
	bool is_searching; /* a job has `births` */
	uint64_t second_began_at;
	bool has_told_of_refusal;
};

/* It fills the sampler's `info` in, and fails if no target may be traced. Call it before there are
 * other threads. It borrows both. */
int ptrace_source_init(struct ptrace_source *ptrace, struct sampler *sampler,
                       struct samples *samples, struct error *err);
/* A note, once, that a busy process may not be stopped; else NULL. The caller frees it. Takes a
 * zeroed one. */
char *ptrace_source_news(struct ptrace_source *ptrace);
/* It must have no job. Takes a zeroed one. */
void ptrace_source_deinit(struct ptrace_source *ptrace);
