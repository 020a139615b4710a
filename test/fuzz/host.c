/* Targets for the host's files: /proc, cgroups, kept probes, and the runtimes' JSON. One input
 * stands for every file at once. */
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "codec/json.h"
#include "container/cgroup_path.h"
#include "container/engines.h"
#include "container/oci.h"
#include "fuzz.h"
#include "kernel/kallsyms.h"
#include "lang/jit/jit_owner.h"
#include "probe/kept.h"
#include "source/ptrace/activity.h"
#include "source/ptrace/births.h"
#include "source/ptrace/unsampled.h"
#include "source/snapshot/thread_stop.h"
#include "system/cgroupfs.h"
#include "system/cpus.h"
#include "system/procfs.h"

#define PID 7
#define GONE_PID INT32_MAX
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define KERNEL_START_PC 0xffffffff81000000
#define MODULES_START_PC 0xffffffffc0000000
#define KERNEL_LOOK_UPS 64

static const char *const host_paths[] = {
	"proc/7/status",
	"proc/7/stat",
	"proc/7/maps",
	"proc/7/task/7/comm",
	"proc/7/task/8/comm",
	"proc/7/task/8/status",
	"proc/stat",
	"v2/cpu.max",
	"v2/cpu.pressure",
	"v2/cpu.stat",
	"v1/cpu.cfs_quota_us",
	"v1/cpu.cfs_period_us",
	"v1/cpu.stat",
	"v1/cpuacct.usage",
	"cache/.build-id/01/23456789abcdef0123456789abcdef01234567/prof-probes",
	NULL,
};

static const char *const runtime_paths[] = {
	"bundles/" ID "/config.json",
	"runc/" ID "/state.json",
	"crun/" ID "/status",
	"crun/" ID "/config.json",
	"var/lib/docker/containers/" ID "/config.v2.json",
	"var/lib/containers/storage/overlay-containers/containers.json",
	NULL,
};

static bool starts_with_address(struct cursor input)
{
	return cur_accept(&input, "ff") || cur_accept(&input, "000");
}

static void read_kallsyms(int fd)
{
	struct kallsyms kallsyms = { 0 };
	const struct kernel_module *module;
	struct error ignored;

	kallsyms_read(&kallsyms, fd, &ignored);
	for (uint64_t i = 0; i < KERNEL_LOOK_UPS; i++) {
		uint64_t pc = (i % 2 ? KERNEL_START_PC : MODULES_START_PC) + i * 100;
		const struct symbol *symbol = kallsyms_find(&kallsyms, pc, &module);

		REQUIRE(!symbol || pc - symbol->start < symbol->size);
	}
	kallsyms_deinit(&kallsyms);
}

static void read_process(unsigned pid_depth)
{
	auto_close int proc = open("proc", O_PATH | O_CLOEXEC);
	auto_close int process = open("proc/7", O_PATH | O_CLOEXEC);
	struct ns_home home = { .root = -1, .proc = proc, .mnt = -1, .pid_depth = pid_depth };
	struct proc_snapshot snapshot;
	struct jit_owner owner;
	pid_list pids = { 0 };

	proc_snapshot_read(&home, PID, &snapshot);
	proc_snapshot_deinit(&snapshot);
	proc_list_processes(&home, &pids);
	proc_list_threads(&home, PID, &pids);
	vec_free(&pids);
	proc_process_of(&home, PID);
	proc_inner_pid(process);

	auto_close int parent = proc_open_parent(&home, process);

	proc_namespaces(parent);
	jit_owner_init(&owner, &(struct jit_target){ home, PID, .alive_ns = INT64_MAX });
	jit_owner_deinit(&owner);
}

static void read_cgroups(struct cursor input)
{
	auto_free char *path = cgroup_find_path(input, "cpu");
	struct container_names names = { 0 };
	struct cgroup_cpu cpu;

	free(cgroup_mount_of(scratch_root(), SCRATCH_FILE, "cpu"));
	cgroup_read_cpu(scratch_root(), "/v1", &cpu);
	cgroup_read_cpu(scratch_root(), "/v2", &cpu);
	cgroup_read_usage(scratch_root(), "/v1", &cpu.usage_ns);
	cgroup_read_pressure(scratch_root(), "/v2", &cpu.usage_ns);
	cpus_unused_ticks(input, NULL, &cpu.usage_ns);
	cgroup_path_hints(path);
	runtime_parse_cgroup(path, &names);
	container_names_deinit(&names);
}

/* What the ptrace sampler and the snapshots read of a thread. */
static void read_thread(struct cursor input, int fd)
{
	struct activity activity = { 0 };
	struct family_time family = { 0 };
	struct schedstat counters = schedstat_parse(input);

	activity_look(&activity, input, counters);
	REQUIRE(activity_take_cpu_time(&activity, UINT64_MAX) == counters.cpu_ns);
	family_time_update(&family, input, 0);
	births_read_last_id(fd);
	sleeper_parse(input);
	queueing_parse(input, input);
	stop_would_disturb(-1, input);
}

void fuzz_proc(struct cursor input)
{
	auto_probes probe_list probes = { 0 };
	struct cpu_set set;
	cpu_list cpus = { 0 };
	struct error ignored;

	scratch_link(host_paths);
	/* Without this link the process counts as exited. */
	(void)!symlink("missing", "proc/7/root");

	int fd = scratch_fill(input);

	/* It reserves megabytes, which under ASan takes longer than all the rest. */
	if (starts_with_address(input))
		read_kallsyms(fd);
	read_process(input.left % 4 == 0);
	read_thread(input, fd);
	read_cgroups(input);
	cpu_set_parse(input, &set);
	cpus_online(scratch_root(), &cpus);
	vec_free(&cpus);
	kept_read_all("cache", &probes, &ignored);
}

static void walk_json(struct cursor value, int depth)
{
	auto_free char *text = json_string(value);
	struct cursor items = json_items(value);
	struct cursor item;

	if (value.failed)
		return;
	REQUIRE(depth <= JSON_MAX_DEPTH);
	REQUIRE(!text || json_is_string(value, text));
	json_uint(value);
	walk_json(json_member(value, "a"), depth + 1);
	while (json_next(&items, &item))
		walk_json(item, depth + 1);
}

void fuzz_json(struct cursor input)
{
	static struct ns_home home;
	struct runtime_query query = { &home, scratch_root(), "/system.slice/docker-" ID ".scope",
		                       GONE_PID };
	struct container_names names = { 0 };

	if (!home.root)
		ns_home_init(&home);
	walk_json(json_parse(input), 0);
	scratch_link(runtime_paths);
	scratch_fill(input);
	oci_try_bundle(&query, "/bundles", ID, &names);
	container_names_deinit(&names);
	oci_search_states(&query, "/runc", &names);
	container_names_deinit(&names);
	oci_try_state(&query, "/crun", ID, &names);
	container_names_deinit(&names);
	runtime_parse_cgroup(query.cgroup, &names);
	engines_describe(&query, &names);
	container_names_deinit(&names);
}
