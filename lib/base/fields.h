/* Text with a key and a value on each line, as in /proc/PID/status and cpu.stat. */
#pragma once

#include "base/cursor.h"

/* The rest of the first line that starts with `key`; empty if there is none. */
struct cursor field_find(struct cursor text, const char *key);
/* The decimal number there, or 0. */
uint64_t field_number(struct cursor text, const char *key);
/* Whether `wanted` is an item of a list with commas. */
bool field_list_has(struct cursor list, const char *wanted);
