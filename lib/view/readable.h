/* Demangled names for a profile. */
#pragma once

#include "model/profile.h"

/* The demangled form of each string that names a function, each worked out once. A name that is
 * not mangled maps to itself. The caller frees the array, which is indexed by the ids of the
 * strings that the profile had before. */
string_id *readable_names_add(struct profile *profile);
/* Puts those forms in place of the functions' names. No row may be added afterwards. */
void readable_names_apply(struct profile *profile, const string_id *readable);
