/* Our own capabilities. They belong to a thread, and a new thread gets those of its creator. */
#pragma once

#include <stdint.h>

enum capability {
	CAPABILITY_CHOWN = 0,
	CAPABILITY_DAC_OVERRIDE = 1,
	CAPABILITY_DAC_READ_SEARCH = 2,
	CAPABILITY_FOWNER = 3,
	CAPABILITY_KILL = 5,
	CAPABILITY_IPC_LOCK = 14,
	CAPABILITY_SYS_CHROOT = 18,
	CAPABILITY_SYS_PTRACE = 19,
	CAPABILITY_SYS_ADMIN = 21,
	CAPABILITY_SYS_NICE = 23,
	CAPABILITY_SYSLOG = 34,
	CAPABILITY_PERFMON = 38,
	CAPABILITY_CHECKPOINT_RESTORE = 40,
};

#define CAPABILITY_BIT(name) (1ULL << CAPABILITY_##name)

uint64_t capabilities_effective(void);
/* Gives up all others for good: not even an exec brings them back. */
void capabilities_keep(uint64_t kept);
