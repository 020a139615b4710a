/* Numbers that a user types: digits with at most one point. strtod would also take signs, "inf"
 * and hexadecimal. */
#pragma once

#include "base/cursor.h"

/* Leaves in the cursor what follows the number. */
bool decimal_take(struct cursor *cur, double *ret);
/* False unless the number is all of the text. */
bool decimal_parse(const char *text, double *ret);
