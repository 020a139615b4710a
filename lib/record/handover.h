/* Passes finished recordings from the recorder to the sender, as descriptors on a socket. Giving
 * never waits, and a file stays readable after --keep has deleted it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One end. A zeroed one leads nowhere. */
struct handover {
	bool is_open;
	int socket;
	uint64_t *files; /* counts those given or taken, with the ones that were missed */
};

/* The caller has set the ends' `files`. Sets errno on failure. */
int handover_open(struct handover *giver, struct handover *taker);
/* If the socket is full, the file is missed. */
void handover_give(struct handover *giver, int file);
/* Returns a file, or -1 if none comes within that time. After the last one, it is no longer open.
 */
int handover_take(struct handover *taker, uint64_t timeout_ns);
