/* The time that --since and --until choose. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"
#include "model/sample_log.h"

/* Nanoseconds since the epoch. The end is left out. */
struct window {
	uint64_t begin;
	uint64_t end;
};

/* Either text may be NULL. A time without a zone is in UTC, like those that prof prints. */
int window_parse(const char *since, const char *until, struct window *ret, struct error *err);
/* The time in the name of a file that --rotate wrote, or else 0. */
uint64_t window_start_in_name(const char *path);
/* Whether a file with that time in its name lies wholly outside. It may read its last bytes. */
bool window_excludes_file(struct window window, uint64_t start, const char *path,
                          const struct stat *st);
/* Always fails. `held` is the time that the files have. */
int window_refuse_empty(struct window window, struct time_range held, struct error *err);

static inline bool window_is_narrowed(struct window window)
{
	return window.begin || window.end != UINT64_MAX;
}
