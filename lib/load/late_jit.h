/* Names of generated code that came after its samples: see model/tickets.h. */
#pragma once

#include "model/profile.h"

/* Gives the frames those names, and takes all tickets away. It renumbers the stacks. */
void late_jit_apply(struct profile *profile);
