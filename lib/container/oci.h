/* Bundles, and the state of runc and crun. A file counts only if the cgroup that it names is the
 * one asked about or an ancestor, and if it improves on `names`: it is further in, or it is the
 * same and `names` is not final. Each function returns whether it replaced `names`. */
#pragma once

#include "container/container_names.h"
#include "container/host_files.h"

/* A bundle that is known to be of that id. */
bool oci_try_config(const struct runtime_query *query, const char *bundle, const char *id,
                    struct container_names *names);
/* The bundle DIRECTORY/ID, as containerd lays them out. */
bool oci_try_bundle(const struct runtime_query *query, const char *directory, const char *id,
                    struct container_names *names);
/* The bundle of a container that is being created. Until runc writes the state, only a FIFO in
 * ROOT/ID shows that this is its id. */
bool oci_try_creation(const struct runtime_query *query, const char *root, const char *id,
                      const char *bundle, struct container_names *names);
/* The state in ROOT/ID. */
bool oci_try_state(const struct runtime_query *query, const char *root, const char *id,
                   struct container_names *names);
/* The state of every running container in that root. */
bool oci_search_states(const struct runtime_query *query, const char *root,
                       struct container_names *names);
