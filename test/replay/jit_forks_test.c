/* Generated code that a process inherited. */
#include <string.h>

#include "replay.h"

#define PARENT 20
#define CHILD 21
#define BEFORE "7f0000 100 before\n"
#define AFTER "7f0000 100 after\n"
#define STACK(name) "host;vm;vm_main;" name " 1\n"

static void map_code(struct replay *replay, uint32_t pid, uint64_t shared_inode)
{
	((struct fake_process *)map_get(&replay->world.processes, pid))->has_jit_code = true;
	tell(replay, (struct event){ EVENT_MMAP, pid, pid,
	                             .mmap = { JIT_PC, PROGRAM_BYTES, .inode = shared_inode,
	                                       .path = shared_inode ? "/dev/zero" : "//anon",
	                                       .is_shared = shared_inode } });
}

static struct fake_process *run_parent(struct replay *replay, uint64_t shared_inode,
                                       const char *map)
{
	replay_init(replay);
	start(replay);

	struct fake_process *parent = run_in(replay, 0, PARENT, "/vm");

	map_code(replay, PARENT, shared_inode);
	write_jit_map(replay, parent, map);
	return parent;
}

static void check_sample(struct replay *replay, uint32_t pid, const char *folded)
{
	sample_at(replay, pid, JIT_PC);
	stop(replay);
	check_stacks(replay, folded);
}

TEST(replay_a_grandchild_gets_jit_names_past_a_parent_that_is_gone)
{
	auto_replay struct replay replay;

	run_parent(&replay, 0, BEFORE);
	do_fork(&replay, PARENT, CHILD);
	do_fork(&replay, CHILD, CHILD + 1);
	do_exit(&replay, CHILD);
	pass(&replay, NS_PER_S);
	check_sample(&replay, CHILD + 1, STACK("before"));
}

TEST(replay_a_childs_own_jit_name_comes_first)
{
	auto_replay struct replay replay;

	run_parent(&replay, 0, BEFORE);
	write_jit_map(&replay, do_fork(&replay, PARENT, CHILD), AFTER);
	check_sample(&replay, CHILD, STACK("after"));
}

TEST(replay_jit_names_from_after_a_fork_describe_only_shared_memory)
{
	for (uint64_t shared_inode = 0; shared_inode < 2; shared_inode++) {
		auto_replay struct replay replay;
		struct fake_process *parent = run_parent(&replay, shared_inode, "");

		do_fork(&replay, PARENT, CHILD);
		pass(&replay, MS);
		write_jit_map(&replay, parent, AFTER);
		check_sample(&replay, CHILD, shared_inode ? STACK("after") : STACK("[anon]"));
		CHECK(shared_inode || strstr(notes_of(&replay.report), "as it was at the fork"));
	}
}

TEST(replay_a_child_keeps_a_jit_name_that_its_parent_replaces)
{
	auto_replay struct replay replay;
	struct fake_process *parent = run_parent(&replay, 0, BEFORE);

	do_fork(&replay, PARENT, CHILD);
	sample_at(&replay, CHILD, JIT_PC);
	pass(&replay, 200 * MS);
	write_jit_map(&replay, parent, BEFORE AFTER);
	check_sample(&replay, CHILD, "host;vm;vm_main;before 2\n");
}

/* A file's time can be a tick early, so the second line may be from after the fork. */
TEST(replay_a_jit_name_that_is_replaced_near_a_fork_is_in_doubt)
{
	for (uint64_t pause_ns = 0; pause_ns <= 50 * MS; pause_ns += 50 * MS) {
		auto_replay struct replay replay;

		run_parent(&replay, 0, BEFORE AFTER);
		pass(&replay, pause_ns);
		do_fork(&replay, PARENT, CHILD);
		check_sample(&replay, CHILD, pause_ns ? STACK("after") : STACK("[anon]"));
	}
}

TEST(replay_memory_that_a_child_maps_inherits_no_jit_name)
{
	static const struct {
		uint64_t parents_inode;
		uint64_t childs_inode;
		const char *folded;
	} cases[] = {
		{ 0, 0, STACK("[anon]") },
		{ 1, 2, STACK("[zero]") },
		{ 1, 1, STACK("before") }, /* as after mprotect */
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_replay struct replay replay;

		run_parent(&replay, cases[i].parents_inode, BEFORE);
		do_fork(&replay, PARENT, CHILD);
		map_code(&replay, CHILD, cases[i].childs_inode);
		check_sample(&replay, CHILD, cases[i].folded);
	}
}

TEST(replay_a_child_whose_own_map_is_unread_inherits_no_jit_name)
{
	auto_replay struct replay replay;

	run_parent(&replay, 0, BEFORE);
	write_jit_map(&replay, do_fork(&replay, PARENT, CHILD), AFTER);
	delay_jobs(&replay, "read JIT names", 100 * NS_PER_S, 1);
	check_sample(&replay, CHILD, STACK("[anon]"));
}
