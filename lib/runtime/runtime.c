/* The order of the look-ups: files whose name follows from the cgroup's path, then those that the
 * process's ancestors point to, and only then whole directories. */
#include "runtime/runtime.h"

#include "base/alloc.h"
#include "runtime/ancestors.h"
#include "runtime/cgroup_path.h"
#include "runtime/engines.h"
#include "runtime/host_files.h"
#include "runtime/names.h"
#include "runtime/oci.h"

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
	const char *last_slash = strrchr(query->cgroup, '/');
	auto_free char *likely_id = xstrdup(names->id    ? names->id
	                                    : last_slash ? last_slash + 1
	                                                 : "");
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
