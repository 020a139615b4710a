/* Whether the kernel shows us its addresses. That depends on two sysctls, a capability, the user
 * namespace and the kernel's age, so it is decided from what /proc/kallsyms gives. */
#pragma once

#include <stdbool.h>

#define KPTR_HIDDEN_FROM_ALL 2

bool kernel_addresses_are_readable(void);
/* What their lack costs, and what lifts it here. The caller frees it. */
char *kernel_addresses_explain(void);
