#include "container/container_names.h"

#include <ctype.h>

#include "base/alloc.h"
#include "codec/json.h"

#define LONG_ID_LEN 64
#define SHORT_ID_LEN 12
#define MAX_NAME_LEN 1024
/* The kubelet's own name for a pod's pause container. */
#define PAUSE_NAME "POD"

bool is_long_id(struct cursor text)
{
	size_t len = text.left;

	while (isxdigit(cur_peek(&text)))
		cur_take(&text, 1);
	return len == LONG_ID_LEN && !text.left;
}

void container_names_deinit(struct container_names *names)
{
	free(names->cgroup);
	free(names->id);
	free(names->name);
	free(names->pod);
	free(names->image);
	*names = (struct container_names){ 0 };
}

void names_start(struct container_names *names, struct cursor cgroup, struct cursor id)
{
	struct container_names fresh = { .cgroup = cur_dup(cgroup), .id = cur_dup(id) };

	fresh.name = xstrndup(fresh.id, is_long_id(id) ? SHORT_ID_LEN : MAX_NAME_LEN);
	container_names_deinit(names);
	*names = fresh;
}

void names_set(char **field, struct cursor value)
{
	if (!value.left || value.left > MAX_NAME_LEN)
		return;
	free(*field);
	*field = cur_dup(value);
}

void names_set_json(char **field, struct cursor json)
{
	auto_free char *text = json_string(json);

	if (text)
		names_set(field, cur_of_text(text));
}

void names_set_kubernetes(struct container_names *names, struct cursor space, struct cursor pod,
                          struct cursor container)
{
	auto_free char *name =
		xasprintf("%.*s/%.*s/%.*s", CUR_ARGS(space), CUR_ARGS(pod), CUR_ARGS(container));

	names_set(&names->pod, pod);
	if (space.left && pod.left && container.left)
		names_set(&names->name, cur_of_text(name));
}

static struct cursor text_or(const char *text, const char *otherwise)
{
	return cur_of_text(text ? text : otherwise);
}

void names_take_labels(struct container_names *names, struct cursor labels)
{
	auto_free char *space = json_string(json_member(labels, "io.kubernetes.pod.namespace"));
	auto_free char *pod = json_string(json_member(labels, "io.kubernetes.pod.name"));
	auto_free char *name = json_string(json_member(labels, "io.kubernetes.container.name"));

	names_set_kubernetes(names, text_or(space, ""), text_or(pod, ""), text_or(name, ""));
}

static void take_containerd(struct container_names *names, struct cursor notes)
{
	auto_free char *space =
		json_string(json_member(notes, "io.kubernetes.cri.sandbox-namespace"));
	auto_free char *pod = json_string(json_member(notes, "io.kubernetes.cri.sandbox-name"));
	auto_free char *name = json_string(json_member(notes, "io.kubernetes.cri.container-name"));
	bool is_pause =
		json_is_string(json_member(notes, "io.kubernetes.cri.container-type"), "sandbox");

	names_set_kubernetes(names, text_or(space, ""), text_or(pod, ""),
	                     text_or(name, is_pause ? PAUSE_NAME : ""));
	names_set_json(&names->image, json_member(notes, "io.kubernetes.cri.image-name"));
}

static void take_crio(struct container_names *names, struct cursor notes)
{
	auto_free char *labels = json_string(json_member(notes, "io.kubernetes.cri-o.Labels"));

	names_take_labels(names, notes);
	names_take_labels(names, json_parse(text_or(labels, "")));
	names_set_json(&names->image, json_member(notes, "io.kubernetes.cri-o.ImageName"));
}

void names_take_bundle(struct container_names *names, struct cursor config)
{
	struct cursor notes = json_member(config, "annotations");

	take_containerd(names, notes);
	take_crio(names, notes);
	if (!names->pod)
		names_set_json(&names->name, json_member(notes, "nerdctl/name"));
}
