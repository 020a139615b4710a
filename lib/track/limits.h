/* Containers' CPU limits and throttling, read from their cgroups on the side-band worker. */
#pragma once

#include "track/groups.h"

/* Starts a reading of every living container, unless one is under way. */
void limits_read(struct groups *groups);
