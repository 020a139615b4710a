#include "base/system_name.h"

#include <stdio.h>
#include <stdlib.h>

void system_name(struct utsname *ret)
{
	const char *given = getenv("PROF_HOST");

	uname(ret);
	if (given && *given)
		snprintf(ret->nodename, sizeof(ret->nodename), "%s", given);
}
