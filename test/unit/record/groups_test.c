#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "check.h"
#include "container/groups.h"

#define DOCKER "/docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define HOST_MNT 7

/* A host with no /proc and no runtime's files: only paths and namespaces tell. */
struct world {
	struct machine machine;
	struct groups groups;
};

static uint64_t now(struct machine *machine)
{
	(void)machine;
	return NS_PER_S;
}

static void run_at_once(struct machine *machine, struct job *job)
{
	(void)machine;
	job->class->run(job);
	job_finish(job, false);
	job_destroy(job);
}

static enum verdict judge(struct machine *machine, const struct placement *placement,
                          bool is_new_cgroup, struct container_names *ret)
{
	return placement_judge(&machine->host, placement, is_new_cgroup, ret);
}

static void world_init(struct world *world)
{
	world->machine = (struct machine){ .host = { .home = { -1, -1, -1, 0, 0 },
		                                     .root = -1,
		                                     .cgroup_namespace = -1,
		                                     .mnt_inode = HOST_MNT },
		                           .now = now,
		                           .submit = run_at_once,
		                           .name_container = judge };
	world->groups = (struct groups){ .machine = &world->machine };
}

/* Starts the first process of a pid namespace, and gives the container of its first sample. */
static struct group *start(struct world *world, uint32_t pid, const char *cgroup, uint64_t id,
                           struct namespaces namespaces)
{
	struct placement placement = { pid, 1, namespaces, (char *)cgroup, id };
	struct membership membership = groups_place(&world->groups, &placement);

	return group_container(groups_count_sample(&world->groups, membership, pid, namespaces));
}

TEST(a_path_and_a_cid_used_again_make_another_container)
{
	struct namespaces namespaces = { 1, 2, 3 };
	struct world world;

	world_init(&world);
	groups_add_cgroup(&world.groups, 10, "/box");

	const struct group *first = start(&world, 100, "/box", 10, namespaces);

	groups_add_cgroup(&world.groups, 11, "/box");

	const struct group *second = start(&world, 101, "/box", 11, namespaces);

	CHECK(first && second && first != second);
	CHECK_TEXT(second->names.name, "box");
	CHECK(first->has_exited && !second->has_exited);
	CHECK_EQ(first->cid, 3);
	CHECK_EQ(second->cid, 3);
	groups_deinit(&world.groups);
}

TEST(an_inode_number_used_again_makes_another_container)
{
	struct namespaces namespaces = { 1, 2, 3 };
	struct world world;

	world_init(&world);

	struct group *first = start(&world, 100, DOCKER, 10, namespaces);
	struct group *second = start(&world, 101, "/lxc/next", 10, namespaces);

	CHECK(first && second && first != second);
	CHECK_TEXT(second->names.name, "next");
	CHECK(first->has_exited && !second->has_exited);
	group_mark_exited(second);
	CHECK(!start(&world, 102, "/lxc/next", 10, namespaces)->has_exited);
	groups_deinit(&world.groups);
}

TEST(a_cgroup_seen_from_two_namespaces_is_one_container)
{
	struct namespaces namespaces = { 1, 2, 3 };
	struct world world;

	world_init(&world);

	const struct group *first = start(&world, 100, "/node" DOCKER, 10, namespaces);

	CHECK(first && first == start(&world, 100, DOCKER, 10, namespaces));
	groups_deinit(&world.groups);
}

TEST(a_sub_cgroup_belongs_to_its_container)
{
	struct namespaces namespaces = { 1, 2, INITIAL_CGROUP_NAMESPACE };
	struct world world;

	world_init(&world);

	const struct group *inner = start(&world, 100, DOCKER "/init.scope", 11, namespaces);

	CHECK(inner && inner == start(&world, 100, DOCKER, 10, namespaces));
	CHECK_TEXT(inner->names.name, "0123456789ab");
	CHECK_EQ(inner->cid, 2);
	groups_deinit(&world.groups);
}

TEST(a_service_is_no_container_whatever_its_namespaces)
{
	struct world world;

	world_init(&world);
	groups_add_cgroup(&world.groups, 10, "/system.slice/a.service");
	CHECK(!start(&world, 100, "/system.slice/a.service", 10, (struct namespaces){ 1, 2, 3 }));
	groups_deinit(&world.groups);
}

TEST(pid_namespaces_without_a_cgroup_are_told_apart)
{
	struct namespaces namespaces = { 1, 2, INITIAL_CGROUP_NAMESPACE };
	struct world world;

	world_init(&world);

	const struct group *first = start(&world, 100, "/", 1, namespaces);
	const struct group *second = start(&world, 101, "/", 1, namespaces);

	CHECK(first && second && first != second);
	CHECK_TEXT(second->names.name, "pid:[2]");
	CHECK(!start(&world, 102, "/", 1,
	             (struct namespaces){ HOST_MNT, INITIAL_PID_NAMESPACE, 0 }));
	groups_deinit(&world.groups);
}

static void check_path(const char *text, const char *controller, const char *want)
{
	auto_free char *path = cgroup_find_path(cur_of_text(text), controller);

	CHECK_TEXT(path, want);
}

TEST(cgroup_paths_on_v1_v2_and_hybrid_hosts)
{
	check_path("0::/a.slice:cri-containerd:b\n", "cpu", "/a.slice:cri-containerd:b");
	check_path("3:cpuset:/no\n2:cpu,cpuacct:/v1\n", "cpu", "/v1");
	check_path("3:cpuset:/no\n", "cpu", "/");
	check_path("0::/v2\n2:cpu:/v1\n", "cpu", "/v1");
	check_path("2:cpu:/v1\n0::/v2\n", "perf_event", "/v2");
}

static void put_file(int dir, const char *name, const char *text)
{
	auto_close int fd = openat(dir, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	CHECK(write_all(fd, text, strlen(text)) == 0);
}

TEST(cgroup_v2_limit_and_throttling)
{
	char path[] = "/tmp/prof-cgroup-XXXXXX";
	auto_close int dir = open(mkdtemp(path), O_RDONLY);
	struct cgroup_cpu cpu;

	put_file(dir, "cpu.max", "150000 100000\n");
	put_file(dir, "cpu.stat",
	         "usage_usec 9\nnr_periods 40\nnr_throttled 30\nthrottled_usec 7\n");
	CHECK_EQ(cgroup_read_cpu(dir, "/", &cpu), 0);
	CHECK_EQ(cpu.limit_millicores, 1500);
	CHECK_EQ(cpu.periods, 40);
	CHECK_EQ(cpu.throttled_periods, 30);
	CHECK_EQ(cpu.throttled_ns, 7000);
	put_file(dir, "cpu.max", "max 100000\n");
	CHECK_EQ(cgroup_read_cpu(dir, "/", &cpu), 0);
	CHECK_EQ(cpu.limit_millicores, 0);
	CHECK(cgroup_is_gone(dir, "/other") && !cgroup_is_gone(dir, "/"));
	unlinkat(dir, "cpu.max", 0);
	unlinkat(dir, "cpu.stat", 0);
	rmdir(path);
}

TEST(a_process_seen_before_it_enters_its_cgroup_makes_one_container)
{
	struct namespaces namespaces = { 1, 2, 3 };
	struct world world;

	world_init(&world);

	struct group *early = start(&world, 100, "/", 1, namespaces);

	CHECK_TEXT(early->names.name, "pid:[2]");

	const struct group *container = start(&world, 100, DOCKER, 10, namespaces);

	CHECK_TEXT(container->names.name, "0123456789ab");
	CHECK(group_container(early) == container);
	groups_deinit(&world.groups);
}
