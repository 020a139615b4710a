/* The name under which Pyroscope files a container's profiles: SERVICE{KEY=VALUE,...}. Its parser
 * knows no quoting, so whatever could end a value is spelled \xNN. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* What --label gave. Each replaces a label of ours that has its key. */
struct given_labels {
	const char *service;  /* may be NULL */
	struct buffer others; /* each as ",KEY=VALUE" */
};

/* `given` starts zeroed, and the words must outlive it. */
int given_labels_init(struct given_labels *given, const word_list *words, struct error *err);
/* Appends the name for a label from labels_resolve. */
void series_name(const struct profile *profile, row_id label, struct given_labels *given,
                 struct buffer *out);
/* Appends `text` with '_' for each byte that is no letter or digit, and not among `others`. */
void series_put_word(struct buffer *out, const char *text, const char *others);
