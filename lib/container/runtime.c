/* A container is a cgroup, and its name is in the files of whatever started it: an engine such
 * as Docker, or a low-level runtime such as runc. The cgroup's path gives a first answer, often
 * only an id, and each file that is found may improve it.
 *
 * The cheapest look-ups come first: files whose name follows from the path (engines.c, oci.c),
 * then those that the process's ancestors point to, and only then whole
 * directories. Nothing is kept between calls. */
#include "container/runtime.h"

#include "base/alloc.h"
#include "base/number.h"
#include "container/container_names.h"
#include "container/engines.h"
#include "container/oci.h"
#include "system/procfs.h"

#define MAX_COMMAND_LINE_BYTES (16 * MIB)

/* containerd starts a container through a shim process, whose working directory is the container's
 * bundle. A pod has one shim, in the pause container's bundle, and the other bundles lie beside
 * that. */
static bool try_shim(const struct runtime_query *query, int process, struct container_names *names)
{
	auto_free char *directory = read_link_at(process, "cwd");
	char *last_slash = strrchr(directory, '/');

	if (!last_slash)
		return false;
	*last_slash = '\0';
	return oci_try_bundle(query, directory, last_slash + 1, names) ||
	       (names->id && oci_try_bundle(query, directory, names->id, names));
}

struct command_line {
	const char *root;
	const char *bundle;
	const char *id;   /* conmon's -c */
	const char *last; /* of the other words; `run` and `create` end with the id */
};

/* Takes -NAME and --NAME, with the value after "=" or in the next argument. */
static bool take_option(const char *word, const char *name, struct cursor *arguments,
                        const char **ret)
{
	struct cursor option = cur_of_text(word);

	if (!(cur_accept(&option, "--") || cur_accept(&option, "-")) || !cur_accept(&option, name))
		return false;
	if (cur_accept(&option, "="))
		*ret = strchr(word, '=') + 1;
	else if (!option.left)
		*ret = cur_string(arguments);
	else
		return false;
	return true;
}

static struct command_line parse_command_line(struct cursor arguments, const char *default_root)
{
	struct command_line line = { .root = default_root, .bundle = ".", .last = "" };

	while (arguments.left) {
		const char *word = cur_string(&arguments);

		if (!take_option(word, "root", &arguments, &line.root) &&
		    !take_option(word, "bundle", &arguments, &line.bundle) &&
		    !take_option(word, "b", &arguments, &line.bundle) &&
		    !take_option(word, "c", &arguments, &line.id))
			line.last = word;
	}
	return line;
}

static char *absolute_path(int process, const char *path)
{
	auto_free char *base = *path == '/' ? xstrdup("") : read_link_at(process, "cwd");

	return xasprintf("%s/%s", base, path);
}

static bool try_runtime(const struct runtime_query *query, int process, struct cursor arguments,
                        const char *default_root, struct container_names *names)
{
	struct command_line line = parse_command_line(arguments, default_root);
	auto_free char *root = absolute_path(process, line.root);
	auto_free char *bundle = absolute_path(process, line.bundle);

	/* crun copies config.json into its root before it writes a status. */
	return oci_try_state(query, root, line.last, names) ||
	       oci_try_bundle(query, root, line.last, names) ||
	       oci_try_creation(query, root, line.last, bundle, names) ||
	       oci_search_states(query, root, names);
}

/* Podman and CRI-O start each container through a conmon, which stays as its parent. */
static bool try_conmon(const struct runtime_query *query, struct cursor arguments,
                       struct container_names *names)
{
	struct command_line line = parse_command_line(arguments, NULL);

	return line.id && oci_try_config(query, line.bundle, line.id, names);
}

static bool try_process(const struct runtime_query *query, int process,
                        struct container_names *names)
{
	auto_buffer struct buffer file = { 0 };
	struct cursor arguments = read_text_at(process, "cmdline", MAX_COMMAND_LINE_BYTES, &file);
	struct cursor program = cur_of_text(base_name(cur_string(&arguments)));

	if (cur_accept(&program, "containerd-shim"))
		return try_shim(query, process, names);
	if (cur_accept(&program, "conmon"))
		return try_conmon(query, arguments, names);
	if (cur_accept(&program, "runc"))
		return try_runtime(query, process, arguments, "/run/runc", names);
	if (cur_accept(&program, "crun"))
		return try_runtime(query, process, arguments, "/run/crun", names);
	return false;
}

/* Finds a runtime's files wherever they lie, through the processes that started the container.
 * Returns whether it replaced `names`, by the rules of oci.h. */
static bool ancestors_search(const struct runtime_query *query, struct container_names *names)
{
	auto_close int process = query->pid ? ns_open_process(query->home, query->pid) : -1;

	for (int i = 0; i < MAX_ANCESTORS && process >= 0; i++) {
		auto_close int child = take_fd(&process);

		process = proc_open_parent(query->home, child);
		/* Only processes outside containers are believed: one inside can call itself runc,
		 * and point to any file of the host. */
		if (process >= 0 && ns_pid_depth(process) <= query->home->pid_depth &&
		    try_process(query, process, names))
			return true;
	}
	return false;
}

/* Whether no file could name a container that lies further in. */
static bool is_settled(const struct runtime_query *query, const struct container_names *names)
{
	return names->is_final && strcmp(names->cgroup, query->cgroup) == 0;
}

/* containerd's default cgroup is /NAMESPACE/NAME. */
static bool try_default_containerd(const struct runtime_query *query, struct container_names *names)
{
	struct cursor path = cur_of_text(query->cgroup);

	cur_accept(&path, "/");

	auto_free char *space = cur_dup(cur_until(&path, '/'));
	auto_free char *id = cur_dup(cur_until(&path, '/'));
	auto_free char *directory =
		xasprintf("/run/containerd/io.containerd.runtime.v2.task/%s", space);

	return *id && oci_try_bundle(query, directory, id, names);
}

static void list_default_roots(const struct runtime_query *query, name_list *ret)
{
	auto_free char *user_id = cur_dup(cgroup_path_hints(query->cgroup).user_id);

	vec_push(ret, xstrdup("/run/runc"));
	vec_push(ret, xstrdup("/run/crun"));
	if (*user_id) {
		vec_push(ret, xasprintf("/run/user/%s/runc", user_id));
		vec_push(ret, xasprintf("/run/user/%s/crun", user_id));
	}
}

static bool search_runtimes(const struct runtime_query *query, struct container_names *names)
{
	auto_free char *likely_id = xstrdup(names->id ? names->id : base_name(query->cgroup));
	auto_names name_list roots = { 0 };
	bool is_found = try_default_containerd(query, names);

	list_default_roots(query, &roots);
	vec_each(root, &roots)
		is_found = is_found || oci_try_state(query, *root, likely_id, names);
	if (!is_settled(query, names))
		is_found |= ancestors_search(query, names);
	vec_each(root, &roots) {
		if (!is_settled(query, names))
			is_found |= oci_search_states(query, *root, names);
	}
	return is_found;
}

bool runtime_look_up(const struct runtime_query *query, struct container_names *ret)
{
	if (runtime_parse_cgroup(query->cgroup, ret) && !ret->is_final)
		engines_describe(query, ret);
	/* An engine may know more of an id that only a runtime's state gave. */
	if (!is_settled(query, ret) && search_runtimes(query, ret) && !ret->pod) {
		engines_describe(query, ret);
		ret->is_final = true;
	}
	if (ret->name)
		engines_describe_from_logs(query, ret);
	return ret->name != NULL;
}
