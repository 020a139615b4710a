/* Reads the chain of a thread that went to sleep before the chain taker knew its process. */
#pragma once

#include "lang/interpreted/instances.h"

/* The read is only true if the thread sleeps until `read_at`, which is for the owner to show. */
struct sleeper_chain {
	unsigned refs; /* its owner, and the job */
	bool is_read;
	uint64_t read_at;
	struct buffer bytes; /* empty if the read failed */
};

struct sleeper_chain *sleeper_chain_read(struct machine *machine, const struct instance *instance,
                                         const struct address_space *space, uint32_t tid);
/* Takes NULL. */
void sleeper_chain_unref(struct sleeper_chain *chain);
