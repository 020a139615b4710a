/* Finds the file behind a mapping for which a perf.data gives no build-id. That can be only on the
 * machine that recorded: the file at the path must be the inode that was mapped, and must not have
 * changed since. */
#pragma once

#include "image/locate.h"
#include "source/perfdata/perf_data_source.h"

/* Returns whether it is found. The caller closes ret->fd. */
bool local_file_find(const struct ns_home *home, const struct perf_data_source *file,
                     const struct locate_request *request, struct located_file *ret);
