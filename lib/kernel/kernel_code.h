/* Code that the kernel makes as it runs: BPF programs and trampolines. Addresses are used again,
 * so this is a log of sightings, in any order, from which a look-up tells what was there at a time.
 * A zeroed log is empty. */
#pragma once

#include "kernel/bpf_programs.h"

enum sighting_kind {
	SIGHTING_LISTED, /* it was there at some time */
	SIGHTING_LOADED,
	SIGHTING_UNLOADED,
};

struct sighting {
	struct bpf_function function;
	enum sighting_kind kind;
	uint64_t time;
};

struct code_log {
	VEC(struct sighting) sightings; /* by address */
	uint32_t longest;
};

/* Copies the name. */
void code_log_add(struct code_log *log, struct sighting sighting);
/* Gives its name to the sighting with the same place and tag. */
void code_log_rename(struct code_log *log, const struct bpf_function *function);
/* Valid until the log changes; NULL if nothing is known to have been there. */
const struct bpf_function *code_log_find(const struct code_log *log, uint64_t pc, uint64_t time);
void code_log_deinit(struct code_log *log);
