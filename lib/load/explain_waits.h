/* Gives each sample of waiting the fields that a recording does not hold: its reason, and the
 * length of the whole wait that it is a part of. */
#pragma once

#include "model/profile.h"

/* Names must still be mangled, and runtimes' own frames not yet hidden. */
void explain_waits(struct profile *profile);
