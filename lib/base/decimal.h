/* Numbers that a user types: digits with at most one point. strtod would also take signs, "inf"
 * and hexadecimal. */
#pragma once

#include "base/cursor.h"

/* Leaves in the cursor what follows the number. */
bool decimal_take(struct cursor *cur, double *ret);
/* False unless the number is all of the text. */
bool decimal_parse(const char *text, double *ret);
/* "5" is seconds; also "0.5", "500ms", "30s", "2m" and "1h". Zero is a duration too. */
bool parse_duration(const char *text, uint64_t *ret_ns);
