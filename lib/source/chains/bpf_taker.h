/* The chain taker of a perf source: BPF programs on its sampling events. It costs nothing until it
 * is started. */
#pragma once

#include "source/chains/chain_maps.h"
#include "source/perf/sampler.h"

/* It must not move. Its descriptors last as long as the process, since a job may be using them. */
struct bpf_taker {
	struct chain_taker taker;
	struct sampler *sampler;
	struct chain_maps maps;
	struct map covered; /* the threads that were given events of their own */
};

/* For a sampler that is attached. */
void bpf_taker_init(struct bpf_taker *taker, struct sampler *sampler, uint32_t own_pid_inode);
/* Whether it could start here. It loads the entry program, and attaches it to nothing. */
enum language_gap bpf_taker_probe(void);
