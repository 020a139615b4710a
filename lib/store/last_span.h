/* When a recording ends, without decoding it. The recorder writes a chunk with one span each
 * second, in the order of time. */
#pragma once

#include "base/cursor.h"

/* The end of the last such span in the last bytes of a recording, or 0 if there is none. */
uint64_t last_span_end(struct cursor tail);
/* The same for a file of that size. */
uint64_t last_span_end_in_file(const char *path, uint64_t size);
