/* A runtime may list generated code long after its samples were written. Such a frame has a ticket.
 * If its name came, a frame row that no stack uses has the same ticket, with the function and the
 * run-time address. That row may be in a later segment or file. */
#pragma once

#include "model/profile.h"

/* For each frame, the one that takes its place: without a ticket, and with that name. NULL if no
 * frame has a ticket. The caller frees the result. */
row_id *tickets_redeem(struct profile *profile);
