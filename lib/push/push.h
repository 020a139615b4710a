/* --push: the sender's work. It turns each finished period into requests, and posts them to
 * Pyroscope's /ingest, one at a time. */
#pragma once

#include "push/outbox.h"
#include "push/series.h"
#include "push/store_address.h"

struct push {
	struct sender sender; /* for the recorder's options */
	struct store_address address;
	struct given_labels labels;
};

/* `push` starts zeroed. `labels` must outlive it. */
int push_init(struct push *push, const char *url, const word_list *labels, struct error *err);
/* What an answer means. `status` is -1 if there was none, and `reason` is the start of its body. */
enum delivery push_judge(int status, const char *reason);

static inline void push_deinit(struct push *push)
{
	store_address_deinit(&push->address);
	buffer_deinit(&push->labels.others);
}
