/* What the recorder reads from file systems: CPU lists, maps, paths and mapped files. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "check.h"
#include "file_tree.h"
#include "image/locate.h"
#include "source/perf/sampler.h"

TEST(cpu_lists)
{
	static const char *const bad[] = { "", "3-1", "1,", "1-", "-1", "a", "1 2", "0-8192" };
	struct cpu_set set;

	CHECK(cpu_set_parse(cur_of_text("0-3,6,8191\n"), &set));
	CHECK_EQ(set.words[0], 0x4f);
	CHECK(cpu_set_has(&set, 8191) && !cpu_set_has(&set, 8190));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		CHECK(!cpu_set_parse(cur_of_text(bad[i]), &set));
}

static void check_cpus(const struct tree *tree, const char *wanted)
{
	auto_buffer struct buffer text = { 0 };
	cpu_list cpus = { 0 };

	cpus_online(tree->root, &cpus);
	vec_each(cpu, &cpus)
		buffer_printf(&text, "%d:%u ", cpu->number, cpu->pmu_type);
	CHECK_TEXT(buffer_text(&text), wanted);
	vec_free(&cpus);
}

TEST(cpus_have_pmus_only_on_a_hybrid_machine)
{
	struct tree tree = tree_create();

	tree_put(&tree, "proc/stat", "cpu  5 6\ncpu0 1 2\ncpu2 3 4\nintr 7\n");
	check_cpus(&tree, "0:0 2:0 ");
	tree_put(&tree, "sys/devices/system/cpu/online", "0-1,6\n");
	tree_put(&tree, PMUS "software/type", "1\n");
	tree_put(&tree, PMUS "cpu_core/type", "4\n");
	tree_put(&tree, PMUS "cpu_core/cpus", "0-3\n");
	check_cpus(&tree, "0:0 1:0 6:0 ");
	tree_put(&tree, PMUS "cpu_atom/type", "10\n");
	tree_put(&tree, PMUS "cpu_atom/cpus", "4-7\n");
	check_cpus(&tree, "0:4 1:4 6:10 ");
	tree_remove(&tree);
}

TEST(proc_maps_text_gives_the_executable_mappings)
{
	struct proc_snapshot snapshot = { 0 };

	proc_snapshot_add_maps(&snapshot,
	                       cur_of_text("1000-2000 r--p 00000000 fd:01 12   /data\n"
	                                   "2000-5000 r-xp 0000a000 103:1f 34  /a b (deleted)\n"
	                                   "nonsense\n"
	                                   "7000-6000 r-xp 00000000 00:00 0\n"
	                                   "8000-9000 rwxp 00000000 00:00 0 \n"
	                                   "a000-b000 r-xp"));
	CHECK_EQ(snapshot.maps.len, 2);

	const struct mmap_event *map = snapshot.maps.items;

	CHECK(map->start_pc == 0x2000 && map->len == 0x3000 && map->file_off == 0xa000);
	CHECK(map->device == makedev(0x103, 0x1f) && map->inode == 34);
	CHECK_TEXT(map[0].path, "/a b (deleted)");
	CHECK_TEXT(map[1].path, "//anon");
	proc_snapshot_deinit(&snapshot);
}

static uint64_t inode_of(int fd)
{
	struct stat st;

	return fd >= 0 && fstat(fd, &st) == 0 ? st.st_ino : 0;
}

static void check_walk(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	auto_close int walked = ns_walk_path(root, path);
	auto_close int wanted = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	/* The walk lets "file/.." pass. Other errors mean that the kernel gave no answer. */
	if (wanted >= 0 || errno == ENOENT || errno == ELOOP)
		CHECK_EQ(inode_of(walked), inode_of(wanted));
}

TEST(path_walk_agrees_with_openat2)
{
	static const char *const links[][2] = { { "up", "../../.." },  { "a/up", ".." },
		                                { "a/b/top", "/" },    { "a/top", "/a/b" },
		                                { "top", "a/b/f" },    { "b", "b" },
		                                { "a/a", "../../tmp" } };
	static const char *const names[] = { "a", "a", "b", "f", "up", "top", "..", ".", "" };
	struct tree tree = tree_create();

	tree_put(&tree, "a/b/f", "");
	tree_put(&tree, "f", "");
	for (size_t i = 0; i < COUNT_OF(links); i++)
		CHECK_EQ(symlinkat(links[i][1], tree.root, links[i][0]), 0);

	auto_close int top = ns_walk_path(tree.root, "/up/a/top/top/..");

	CHECK_EQ(inode_of(top), inode_of(tree.root));
	for (int round = 0; round < 3000; round++) {
		auto_buffer struct buffer path = { 0 };

		for (uint64_t left = 1 + test_random_below(6); left > 0; left--)
			buffer_printf(&path, "/%s", names[test_random_below(COUNT_OF(names))]);
		check_walk(tree.root, buffer_text(&path));
	}
	tree_remove(&tree);
}

static bool is_located(const struct locate_request *request)
{
	struct ns_home home;
	struct located_file found;

	ns_home_init(&home);
	locate_file(&home, request, &found);
	close_fd(&found.fd);
	ns_home_deinit(&home);
	return found.is_found;
}

TEST(file_without_build_id_must_be_the_one_that_was_mapped)
{
	auto_close int fd = memfd_create("code", MFD_CLOEXEC);
	auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
	size_t len = (size_t)getpagesize();
	void *start = mmap(NULL, len, PROT_READ, MAP_PRIVATE, fd, 0);
	auto_free char *link = xasprintf("/proc/self/map_files/%lx-%lx", (unsigned long)start,
	                                 (unsigned long)start + len);
	struct stat st;

	/* Only a privileged process may follow map_files. */
	bool may_follow = stat(link, &st) == 0;

	CHECK_EQ(fstat(fd, &st), 0);

	struct locate_request request = {
		.mapping = { .start_pc = (uintptr_t)start,
		             .len = len,
		             .device = st.st_dev,
		             .inode = st.st_ino,
		             .path = path },
		.mapped_ns = timespec_ns(st.st_ctim),
		.mapper.pid = (uint32_t)getpid(),
	};

	CHECK_EQ(is_located(&request), may_follow);
	request.mapping.device++;
	CHECK(!is_located(&request));
	request.mapping.device--;
	request.mapped_ns -= NS_PER_S;
	CHECK(!is_located(&request));
	munmap(start, len);
}

TEST(double_samples_are_dropped_until_the_tid_is_reused)
{
	struct sampler sampler = { .may_double = true };

	vec_push(&sampler.events, (struct sampled_event){ 0 });
	CHECK_EQ(sampler_event_of(&sampler, &(struct event){ .tid = 5, .id = 1 }), 0);
	CHECK_EQ(sampler_event_of(&sampler, &(struct event){ .tid = 5, .id = 2 }), -1);
	CHECK_EQ(sampler_event_of(&sampler, &(struct event){ .tid = 6, .id = 2 }), 0);

	struct event later = { .tid = 5, .id = 2, .time = 60 * NS_PER_S };

	CHECK_EQ(sampler_event_of(&sampler, &later), 0);
	sampler_deinit(&sampler);
}
