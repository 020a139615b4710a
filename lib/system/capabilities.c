#include "system/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capability_sets {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];
};

/* Empty sets if the kernel does not tell. */
static struct capability_sets read_sets(void)
{
	struct capability_sets sets = { .header.version = _LINUX_CAPABILITY_VERSION_3 };

	syscall(SYS_capget, &sets.header, sets.halves);
	return sets;
}

uint64_t capabilities_effective(void)
{
	struct capability_sets sets = read_sets();

	return (uint64_t)sets.halves[1].effective << 32 | sets.halves[0].effective;
}

void capabilities_keep(uint64_t kept)
{
	struct capability_sets sets = read_sets();

	for (int half = 0; half < _LINUX_CAPABILITY_U32S_3; half++) {
		sets.halves[half].effective &= (uint32_t)(kept >> 32 * half);
		sets.halves[half].permitted = sets.halves[half].effective;
		sets.halves[half].inheritable = 0;
	}
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* If capget was refused, the sets are empty for no reason. */
	if (capabilities_effective())
		syscall(SYS_capset, &sets.header, sets.halves);
}
