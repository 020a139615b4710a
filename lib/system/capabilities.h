/* Our own capabilities. They belong to a thread, and a new thread gets those of its creator. */
#pragma once

#include <linux/capability.h>
#include <stdint.h>

#define CAPABILITY_BIT(name) (1ULL << CAP_##name)
/* Only the main thread needs these, and only until the rings are mapped. */
#define NEEDED_FOR_SET_UP                                                                          \
	(CAPABILITY_BIT(IPC_LOCK) | CAPABILITY_BIT(SYS_NICE) | CAPABILITY_BIT(SYS_RESOURCE))

uint64_t capabilities_effective(void);
/* Gives up all others for good: not even an exec brings them back. */
void capabilities_keep(uint64_t kept);
