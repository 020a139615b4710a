/* The names of this machine and its kernel. */
#pragma once

#include <sys/utsname.h>

/* uname, with $PROF_HOST as the node's name if it is set: a pod has a host name of its own. */
void system_name(struct utsname *ret);
