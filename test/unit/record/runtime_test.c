/* Each test builds a host's root, with a /proc of its own, in a temporary directory. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "check.h"
#include "container/host_files.h"
#include "container/placement.h"
#include "file_tree.h"

#define SHORT "0123456789ab"
#define ID SHORT "cdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "ffffffffffffcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD_UID "11111111-2222-3333-4444-555555555555"
#define POD "/kubepods/burstable/pod" POD_UID
#define POD_UNIT "kubepods-pod11111111_2222_3333_4444_555555555555.slice"
#define POD_SLICE "/kubepods.slice/" POD_UNIT
#define TASKS "/io.containerd.runtime.v2.task"
#define STORE "/containers/storage/overlay-containers"
#define USER_SLICE "/user.slice/user-1000.slice/user@1000.service/user.slice"
#define CRI_POD                                                                                    \
	"'io.kubernetes.cri.sandbox-namespace':'shop','io.kubernetes.cri.sandbox-name':'web-1',"
#define CRI_APP                                                                                    \
	"'annotations':{" CRI_POD                                                                  \
	"'io.kubernetes.cri.container-name':'app','io.kubernetes.cri.image-name':'web:2'}"
#define START_TIME "777"

enum {
	TARGET = 100,
	PARENT = 90,
	GRANDPARENT = 80
};

struct host {
	struct tree tree;
	struct ns_home home;
	struct container_names found;
};

static void host_deinit(struct host *host)
{
	container_names_deinit(&host->found);
	ns_home_deinit(&host->home);
	tree_remove(&host->tree);
}

#define auto_host __attribute__((cleanup(host_deinit)))

static struct host host_make(void)
{
	struct host host = { .tree = tree_create() };

	CHECK(mkdirat(host.tree.root, "proc", 0700) == 0);
	ns_home_init(&host.home);
	close_fd(&host.home.proc);
	host.home.proc = openat(host.tree.root, "proc", O_RDONLY | O_DIRECTORY);
	host.home.pid_depth = 0;
	CHECK(symlinkat("/proc/self", host.home.proc, "self") == 0);
	CHECK(symlinkat("/proc/thread-self", host.home.proc, "thread-self") == 0);
	return host;
}

/* In the content, ' stands for a double quote, ` for an escaped one and | for a NUL. */
static void put(struct host *host, const char *path, const char *content)
{
	auto_buffer struct buffer bytes = { 0 };

	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		auto_free char *parent = xstrndup(path + 1, (size_t)(slash - path - 1));

		mkdirat(host->tree.root, parent, 0700);
	}
	for (const char *at = content; *at; at++) {
		if (*at == '`')
			buffer_put_byte(&bytes, '\\');
		if (*at == '`' || *at == '\'')
			buffer_put_byte(&bytes, '"');
		else
			buffer_put_byte(&bytes, *at == '|' ? 0 : *at);
	}

	auto_close int fd = openat(host->tree.root, path + 1, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	CHECK(fd >= 0 && write_all(fd, bytes.bytes, bytes.len) == 0);
}

static void put_process(struct host *host, int pid, int parent, const char *command,
                        const char *cwd)
{
	auto_free char *status = xasprintf("Name:\tx\nPPid:\t%d\n", parent);
	const char *const files[][2] = {
		{ "status", status },
		{ "cmdline", command },
		{ "stat", "1 (a) b) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 " START_TIME
		          " 23\n" },
	};
	auto_free char *link = xasprintf("%d/cwd", pid);

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		auto_free char *path = xasprintf("/proc/%d/%s", pid, files[i][0]);

		put(host, path, files[i][1]);
	}
	CHECK(symlinkat(cwd, host->home.proc, link) == 0);
}

static void put_runc_state(struct host *host, const char *path, const char *cgroup, int pid)
{
	auto_free char *state =
		xasprintf("{'init_process_pid':%d,'init_process_start':" START_TIME ","
	                  "'config':{'labels':['a=b','bundle=/bundle']},'cgroup_paths':{'':'/sys/"
	                  "fs/cgroup%s'}}",
	                  pid, cgroup);

	put(host, path, state);
}

static const char *name_of(struct host *host, const char *cgroup)
{
	struct runtime_query query = { &host->home, host->tree.root, cgroup, TARGET };

	container_names_deinit(&host->found);
	return runtime_look_up(&query, &host->found) ? host->found.name : "none";
}

static void check_path(const char *cgroup, const char *below, const char *want)
{
	auto_free char *path = xasprintf("%s%s", cgroup, below);
	struct container_names names;

	CHECK_TEXT(runtime_parse_cgroup(path, &names) ? names.name : "none", want);
	CHECK(!names.name || strcmp(names.cgroup, cgroup) == 0);
	container_names_deinit(&names);
}

TEST(runtime_paths_that_prove_a_container)
{
	check_path("/docker/" ID, "", SHORT);
	check_path("/system.slice/docker-" ID ".scope", "/init.scope", SHORT);
	check_path("/docker/" OTHER_ID POD "/" ID, "", SHORT);
	check_path(POD_SLICE "/cri-containerd-" ID ".scope", "", SHORT);
	check_path("/system.slice/containerd.service/" POD_UNIT ":cri-containerd:" ID, "", SHORT);
	check_path(POD_SLICE "/crio-" ID ".scope", "/container", SHORT);
	check_path("/libpod_parent/libpod-" ID, "", SHORT);
	check_path("/system.slice/runc-job.scope", "", "job");
	check_path("/lxc.payload.db", "/system.slice/cron.service", "db");
	check_path("/lxc/db", "/init.scope", "db");
	check_path("/machine.slice/machine-my\\x2dbox.scope", "/payload", "my-box");
	check_path("/machine.slice/my-box.scope", "/payload/system.slice/cron.service", "my-box");
	check_path("/machine.slice/libpod-" ID ".scope", "/payload", SHORT);
	check_path("/machine.slice/systemd-nspawn@box.service", "/payload", "box");
}

TEST(runtime_paths_that_prove_nothing)
{
	static const char *const paths[] = {
		"",
		"/",
		"/docker",
		"/docker/" ID "0",
		POD,
		"/system.slice/docker.service",
		"/machine.slice/libpod-conmon-" ID ".scope",
		POD "/crio-conmon-" ID,
		"/lxc.monitor.db",
		"/machine.slice/systemd-nspawn@box.service/supervisor",
		"/machine.slice/box.scope",
		"/machine.slice/box.scope/supervisor",
		"/system.slice/box.scope/payload",
		"/machine.slice/machine-qemu\\x2d1\\x2dvm.scope",
	};
	auto_host struct host host = host_make();

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		CHECK_TEXT(name_of(&host, paths[i]), "none");
}

TEST(runtime_kubernetes_under_containerd)
{
	static const char *const roots[] = { "/run", "/run/k3s", "/var/snap/microk8s/common/run" };

	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		auto_host struct host host = host_make();
		auto_free char *path =
			xasprintf("%s/containerd" TASKS "/k8s.io/" ID "/config.json", roots[i]);

		put(&host, path, "{" CRI_APP);
		CHECK_TEXT(name_of(&host, POD "/" ID), SHORT);
		CHECK(!host.found.is_final);
		put(&host, path, "{" CRI_APP "}");
		CHECK_TEXT(name_of(&host, POD "/" ID), "shop/web-1/app");
		CHECK_TEXT(host.found.pod, "web-1");
		CHECK_TEXT(host.found.image, "web:2");
		CHECK_TEXT(host.found.id, ID);
		CHECK(host.found.is_final);
		put(&host, path,
		    "{'annotations':{" CRI_POD "'io.kubernetes.cri.container-type':'sandbox'}}");
		CHECK_TEXT(name_of(&host, POD "/" ID), "shop/web-1/POD");
	}
}

TEST(runtime_kubernetes_under_crio)
{
	auto_host struct host host = host_make();

	put(&host, "/run" STORE "/" ID "/userdata/config.json",
	    "{'annotations':{'io.kubernetes.cri-o.ImageName':'web:2','io.kubernetes.cri-o.Labels':"
	    "'{`io.kubernetes.pod.namespace`:`shop`,`io.kubernetes.pod.name`:`web-1`,"
	    "`io.kubernetes.container.name`:`app`}'}}");
	CHECK_TEXT(name_of(&host, POD_SLICE "/crio-" ID ".scope"), "shop/web-1/app");
	CHECK_TEXT(host.found.image, "web:2");
}

TEST(runtime_kubernetes_from_logs)
{
	auto_host struct host host = host_make();

	put(&host, "/var/log/pods/shop_web-1_" POD_UID "/app/0.log", "");
	put(&host, "/var/log/containers/db-1_shop_db-" OTHER_ID ".log", "");
	CHECK_TEXT(name_of(&host, POD_SLICE "/crio-" ID ".scope"), SHORT);
	CHECK_TEXT(host.found.pod, "web-1");
	put(&host, "/var/log/containers/web-1_shop_my-app-" ID ".log", "");
	CHECK_TEXT(name_of(&host, POD "/" ID), "shop/web-1/my-app");
	CHECK(!host.found.is_final);
}

TEST(runtime_docker)
{
	auto_host struct host host = host_make();

	put(&host, "/var/lib/docker/containers/" ID "/config.v2.json",
	    "{'Image':'sha256:1','Config':{'Image':'redis:7','Labels':{'io.kubernetes.pod.name':'b'"
	    ","
	    "'io.kubernetes.pod.namespace':'a','io.kubernetes.container.name':'c'}},'Name':'/"
	    "cache'}");
	CHECK_TEXT(name_of(&host, "/docker/" ID "/inner"), "cache");
	CHECK_TEXT(host.found.image, "redis:7");
	CHECK_TEXT(name_of(&host, POD "/" ID), "a/b/c");
}

TEST(runtime_rootless_docker)
{
	auto_host struct host host = host_make();

	put(&host, "/etc/passwd", "u:x:1000:5::/home/u:/bin/sh\n");
	put(&host, "/home/u/.local/share/docker/containers/" ID "/config.v2.json",
	    "{'Name':'/own'}");
	CHECK_TEXT(name_of(&host, USER_SLICE "/docker-" ID ".scope"), "own");
	CHECK_TEXT(name_of(&host, "/system.slice/docker-" ID ".scope"), SHORT);
}

/* As with userns-remap, in a container that shares another's network. */
TEST(runtime_docker_with_its_files_elsewhere)
{
	auto_host struct host host = host_make();

	put_process(&host, TARGET, PARENT, "app|", "/");
	put_process(&host, PARENT, 1, "containerd-shim-runc-v2|", "/state/" ID);
	put(&host, "/state/" ID "/config.json",
	    "{'linux':{'cgroupsPath':'/docker/" ID "'},'mounts':[{},{'source':'/etc/hostname'},"
	    "{'source':'/var/lib/docker/7.7/containers/" OTHER_ID "/hostname'}]}");
	put(&host, "/var/lib/docker/7.7/containers/" OTHER_ID "/config.v2.json", "{'Name':'/net'}");
	CHECK_TEXT(name_of(&host, "/docker/" ID), SHORT);
	put(&host, "/var/lib/docker/7.7/containers/" ID "/config.v2.json",
	    "{'Name':'/cache','Config':{'Image':'redis:7'}}");
	CHECK_TEXT(name_of(&host, "/docker/" ID), "cache");
	CHECK_TEXT(host.found.image, "redis:7");
}

TEST(runtime_nerdctl)
{
	auto_host struct host host = host_make();
	const char *bundle = "/run/containerd" TASKS "/default/" ID "/config.json";

	put(&host, bundle,
	    "{'linux':{'cgroupsPath':'/default/" ID "'},'annotations':{'nerdctl/name':'cache'}}");
	CHECK_TEXT(name_of(&host, "/default/" ID), "cache");
	CHECK_TEXT(host.found.id, ID);
}

TEST(runtime_podman_with_its_files_elsewhere)
{
	auto_host struct host host = host_make();

	put_process(&host, TARGET, PARENT, "app|", "/");
	put_process(&host, PARENT, 1,
	            "/usr/bin/conmon|-c|" ID "|-b|/data/zfs-containers/" ID "/userdata|-n|x|", "/");
	put(&host, "/data/zfs-containers/" ID "/userdata/config.json",
	    "{'linux':{'cgroupsPath':'machine.slice:libpod:" ID "'}}");
	put(&host, "/data/zfs-containers/containers.json", "[{'id':'" ID "','names':['cache']}]");
	CHECK_TEXT(name_of(&host, "/machine.slice/libpod-" ID ".scope/container"), "cache");
	CHECK_TEXT(name_of(&host, "/machine.slice/libpod-" OTHER_ID ".scope"), "ffffffffffff");
}

TEST(runtime_podman)
{
	auto_host struct host host = host_make();

	put(&host, "/var/lib" STORE "/containers.json",
	    "[{'id':'" OTHER_ID "','names':['other']}]");
	put(&host, "/var/lib" STORE "/volatile-containers.json",
	    "[{},{'id':'" ID "','names':['cache'],'metadata':'{`image-name`:`redis:7`}'}]");
	CHECK_TEXT(name_of(&host, "/machine.slice/libpod-" ID ".scope/container"), "cache");
	CHECK_TEXT(host.found.image, "redis:7");
	put(&host, "/etc/passwd", "root:x:0:1000::/root:/bin/sh\nu:x:1000:5::/home/u:/bin/sh\n");
	put(&host, "/home/u/.local/share" STORE "/containers.json",
	    "[{'id':'" ID "','names':['own']}]");
	CHECK_TEXT(name_of(&host, USER_SLICE "/libpod-" ID ".scope"), "own");
}

TEST(runtime_containerd_by_default_path_and_by_shim)
{
	auto_host struct host host = host_make();

	put(&host, "/run/containerd" TASKS "/default/job/config.json",
	    "{'linux':{'cgroupsPath':'/default/job'}}");
	CHECK_TEXT(name_of(&host, "/default/job/inner"), "job");
	CHECK_TEXT(host.found.cgroup, "/default/job");

	put_process(&host, TARGET, PARENT, "app|", "/");
	put_process(&host, PARENT, GRANDPARENT, "sh|", "/");
	put_process(&host, GRANDPARENT, 1, "/bin/containerd-shim-runc-v2|-id|far|", "/state/far");
	put(&host, "/state/far/config.json", "{'linux':{'cgroupsPath':'/a/b'}}");
	CHECK_TEXT(name_of(&host, "/a/b"), "far");
	CHECK_TEXT(name_of(&host, "/a/bc"), "none");
	CHECK_TEXT(name_of(&host, "/a"), "none");
	put(&host, "/state/" ID "/config.json",
	    "{'linux':{'cgroupsPath':'" POD_UNIT ":cri-containerd:" ID "'}," CRI_APP "}");
	CHECK_TEXT(name_of(&host, POD_SLICE "/cri-containerd-" ID ".scope"), "shop/web-1/app");
}

TEST(runtime_runc_and_crun_in_default_roots)
{
	auto_host struct host host = host_make();

	put_process(&host, TARGET, 1, "app|", "/");
	put_runc_state(&host, "/run/runc/all/state.json", "/", TARGET);
	put_runc_state(&host, "/run/runc/outer/state.json", "/a", TARGET);
	put_runc_state(&host, "/run/runc/inner/state.json", "/a/b", TARGET);
	CHECK_TEXT(name_of(&host, "/a/b/c"), "inner");
	CHECK_TEXT(name_of(&host, "/a/c"), "outer");
	CHECK_TEXT(name_of(&host, "/"), "none");
	put(&host, "/run/user/1000/crun/job/status",
	    "{'pid':100,'process-start-time':" START_TIME ",'cgroup-path':'" USER_SLICE "/x'}");
	CHECK_TEXT(name_of(&host, USER_SLICE "/x"), "job");
	put(&host, "/bundle/config.json", "{" CRI_APP "}");
	CHECK_TEXT(name_of(&host, "/a"), "shop/web-1/app");
}

TEST(runtime_root_from_an_ancestor)
{
	auto_host struct host host = host_make();

	put_process(&host, TARGET, PARENT, "app|", "/");
	put_process(&host, PARENT, GRANDPARENT, "/sbin/runc|--root|/one|exec|job|sh|", "/");
	put_process(&host, GRANDPARENT, 1, "crun|--root=two|run|early|", "/srv");
	put_runc_state(&host, "/one/job/state.json", "/a", TARGET);
	put(&host, "/srv/two/early/config.json", "{'linux':{'cgroupsPath':'/b'}}");
	CHECK_TEXT(name_of(&host, "/a"), "job");
	CHECK_TEXT(name_of(&host, "/b"), "early");
	CHECK_TEXT(name_of(&host, "/c"), "none");
}

/* A container may have ended before prof can look again. */
TEST(runtime_bundle_names_a_container_that_has_no_state_yet)
{
	static const char *const commands[][2] = {
		{ "runc|run|--bundle|/srv/b|job|", "shop/web-1/app" },
		{ "runc|create|--bundle=b|job|", "shop/web-1/app" },
		{ "runc|run|job|-b|b|", "shop/web-1/app" },
		{ "runc|run|-b|b|job|--pid-file|file|", "none" },
		{ "runc|run|-b|elsewhere|job|", "none" },
	};

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		auto_host struct host host = host_make();

		put_process(&host, TARGET, PARENT, "runc|init|", "/");
		put_process(&host, PARENT, 1, commands[i][0], "/srv");
		put(&host, "/run/runc/job/exec.fifo", "");
		put(&host, "/srv/b/config.json", "{'linux':{'cgroupsPath':'/a'}," CRI_APP "}");
		CHECK_TEXT(name_of(&host, "/a"), commands[i][1]);
		CHECK_TEXT(name_of(&host, "/other"), "none");
	}
}

TEST(runtime_stale_state_names_no_new_tenant)
{
	auto_host struct host host = host_make();

	put_runc_state(&host, "/run/runc/old/state.json", "/old", 5);
	CHECK_TEXT(name_of(&host, "/old"), "old");
	put_process(&host, TARGET, 1, "app|", "/");
	CHECK_TEXT(name_of(&host, "/old"), "none");
	put(&host, "/run/crun/reused/status",
	    "{'pid':100,'process-start-time':1,'cgroup-path':'/old'}");
	CHECK_TEXT(name_of(&host, "/old"), "none");
}

TEST(runtime_ancestor_inside_a_container_is_not_believed)
{
	auto_host struct host host = host_make();

	put_process(&host, TARGET, PARENT, "app|", "/");
	put_process(&host, PARENT, 1, "runc|--root|/volume|run|victim|", "/");
	put(&host, "/volume/victim/config.json", "{'linux':{'cgroupsPath':'/a'}}");
	CHECK_TEXT(name_of(&host, "/a/b"), "victim");
	put(&host, "/proc/90/status", "PPid:\t1\nNSpid:\t90\t7\n");
	CHECK_TEXT(name_of(&host, "/a/b"), "none");
}

TEST(runtime_is_looked_for_among_256_ancestors)
{
	auto_host struct host host = host_make();

	for (int pid = TARGET; pid < TARGET + 256; pid++)
		put_process(&host, pid, pid + 1, "sh|", "/");
	put_process(&host, TARGET + 256, TARGET + 257, "runc|--root|/near|run|job|", "/");
	put_process(&host, TARGET + 257, 1, "runc|--root|/far|run|job|", "/");
	put(&host, "/near/job/config.json", "{'linux':{'cgroupsPath':'/a'}}");
	put(&host, "/far/job/config.json", "{'linux':{'cgroupsPath':'/b'}}");
	CHECK_TEXT(name_of(&host, "/a"), "job");
	CHECK_TEXT(name_of(&host, "/b"), "none");
}

static size_t length_of_docker_name(struct host *host, int name_len, int padding)
{
	auto_free char *config = xasprintf("{'Name':'%0*d'}%*s", name_len, 0, padding, "");

	put(host, "/var/lib/docker/containers/" ID "/config.v2.json", config);
	return strlen(name_of(host, "/docker/" ID));
}

TEST(runtime_files_and_names_are_limited_in_size)
{
	auto_host struct host host = host_make();

	CHECK_EQ(length_of_docker_name(&host, 1024, 100), 1024);
	CHECK_EQ(length_of_docker_name(&host, 1025, 100), strlen(SHORT));
	CHECK_EQ(length_of_docker_name(&host, 1024, 16 * MIB), strlen(SHORT));
}

TEST(runtime_directories_are_listed_up_to_a_limit)
{
	auto_host struct host host = host_make();
	struct runtime_query query = { &host.home, host.tree.root, "/", TARGET };
	auto_names name_list names = { 0 };

	put(&host, "/many/first", "");
	for (int i = 0; i < 16384; i++) {
		auto_free char *path = xasprintf("many/%d", i);

		CHECK_EQ(linkat(host.tree.root, "many/first", host.tree.root, path, 0), 0);
	}
	host_list(&query, "/many", &names);
	CHECK_EQ(names.len, 16384);
}

/* A process with pids of its own, whose launcher shares its mounts, is no container. */
static enum verdict verdict_with_launcher_at(int depth)
{
	auto_host struct host host = host_make();
	struct host_view view = { .home = host.home,
		                  .root = host.tree.root,
		                  .cgroup_namespace = -1 };
	struct placement placement = { .pid = TARGET, .cgroup = "/" };

	put(&host, "/proc/inside/pid", "");
	put(&host, "/proc/outside/mnt", "");
	for (int pid = TARGET; pid <= TARGET + depth; pid++) {
		auto_free char *link = xasprintf("%d/ns", pid);

		put_process(&host, pid, pid + 1, "sh|", "/");
		CHECK_EQ(symlinkat(pid < TARGET + depth ? "../inside" : "../outside",
		                   host.home.proc, link),
		         0);
	}

	auto_close int inside = ns_open_process(&host.home, TARGET);
	auto_close int launcher = ns_open_process(&host.home, TARGET + depth);

	placement.namespaces.pid = ns_inode(inside, "pid");
	placement.namespaces.mnt = ns_inode(launcher, "mnt");
	return placement_judge(&view, &placement, false, &host.found);
}

TEST(launcher_is_looked_for_among_256_ancestors)
{
	CHECK_EQ(verdict_with_launcher_at(256), NO_CONTAINER);
	CHECK_EQ(verdict_with_launcher_at(257), NAMESPACES_ONLY);
}
