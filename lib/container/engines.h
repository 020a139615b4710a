/* Files that are found by a container's 64-digit id. The id is the proof that they are its own. */
#pragma once

#include "container/container_names.h"
#include "container/host_files.h"

/* Adds what Docker, containerd, CRI-O or Podman knows of names->id. */
void engines_describe(const struct runtime_query *query, struct container_names *names);
/* The same for a Docker or Podman that keeps its files in a place of its own, as with another
 * data root, storage driver or user mapping. The container's bundle leads there. */
void engines_describe_from_bundle(const struct runtime_query *query, const char *bundle,
                                  struct cursor config, struct container_names *names);
/* Adds what the names of the kubelet's logs tell, if the container is in a pod. */
void engines_describe_from_logs(const struct runtime_query *query, struct container_names *names);
