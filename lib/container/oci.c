#include "container/oci.h"

#include "base/alloc.h"
#include "base/number.h"
#include "codec/json.h"
#include "container/cgroup_path.h"
#include "container/engines.h"
#include "system/procfs.h"

/* What runc's state.json and crun's status have in common. The cursors are JSON values. */
struct state {
	struct cursor cgroup; /* but this is the part of the query's path that the file names */
	struct cursor pid;
	struct cursor start_time;
	struct cursor bundle;
	struct cursor labels;
};

static bool improves(struct cursor cgroup, const struct container_names *names)
{
	size_t known = names->cgroup ? strlen(names->cgroup) : 0;

	return cgroup.left > known || (known && cgroup.left == known && !names->is_final);
}

/* `mount` is what the file puts before the cgroup's path. */
static struct cursor claimed(const struct runtime_query *query, struct cursor json,
                             const char *mount)
{
	auto_free char *path = json_string(json);
	size_t skip = strlen(mount);

	return cgroup_path_claimed(query->cgroup,
	                           path && !strncmp(path, mount, skip) ? path + skip : "");
}

static void take_bundle(const struct runtime_query *query, const char *bundle, struct cursor config,
                        struct container_names *names)
{
	names_take_bundle(names, config);
	engines_describe_from_bundle(query, bundle, config, names);
}

static void adopt(struct container_names *names, struct cursor cgroup, const char *id)
{
	names_start(names, cgroup, cur_of_text(id));
	names->is_final = true;
}

bool oci_try_config(const struct runtime_query *query, const char *bundle, const char *id,
                    struct container_names *names)
{
	auto_buffer struct buffer file = { 0 };
	struct cursor config = json_parse(host_read(query, &file, "%s/config.json", bundle));
	struct cursor cgroup =
		claimed(query, json_member(json_member(config, "linux"), "cgroupsPath"), "");

	if (!improves(cgroup, names))
		return false;
	adopt(names, cgroup, id);
	take_bundle(query, bundle, config, names);
	return true;
}

bool oci_try_bundle(const struct runtime_query *query, const char *directory, const char *id,
                    struct container_names *names)
{
	auto_free char *bundle = xasprintf("%s/%s", directory, id);

	return oci_try_config(query, bundle, id, names);
}

bool oci_try_creation(const struct runtime_query *query, const char *root, const char *id,
                      const char *bundle, struct container_names *names)
{
	auto_free char *directory = xasprintf("%s/%s", root, id);
	auto_names name_list files = { 0 };

	host_list(query, directory, &files);
	vec_each(file, &files) {
		if (strcmp(*file, "exec.fifo") == 0)
			return oci_try_config(query, bundle, id, names);
	}
	return false;
}

/* runc gives each hierarchy's path with its mount point in front. */
static struct cursor runc_cgroup(const struct runtime_query *query, struct cursor paths)
{
	static const char *const hierarchies[][2] = {
		{ "perf_event", "/sys/fs/cgroup/perf_event" },
		{ "", "/sys/fs/cgroup" },
		{ "", "/sys/fs/cgroup/unified" },
		{ "cpu", "/sys/fs/cgroup/cpu" },
		{ "cpu", "/sys/fs/cgroup/cpu,cpuacct" },
		{ "name=systemd", "/sys/fs/cgroup/systemd" },
	};
	struct cursor cgroup = { 0 };

	for (size_t i = 0; i < COUNT_OF(hierarchies) && !cgroup.left; i++)
		cgroup = claimed(query, json_member(paths, hierarchies[i][0]), hierarchies[i][1]);
	return cgroup;
}

static struct state parse_runc(const struct runtime_query *query, struct cursor root)
{
	return (struct state){
		.cgroup = runc_cgroup(query, json_member(root, "cgroup_paths")),
		.pid = json_member(root, "init_process_pid"),
		.start_time = json_member(root, "init_process_start"),
		.labels = json_member(json_member(root, "config"), "labels"),
	};
}

static struct state parse_crun(const struct runtime_query *query, struct cursor root)
{
	return (struct state){
		.cgroup = claimed(query, json_member(root, "cgroup-path"), ""),
		.pid = json_member(root, "pid"),
		.start_time = json_member(root, "process-start-time"),
		.bundle = json_member(root, "bundle"),
	};
}

static char *bundle_of(const struct state *state)
{
	struct cursor labels = json_items(state->labels);

	for (struct cursor label; json_next(&labels, &label);) {
		auto_free char *text = json_string(label);
		struct cursor path = cur_of_text(text ? text : "");

		if (cur_accept(&path, "bundle="))
			return cur_dup(path);
	}
	return json_string(state->bundle);
}

/* In clock ticks since boot; 0 if there is no such process. */
static uint64_t start_time_of(const struct runtime_query *query, uint32_t pid)
{
	auto_close int process = ns_open_process(query->home, pid);
	uint64_t ticks;

	return proc_start_ticks(process, &ticks) < 0 ? 0 : ticks;
}

/* A stopped container keeps its state until it is deleted, and its cgroup may be in use again.
 * So the state of one that has ended counts only if something else pointed to its id, and if the
 * process asked about has ended as well. */
static bool is_current(const struct runtime_query *query, const struct state *state,
                       bool is_expected)
{
	uint64_t started = start_time_of(query, (uint32_t)json_uint(state->pid));

	if (started && started == json_uint(state->start_time))
		return true;
	return is_expected && query->pid && !start_time_of(query, query->pid);
}

static bool try_state(const struct runtime_query *query, const char *root, const char *id,
                      bool is_expected, struct container_names *names)
{
	auto_buffer struct buffer file = { 0 };
	struct state state = parse_runc(
		query, json_parse(host_read(query, &file, "%s/%s/state.json", root, id)));

	if (!file.len)
		state = parse_crun(query,
		                   json_parse(host_read(query, &file, "%s/%s/status", root, id)));
	if (!improves(state.cgroup, names) || !is_current(query, &state, is_expected))
		return false;

	auto_free char *bundle = bundle_of(&state);

	adopt(names, state.cgroup, id);
	if (bundle)
		take_bundle(query, bundle,
		            json_parse(host_read(query, &file, "%s/config.json", bundle)), names);
	return true;
}

bool oci_try_state(const struct runtime_query *query, const char *root, const char *id,
                   struct container_names *names)
{
	return try_state(query, root, id, true, names);
}

bool oci_search_states(const struct runtime_query *query, const char *root,
                       struct container_names *names)
{
	auto_names name_list ids = { 0 };
	bool is_found = false;

	host_list(query, root, &ids);
	vec_each(id, &ids)
		is_found |= try_state(query, root, *id, false, names);
	return is_found;
}
