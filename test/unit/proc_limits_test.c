/* Files of /proc and of cgroups, at their limits and past them. */
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/number.h"
#include "check.h"
#include "file_tree.h"
#include "source/cgroupfs.h"
#include "source/procfs.h"

/* The file is padded with a hole. */
static void put_sized(const struct tree *tree, const char *path, const char *text, size_t size)
{
	tree_put(tree, path, text);

	auto_close int fd = openat(tree->root, path, O_WRONLY | O_CLOEXEC);

	CHECK_EQ(ftruncate(fd, (off_t)size), 0);
}

/* -1 if the process is not read at all. */
static int mappings_read(size_t status_bytes, size_t maps_bytes)
{
	struct tree tree = tree_create();
	struct ns_home home = { .proc = tree.root };
	struct proc_snapshot snapshot;

	put_sized(&tree, "7/status", "PPid:\t1\n", status_bytes);
	put_sized(&tree, "7/maps", "1000-2000 r-xp 00000000 08:01 9 /app\n", maps_bytes);
	CHECK_EQ(symlinkat("/", tree.root, "7/root"), 0);

	int count = proc_snapshot_read(&home, 7, &snapshot) < 0 ? -1 : (int)snapshot.maps.len;

	proc_snapshot_deinit(&snapshot);
	tree_remove(&tree);
	return count;
}

TEST(status_and_maps_past_their_limits_are_not_read)
{
	CHECK_EQ(mappings_read(MIB, KIB), 1);
	CHECK_EQ(mappings_read(MIB + 1, KIB), -1);
	CHECK_EQ(mappings_read(KIB, 256 * MIB + 1), 0);
}

TEST(mountinfo_and_cpu_stat_past_their_limits_are_not_read)
{
	struct tree tree = tree_create();
	struct cgroup_cpu cpu;

	for (size_t excess = 0; excess < 2; excess++) {
		put_sized(&tree, "mountinfo", "1 1 0:1 / /cg rw - cgroup2 none rw\n",
		          64 * MIB + excess);
		put_sized(&tree, "app/cpu.stat", "nr_periods 5\n", 64 * KIB + excess);

		char *mount = cgroup_mount_of(tree.root, "mountinfo", "cpu");

		CHECK_EQ(mount == NULL, excess);
		CHECK_EQ(cgroup_read_cpu(tree.root, "/app", &cpu) < 0, excess);
		free(mount);
	}
	tree_remove(&tree);
}
