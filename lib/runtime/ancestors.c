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

static bool try_runtime(const struct runtime_query *query, int process, struct cursor arguments,
                        const char *root, struct container_names *names)
{
	const char *last = "";

	while (arguments.left) {
		last = cur_string(&arguments);

		struct cursor option = cur_of_text(last);

		if (cur_accept(&option, "--root") || cur_accept(&option, "-root")) {
			if (cur_accept(&option, "="))
				root = strchr(last, '=') + 1;
			else if (!option.left)
				root = cur_string(&arguments);
		}
	}

	auto_free char *base = *root == '/' ? xstrdup("") : working_directory(process);
	auto_free char *path = xasprintf("%s/%s", base, root);

	/* `run` ends with the id. crun copies config.json into its root before it writes a status.
	 */
	return oci_try_state(query, path, last, names) ||
	       oci_try_bundle(query, path, last, names) || oci_search_states(query, path, names);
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
