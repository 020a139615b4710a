/* The rules that turn what a runtime knows into the names that reports show. */
#pragma once

#include "base/cursor.h"

/* Each string is owned, and NULL where it is not known. A zeroed struct is empty. */
struct container_names {
	char *cgroup; /* the container's own cgroup: the one asked about, or an ancestor of it */
	char *id;     /* the runtime's, whole */
	char *name;   /* as reports show it; set whenever a container was found */
	char *pod;
	char *image;
	bool is_final; /* the runtime's own files were read, so another look would add nothing */
};

void container_names_deinit(struct container_names *names);
/* Whether the text is the 64 hexadecimal digits that most runtimes use as an id. */
bool is_long_id(struct cursor text);
/* Starts over with a container that is known only by its cgroup and id. */
void names_start(struct container_names *names, struct cursor cgroup, struct cursor id);
/* Replaces a field. A value that is missing, empty or too long for a name changes nothing. */
void names_set(char **field, struct cursor value);
void names_set_json(char **field, struct cursor json);
void names_set_kubernetes(struct container_names *names, struct cursor space, struct cursor pod,
                          struct cursor container);
/* From an object with the kubelet's labels. */
void names_take_labels(struct container_names *names, struct cursor labels);
/* From an OCI bundle's config.json. */
void names_take_bundle(struct container_names *names, struct cursor config);
