/* /proc gives a sleeping thread's kernel stack only as names. This finds their addresses again, so
 * that the stack can pass for a sample's. Main thread only. */
#pragma once

#include "base/map.h"
#include "kernel/kernel_names.h"

/* Takes the text of /proc/TID/stack or of wchan, and appends a sample's kernel chain. It ends
 * before the first name that the kernel's symbols lack. `cache` starts zeroed, and is for
 * map_deinit. */
void kernel_stack_resolve(const struct kernel *kernel, struct map *cache, struct cursor text,
                          struct buffer *ret);
