#include "runtime/ancestors.h"

#include <limits.h>
#include <unistd.h>

#include "base/alloc.h"
#include "runtime/host_files.h"
#include "runtime/oci.h"
#include "source/procfs.h"

static char *working_directory(int process)
{
	char path[PATH_MAX];
	ssize_t len = readlinkat(process, "cwd", path, sizeof(path));

	return cur_dup(cur_make(path, len < 0 ? 0 : (size_t)len));
}

/* A shim works in its container's bundle. A pod has one shim, in the pause container's bundle,
 * and the other bundles lie beside that. */
static bool try_shim(const struct runtime_query *query, int process, struct container_names *names)
{
	auto_free char *directory = working_directory(process);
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
		    !take_option(word, "b", &arguments, &line.bundle))
			line.last = word;
	}
	return line;
}

static char *absolute_path(int process, const char *path)
{
	auto_free char *base = *path == '/' ? xstrdup("") : working_directory(process);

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

static bool try_process(const struct runtime_query *query, int process,
                        struct container_names *names)
{
	auto_buffer struct buffer file = { 0 };
	struct cursor arguments = host_read_process(process, "cmdline", &file);
	const char *path = cur_string(&arguments);
	const char *last_slash = strrchr(path, '/');
	struct cursor program = cur_of_text(last_slash ? last_slash + 1 : path);

	if (cur_accept(&program, "containerd-shim"))
		return try_shim(query, process, names);
	if (cur_accept(&program, "runc"))
		return try_runtime(query, process, arguments, "/run/runc", names);
	if (cur_accept(&program, "crun"))
		return try_runtime(query, process, arguments, "/run/crun", names);
	return false;
}

bool ancestors_search(const struct runtime_query *query, struct container_names *names)
{
	auto_close int process = query->pid ? ns_open_process(query->home, query->pid) : -1;

	for (int i = 0; i < MAX_ANCESTORS && process >= 0; i++) {
		auto_close int child = take_fd(&process);

		process = proc_open_parent(query->home, child);
		/* A container's process can call itself runc, and point to any file of the host. */
		if (process >= 0 && ns_pid_depth(process) <= query->home->pid_depth &&
		    try_process(query, process, names))
			return true;
	}
	return false;
}
