#include "container/engines.h"

#include "base/alloc.h"
#include "base/number.h"
#include "codec/json.h"
#include "container/cgroup_path.h"

#define CONTAINERS_DIR "containers/storage/overlay-containers"

/* Shortens the path in place. */
static char *cut_components(char *path, int count)
{
	for (char *slash; count-- && (slash = strrchr(path, '/'));)
		*slash = '\0';
	return path;
}

/* ~/.local/share/NAME of the user in whose slice the container runs, or NULL. */
static char *in_user_data(const struct runtime_query *query, const char *name)
{
	auto_free char *user_id = cur_dup(cgroup_path_hints(query->cgroup).user_id);
	auto_buffer struct buffer file = { 0 };

	if (!*user_id)
		return NULL;
	for (struct cursor users = host_read(query, &file, "/etc/passwd"); users.left;) {
		enum {
			LOGIN,
			PASSWORD,
			UID,
			GID,
			COMMENT,
			HOME,
			FIELD_COUNT
		};
		struct cursor line = cur_until(&users, '\n');
		struct cursor fields[FIELD_COUNT];

		for (size_t i = 0; i < FIELD_COUNT; i++)
			fields[i] = cur_until(&line, ':');
		if (cur_equals(fields[UID], user_id)) {
			auto_free char *home = cur_dup(fields[HOME]);

			return xasprintf("%s/.local/share/%s", home, name);
		}
	}
	return NULL;
}

static bool read_docker_root(const struct runtime_query *query, const char *root,
                             struct container_names *names)
{
	auto_buffer struct buffer file = { 0 };
	struct cursor container = json_parse(
		host_read(query, &file, "%s/containers/%s/config.v2.json", root, names->id));
	struct cursor config = json_member(container, "Config");
	auto_free char *name = json_string(json_member(container, "Name"));

	if (!name)
		return false;
	names_set(&names->name, cur_of_text(name + (*name == '/')));
	names_set_json(&names->image, json_member(config, "Image"));
	/* Docker copies an image's labels to its containers, so any image can claim a pod's names.
	 * They count only if the cgroup is in a pod. */
	if (cgroup_path_hints(names->cgroup).pod_uid.left)
		names_take_labels(names, json_member(config, "Labels"));
	return true;
}

static bool read_docker(const struct runtime_query *query, struct container_names *names)
{
	auto_free char *rootless = in_user_data(query, "docker");

	return read_docker_root(query, "/var/lib/docker", names) ||
	       read_docker_root(query, "/var/snap/docker/common/var-lib-docker", names) ||
	       (rootless && read_docker_root(query, rootless, names));
}

/* Docker gives a container its host name by mounting ROOT/containers/ID/hostname. The id in there
 * is another container's if the two share a network. */
static void read_docker_by_mounts(const struct runtime_query *query, struct cursor config,
                                  struct container_names *names)
{
	struct cursor mounts = json_items(json_member(config, "mounts"));

	for (struct cursor mount; json_next(&mounts, &mount);) {
		auto_free char *source = json_string(json_member(mount, "source"));

		if (source && cur_ends_with(cur_of_text(source), "/hostname") &&
		    read_docker_root(query, cut_components(source, 3), names))
			return;
	}
}

static bool read_cri_bundle(const struct runtime_query *query, struct container_names *names)
{
	static const struct {
		const char *before_id;
		const char *after_id;
	} places[] = {
		{ "/run/containerd/io.containerd.runtime.v2.task/k8s.io", "" },
		{ "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io", "" },
		{ "/var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task/k8s.io",
		  "" },
		{ "/run/containerd/io.containerd.runtime.v1.linux/k8s.io", "" },
		{ "/run/" CONTAINERS_DIR, "/userdata" },
		{ "/var/lib/" CONTAINERS_DIR, "/userdata" },
	};
	auto_buffer struct buffer file = { 0 };

	for (size_t i = 0; i < COUNT_OF(places) && !names->pod; i++) {
		struct cursor text = host_read(query, &file, "%s/%s%s/config.json",
		                               places[i].before_id, names->id, places[i].after_id);

		names_take_bundle(names, json_parse(text));
	}
	return names->pod != NULL;
}

static bool take_podman_entry(struct cursor entry, struct container_names *names)
{
	if (!json_is_string(json_member(entry, "id"), names->id))
		return false;

	struct cursor given = json_items(json_member(entry, "names"));
	auto_free char *metadata = json_string(json_member(entry, "metadata"));
	struct cursor name;

	if (json_next(&given, &name))
		names_set_json(&names->name, name);
	if (metadata)
		names_set_json(&names->image,
		               json_member(json_parse(cur_of_text(metadata)), "image-name"));
	return true;
}

static bool read_podman_store(const struct runtime_query *query, const char *store,
                              struct container_names *names)
{
	static const char *const lists[] = { "containers.json", "volatile-containers.json" };
	auto_buffer struct buffer file = { 0 };

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		struct cursor text = host_read(query, &file, "%s/%s", store, lists[i]);
		struct cursor entries = json_items(json_parse(text));

		for (struct cursor entry; json_next(&entries, &entry);) {
			if (take_podman_entry(entry, names))
				return true;
		}
	}
	return false;
}

/* CRI-O uses the same store as Podman, and lists its containers there under made-up names. So the
 * store counts only for a cgroup that Podman made. */
static bool is_podman(const struct container_names *names)
{
	return strstr(names->cgroup, "libpod-");
}

static bool read_podman(const struct runtime_query *query, struct container_names *names)
{
	if (!is_podman(names))
		return false;

	auto_free char *rootless = in_user_data(query, CONTAINERS_DIR);

	return (rootless && read_podman_store(query, rootless, names)) ||
	       read_podman_store(query, "/var/lib/" CONTAINERS_DIR, names) ||
	       read_podman_store(query, "/run/" CONTAINERS_DIR, names);
}

void engines_describe(const struct runtime_query *query, struct container_names *names)
{
	if (is_long_id(cur_of_text(names->id)))
		names->is_final = read_podman(query, names) || read_docker(query, names) ||
		                  read_cri_bundle(query, names);
}

void engines_describe_from_bundle(const struct runtime_query *query, const char *bundle,
                                  struct cursor config, struct container_names *names)
{
	auto_free char *path = xstrdup(bundle);

	if (names->pod || !is_long_id(cur_of_text(names->id)))
		return;
	/* Podman's bundle is STORE/ID/userdata. */
	if (is_podman(names))
		read_podman_store(query, cut_components(path, 2), names);
	else
		read_docker_by_mounts(query, config, names);
}

/* The links are called POD_NAMESPACE_CONTAINER-ID.log. */
static void read_container_logs(const struct runtime_query *query, struct container_names *names)
{
	auto_free char *ending = xasprintf("-%s.log", names->id);
	auto_names name_list links = { 0 };

	host_list(query, "/var/log/containers", &links);
	vec_each(link, &links) {
		struct cursor rest = cur_of_text(*link);
		struct cursor pod = cur_until(&rest, '_');
		struct cursor space = cur_until(&rest, '_');

		if (cur_accept_suffix(&rest, ending))
			names_set_kubernetes(names, space, pod, rest);
	}
}

/* The directories are called NAMESPACE_POD_UID, and do not tell which container has which id. */
static void read_pod_logs(const struct runtime_query *query, char *uid,
                          struct container_names *names)
{
	auto_names name_list directories = { 0 };

	for (char *mark = strchr(uid, '_'); mark; mark = strchr(mark, '_'))
		*mark = '-';
	host_list(query, "/var/log/pods", &directories);
	vec_each(directory, &directories) {
		struct cursor rest = cur_of_text(*directory);

		cur_until(&rest, '_');

		struct cursor pod = cur_until(&rest, '_');

		if (cur_equals(rest, uid))
			names_set(&names->pod, pod);
	}
}

void engines_describe_from_logs(const struct runtime_query *query, struct container_names *names)
{
	auto_free char *uid = cur_dup(cgroup_path_hints(names->cgroup).pod_uid);

	if (*uid && !names->pod)
		read_container_logs(query, names);
	if (*uid && !names->pod)
		read_pod_logs(query, uid, names);
}
