/* The time that --since and --until choose. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Nanoseconds since the epoch. The end is left out. */
struct window {
	uint64_t begin;
	uint64_t end;
};

/* Either text may be NULL. A time without a zone is in UTC, like those that prof prints. */
int window_parse(const char *since, const char *until, struct window *ret, struct error *err);
/* Whether a file that --rotate named, last written at `modified`, lies wholly outside. */
bool window_excludes_file(struct window window, const char *path, int64_t modified);
/* Always fails. */
int window_refuse_empty(struct window window, struct error *err);

static inline bool window_is_narrowed(struct window window)
{
	return window.begin || window.end != UINT64_MAX;
}
