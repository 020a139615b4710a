/* Past the limits on what one process or path can ask of prof. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/number.h"
#include "check.h"
#include "file_tree.h"
#include "image/locate.h"
#include "lang/jit/jit_table.h"
#include "ns.h"

#define CODE_PC 0x10000
#define auto_table __attribute__((cleanup(jit_table_deinit)))

static void add_code(struct jit_table *table, uint64_t pc, uint64_t size, const char *name)
{
	auto_free char *line = xasprintf("%" PRIx64 " %" PRIx64 " %s\n", pc, size, name);

	jit_table_add_map(table, cur_of_text(line));
}

TEST(jit_code_and_its_names_are_limited_in_size)
{
	auto_table struct jit_table table = { 0 };
	auto_free char *name = xasprintf("%02000d", 0);

	add_code(&table, CODE_PC, 64 * MIB + 1, "huge");
	CHECK(!jit_table_find(&table, CODE_PC, 0));
	add_code(&table, CODE_PC, 64 * MIB, name);
	CHECK_EQ(strlen(jit_table_name(&table, jit_table_find(&table, CODE_PC, 0))), KIB);
	while (table.bytes <= 64 * MIB) {
		CHECK(jit_table_find(&table, CODE_PC, 0));
		add_code(&table, 2 * (uint64_t)CODE_PC, 1, name);
	}
	CHECK(!jit_table_find(&table, CODE_PC, 0));
}

TEST(jit_code_below_too_many_newer_ones_has_no_name)
{
	auto_table struct jit_table table = { 0 };

	add_code(&table, CODE_PC, 1, "old");
	for (int newer = 0; newer < 4096; newer++) {
		CHECK(jit_table_find(&table, CODE_PC, 0));
		add_code(&table, CODE_PC + 1, 1, "new");
	}
	CHECK(!jit_table_find(&table, CODE_PC, 0));
}

static int errno_of_walk(const struct tree *tree, const char *path)
{
	auto_close int fd = ns_walk_path(tree->root, path);

	return fd < 0 ? errno : 0;
}

TEST(paths_are_limited_in_links_and_depth)
{
	struct tree tree = tree_create();
	auto_buffer struct buffer links = { 0 };
	auto_buffer struct buffer directories = { 0 };

	CHECK_EQ(symlinkat(".", tree.root, "here"), 0);
	for (int count = 1; count <= 41; count++) {
		buffer_put(&links, "here/", 5);
		CHECK_EQ(errno_of_walk(&tree, buffer_text(&links)), count > 40 ? ELOOP : 0);
	}
	for (int count = 1; count <= 129; count++) {
		buffer_put(&directories, "d/", 2);
		CHECK_EQ(mkdirat(tree.root, buffer_text(&directories), 0700), 0);
		CHECK_EQ(errno_of_walk(&tree, buffer_text(&directories)),
		         count > 128 ? ENAMETOOLONG : 0);
	}
	tree_remove(&tree);
}

/* Our own text stands for its copy, in an anonymous mapping that claims to be that long. */
static bool is_taken_for_moved_text(uint64_t len)
{
	uint64_t pc = (uintptr_t)is_taken_for_moved_text;
	struct proc_snapshot ours;
	struct proc_snapshot moved = { .pid = (uint32_t)getpid() };
	struct ns_home home;

	ns_home_init(&home);
	CHECK_EQ(proc_snapshot_read(&home, moved.pid, &ours), 0);
	vec_each(text, &ours.maps) {
		if (pc - text->start_pc >= text->len)
			continue;
		vec_push(&moved.maps, (struct mmap_event){ .start_pc = text->start_pc,
		                                           .len = len,
		                                           .path = xstrdup("//anon") });
		vec_push(&moved.neighbours, (struct proc_neighbour){ .mapping = *text });
		moved.neighbours.items[0].mapping.path = xstrdup(text->path);
	}
	moved_text_restore(&home, &moved);

	bool is_taken = moved.maps.len && moved.maps.items[0].is_moved_text;

	proc_snapshot_deinit(&moved);
	proc_snapshot_deinit(&ours);
	ns_home_deinit(&home);
	return is_taken;
}

TEST(moved_text_past_512_mib_is_not_compared)
{
	CHECK(is_taken_for_moved_text(512 * MIB));
	CHECK(!is_taken_for_moved_text(512 * MIB + 1));
}
