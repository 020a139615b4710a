/* Finds a runtime's files wherever they lie, through the processes that started a container. */
#pragma once

#include "runtime/runtime.h"

/* Returns whether it replaced `names`, by the rules of oci.h. */
bool ancestors_search(const struct runtime_query *query, struct container_names *names);
