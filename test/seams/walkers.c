/* Gives prof as many walkers as the variable WALKERS says, whatever the size of the machine. */
#include <stdlib.h>

#include "source/perf/sampler.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
size_t __real_sampler_wanted_walkers(const struct sampler *sampler);
size_t __wrap_sampler_wanted_walkers(const struct sampler *sampler);

size_t __wrap_sampler_wanted_walkers(const struct sampler *sampler)
{
	const char *count = getenv("WALKERS");

	return count ? strtoul(count, NULL, 10) : __real_sampler_wanted_walkers(sampler);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
