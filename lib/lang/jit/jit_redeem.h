/* Names for the tickets of all processes: when their files have grown, and from one last read when
 * a process or the recording ends. */
#pragma once

#include "lang/language.h"

/* The language's `redeem`. */
void jits_redeem(struct language *language, struct profile *profile, uint64_t time, bool is_ending);
