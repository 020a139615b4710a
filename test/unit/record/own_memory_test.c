/* Our own memory limit in each layout of cgroups, and the budgets that follow from it. */
#include "system/own_memory.h"

#include <stdlib.h>

#include "base/budget.h"
#include "base/number.h"
#include "check.h"
#include "file_tree.h"

#define V1_MOUNT "1 1 0:1 /docker/a /cg rw - cgroup cgroup rw,memory\n"
#define V2_MOUNT "1 1 0:1 / /cg rw - cgroup2 cgroup2 rw\n"
#define V1_NO_LIMIT "9223372036854771712\n"

static struct tree tree_in_cgroup(const char *mountinfo, const char *cgroup)
{
	struct tree tree = tree_create();

	tree_put(&tree, "proc/self/mountinfo", mountinfo);
	tree_put(&tree, "proc/self/cgroup", cgroup);
	return tree;
}

static void check_limit(const struct tree *tree, uint64_t room, const char *file)
{
	struct memory_limit limit = own_memory_limit(tree->root);

	CHECK_EQ(limit.room, room);
	CHECK_TEXT(limit.file ? limit.file : "", file);
	free(limit.file);
}

TEST(own_memory_is_the_least_room_among_the_ancestors)
{
	struct tree tree = tree_in_cgroup(V2_MOUNT, "0::/pod/box\n");

	tree_put(&tree, "cg/pod/box/memory.max", "max\n");
	check_limit(&tree, UINT64_MAX, "");
	tree_put(&tree, "cg/pod/box/memory.high", "5000\n");
	check_limit(&tree, 5000, "/cg/pod/box/memory.high");
	tree_put(&tree, "cg/pod/memory.max", "9000\n");
	tree_put(&tree, "cg/pod/memory.stat", "anon 6000\nfile 2000\nshmem 1000\nanon_thp 7\n");
	check_limit(&tree, 2000, "/cg/pod/memory.max");
	tree_remove(&tree);
}

TEST(own_memory_in_a_v1_container_is_at_the_top_of_the_mount)
{
	struct tree tree = tree_in_cgroup(V1_MOUNT, "4:memory:/docker/a\n0::/\n");

	tree_put(&tree, "cg/memory.limit_in_bytes", V1_NO_LIMIT);
	check_limit(&tree, UINT64_MAX, "");
	tree_put(&tree, "cg/memory.stat", "hierarchical_memory_limit 8000\ntotal_rss 1000\n");
	check_limit(&tree, 7000, "/cg/memory.stat");
	tree_put(&tree, "cg/memory.limit_in_bytes", "8000\n");
	check_limit(&tree, 7000, "/cg/memory.limit_in_bytes");
	tree_remove(&tree);
}

TEST(own_memory_kills_are_those_of_the_nearest_count)
{
	struct tree tree = tree_in_cgroup(V2_MOUNT, "0::/pod/box\n");

	tree_put(&tree, "proc/vmstat", "oom_kill 9\n");
	CHECK_EQ(own_memory_kills(tree.root), 9);
	tree_put(&tree, "cg/pod/memory.events", "oom 5\noom_kill 3\n");
	CHECK_EQ(own_memory_kills(tree.root), 3);
	tree_put(&tree, "cg/pod/box/memory.oom_control", "oom_kill_disable 1\noom_kill 0\n");
	CHECK_EQ(own_memory_kills(tree.root), 0);
	tree_remove(&tree);
}

TEST(only_a_budget_that_was_cut_blames_memory)
{
	budgets_init(64 * MIB, UINT64_MAX);
	CHECK(!budget_allows(BUDGET_UNWRITTEN, KIB, 2 * KIB));
	CHECK_EQ(budget_bytes(BUDGET_RINGS, 64 * MIB), 64 * MIB);
	CHECK(budget_reserve_tables(20 * MIB));
	CHECK(!budgets_were_short());

	CHECK(!budget_reserve_tables(20 * MIB));
	CHECK(budgets_were_short());
	budget_return_tables(20 * MIB);
	CHECK(budget_reserve_tables(20 * MIB));

	budget_return_tables(20 * MIB);
	budgets_init(UINT64_MAX, UINT64_MAX);
}
