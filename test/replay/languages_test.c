/* JIT maps. */
#include "base/alloc.h"
#include "base/number.h"
#include "replay.h"
#include "unwind/arch.h"

#define FIRST_MAP "7f0000 100 first\n"

static struct fake_process *run_jit(struct replay *replay, uint32_t box, uint32_t pid,
                                    const char *map)
{
	struct fake_process *process = run_in(replay, box, pid, "/vm");

	do_map(replay, pid, JIT_PC, "//anon");
	process->jit_map = map;
	sample_at(replay, pid, JIT_PC);
	return process;
}

TEST(replay_jit_code_that_is_replaced_gets_the_name_of_its_time)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);

	struct fake_process *vm = run_jit(&replay, 0, 20, FIRST_MAP);

	pass(&replay, 50 * MS);
	vm->jit_map = FIRST_MAP "7f0000 100 second\n";
	sample_at(&replay, 20, JIT_PC);
	pass(&replay, 200 * MS);
	stop(&replay);
	check_stacks(&replay, "host;vm;vm_main;first 1\n"
	                      "host;vm;vm_main;second 1\n");
}

TEST(replay_a_jit_map_is_read_again_after_a_stall)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	delay_jobs(&replay, "read JIT names", 100 * NS_PER_S, 1);
	run_jit(&replay, 0, 20, FIRST_MAP);
	pass(&replay, 4 * NS_PER_S);
	sample_at(&replay, 20, JIT_PC);
	stop(&replay);
	check_stacks(&replay, "host;vm;vm_main;[anon] 1\n"
	                      "host;vm;vm_main;first 1\n");
}

/* They overflow the languages' part of the room for waiting samples. */
TEST(replay_a_burst_keeps_its_jit_names_while_the_map_is_read_again)
{
	size_t count = 14 * MIB / (sizeof(struct bound_sample) + 2 * sizeof(struct walk_frame));
	auto_free char *expected = xasprintf("host;vm;vm_main;first %zu\n", 1 + count);
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_jit(&replay, 0, 20, FIRST_MAP);
	pass(&replay, 500 * MS);
	delay_jobs(&replay, "read JIT names", 10 * MS, 1);
	for (size_t i = 0; i < count; i++)
		sample_at(&replay, 20, JIT_PC);
	pass(&replay, 500 * MS);
	stop(&replay);
	check_stacks(&replay, expected);
}

/* Each runs until prof has stopped looking for its map, and then ends. */
TEST(replay_jit_processes_without_a_map_give_their_slots_back)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	for (uint32_t pid = 100; pid < 400; pid++) {
		run_jit(&replay, 0, pid, NULL);
		for (int tick = 0; tick < 7; tick++) {
			pass(&replay, 110 * MS);
			sample_at(&replay, pid, JIT_PC);
		}
		do_exit(&replay, pid);
	}
	run_jit(&replay, 0, 20, FIRST_MAP);
	stop(&replay);
	check_stacks(&replay, "host;vm;vm_main;[anon] 2400\n"
	                      "host;vm;vm_main;first 1\n");
}

TEST(replay_containers_share_the_jit_processes)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	for (uint32_t box = 1; box <= 2; box++) {
		make_container(&replay, box == 1 ? "greedy" : "modest");
		for (uint32_t i = 0; i < 300; i++)
			run_jit(&replay, box, 1000 * box + i, FIRST_MAP);
		pass(&replay, 100 * MS);
	}
	stop(&replay);
	check_stacks(&replay, "greedy;vm;vm_main;[anon] 44\n"
	                      "greedy;vm;vm_main;first 256\n"
	                      "modest;vm;vm_main;[anon] 172\n"
	                      "modest;vm;vm_main;first 128\n");
}

/* Each line covers 64 MiB of code, for which a table takes 4.4 MiB. */
#define WIDE_LINES(digit) digit "10000000 4000000 a\n" digit "20000000 4000000 b\n"
#define WIDE_MAP FIRST_MAP WIDE_LINES("1") WIDE_LINES("2") WIDE_LINES("3") WIDE_LINES("4")

TEST(replay_a_hog_of_jit_tables_loses_its_own)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	make_container(&replay, "greedy");
	make_container(&replay, "modest");
	for (uint32_t pid = 20; pid < 29; pid++)
		run_jit(&replay, pid < 28 ? 1 : 2, pid, WIDE_MAP);
	pass(&replay, 1500 * MS);
	for (uint32_t pid = 20; pid < 29; pid++)
		sample_at(&replay, pid, JIT_PC);
	stop(&replay);
	check_stacks(&replay, "greedy;vm;vm_main;[anon] 2\n"
	                      "greedy;vm;vm_main;first 14\n"
	                      "modest;vm;vm_main;first 2\n");
}

/* The words of a jitdump's header, and of a record that loads one byte of code at JIT_PC. */
#define DUMP_HEADER(time) 0x14A695444, 40, 0, time, 0
#define CODE_LOAD(bytes, time, letter)                                                             \
	(uint64_t)(bytes) << 32, time, 0, JIT_PC, JIT_PC, 1, 0, letter

static void run_with_dump(struct replay *replay, const uint64_t *words, size_t bytes)
{
	struct fake_process *vm = run_in(replay, 0, 20, "/vm");

	vm->jit_dump = (const char *)words;
	vm->jit_dump_len = bytes;
	do_map(replay, 20, 0x900000, "/tmp/jit-20.dump");
	do_map(replay, 20, JIT_PC, "//anon");
	sample_at(replay, 20, JIT_PC);
}

TEST(replay_a_dump_that_is_read_late_names_a_sample_as_of_its_time)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);

	uint64_t now = replay.world.now;
	const uint64_t words[] = { DUMP_HEADER(now), CODE_LOAD(64, now, 'f'),
		                   CODE_LOAD(64, now + 100 * MS, 'g') };

	delay_jobs(&replay, "read JIT names", 500 * MS, 1);
	run_with_dump(&replay, words, sizeof(words));
	pass(&replay, 200 * MS);
	sample_at(&replay, 20, JIT_PC);
	stop(&replay);
	check_stacks(&replay, "host;vm;vm_main;f 1\n"
	                      "host;vm;vm_main;g 1\n");
}

/* A dump whose one record claims to be that long. */
static void check_dump(uint32_t record_bytes, const char *folded)
{
	const uint64_t words[512] = { DUMP_HEADER(0), CODE_LOAD(record_bytes, 0, 'f') };
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_with_dump(&replay, words, sizeof(words));
	stop(&replay);
	check_stacks(&replay, folded);
}

TEST(replay_jit_files_past_4_gib_give_no_names)
{
	check_dump(UINT32_MAX - 39, "host;vm;vm_main;f 1\n");
	check_dump(UINT32_MAX - 38, "host;vm;vm_main;[anon] 1\n");
}
