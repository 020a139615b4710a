/* A directory of recordings named by host and time, of which only the newest stay. A list in the
 * directory says which files are ours, across restarts, so that no other is ever deleted. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct shelf;

/* Creates the directory if need be. `keep` is 0 to keep all. NULL on failure. */
struct shelf *shelf_create(const char *path, uint64_t keep, struct error *err);
/* Begins the recording of that wall-clock time. Sets errno on failure. */
int shelf_begin(struct shelf *shelf, uint64_t time);
/* The descriptor of the latest one. */
int shelf_fd(const struct shelf *shelf);
/* Takes NULL. */
void shelf_destroy(struct shelf *shelf);
