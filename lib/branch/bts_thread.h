/* One thread's BTS event, and the reading of its ring and AUX area. */
#pragma once

#include "branch/engine.h"
#include "source/rings/ring.h"

struct bts_thread {
	struct event_sink sink;
	struct event next; /* what is known of the next EVENT_BRANCHES */
	struct ring ring;  /* without `control` if the thread could not be traced */
	uint8_t *aux;      /* NULL with the older event */
	size_t aux_size;
	uint64_t aux_tail;
	struct buffer gathered; /* the older event's samples, as records */
	bool was_truncated;     /* which disables the event */
	bool was_full;          /* the ring may have lost what no record has reported yet */
	bool has_exited;
};

/* Takes the event's descriptor. Settles for less memory if it must. Sets errno on failure. */
int bts_thread_map(struct bts_thread *thread, int fd, bool has_aux);
void bts_thread_drain(struct bts_thread *thread);
/* Stops the event, and gives all that is left, with a gap at the end if there is one. */
void bts_thread_finish(struct bts_thread *thread);
void bts_thread_deinit(struct bts_thread *thread);
