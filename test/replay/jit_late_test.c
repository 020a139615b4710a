/* Names that a runtime writes after their samples. */
#include "load/late_jit.h"
#include "replay.h"

#define LATE "7f0000 100 late\n"
#define ELSEWHERE "900000 100 elsewhere\n"
#define NAMED(count) "host;vm;vm_main;late " #count "\n"
#define UNNAMED(count) "host;vm;vm_main;[anon] " #count "\n"

/* Its first sample has been written by the time that it returns. */
static struct fake_process *run_unlisted(struct replay *replay, uint32_t pid, const char *program)
{
	struct fake_process *process = run_in(replay, 0, pid, program);

	do_map(replay, pid, JIT_PC, "//anon");
	sample_at(replay, pid, JIT_PC);
	pass(replay, 1500 * MS);
	CHECK_EQ(replay->pipeline.samples.parked.len, 0);
	return process;
}

static struct fake_process *begin(struct replay *replay)
{
	replay_init(replay);
	start(replay);
	return run_unlisted(replay, 20, "/vm");
}

static void check_end(struct replay *replay, const char *folded)
{
	stop(replay);
	late_jit_apply(&replay->report.profile);
	check_stacks(replay, folded);
}

TEST(replay_jit_names_that_come_at_exit_reach_only_that_process)
{
	auto_replay struct replay replay;
	struct fake_process *vm = begin(&replay);

	run_unlisted(&replay, 21, "/vm");
	write_jit_map(&replay, vm, LATE);
	do_exit(&replay, 20);
	pass(&replay, 100 * MS);
	((struct fake_process *)map_get(&replay.world.ended, 20))->jit_map = NULL;
	check_end(&replay, UNNAMED(1) NAMED(1));
}

TEST(replay_jit_names_are_sought_again_when_the_recording_ends)
{
	auto_replay struct replay replay;
	struct fake_process *vm = begin(&replay);

	pass(&replay, 100 * NS_PER_S);
	write_jit_map(&replay, vm, LATE);
	check_end(&replay, NAMED(1));
}

TEST(replay_two_late_jit_names_for_an_address_give_none)
{
	auto_replay struct replay replay;

	write_jit_map(&replay, begin(&replay), LATE "7f0000 100 successor\n");
	check_end(&replay, UNNAMED(1));
}

TEST(replay_a_late_jit_name_is_kept_when_its_address_is_used_again)
{
	auto_replay struct replay replay;
	struct fake_process *vm = begin(&replay);

	write_jit_map(&replay, vm, LATE);
	sample_at(&replay, 20, JIT_PC);
	pass(&replay, 1500 * MS);
	write_jit_map(&replay, vm, LATE "7f0000 100 successor\n");
	pass(&replay, 50 * MS);
	sample_at(&replay, 20, JIT_PC);
	check_end(&replay, NAMED(2) "host;vm;vm_main;successor 1\n");
}

TEST(replay_a_late_jit_name_does_not_reach_memory_that_was_replaced)
{
	auto_replay struct replay replay;
	struct fake_process *vm = begin(&replay);

	do_map(&replay, 20, JIT_PC, "//anon");
	write_jit_map(&replay, vm, LATE);
	check_end(&replay, UNNAMED(1));
}

TEST(replay_a_late_jit_name_reaches_memory_that_has_grown)
{
	auto_replay struct replay replay;
	struct fake_process *vm = begin(&replay);

	tell(&replay, (struct event){ EVENT_MMAP, 20, 20,
	                              .mmap = { JIT_PC, 2ULL * PROGRAM_BYTES, .path = "//anon" } });
	write_jit_map(&replay, vm, LATE);
	check_end(&replay, NAMED(1));
}

TEST(replay_code_that_a_flush_passed_over_gets_no_later_jit_name)
{
	auto_replay struct replay replay;
	struct fake_process *vm = begin(&replay);

	write_jit_map(&replay, vm, ELSEWHERE);
	sample_at(&replay, 20, JIT_PC);
	pass(&replay, 5 * NS_PER_S);
	write_jit_map(&replay, vm, ELSEWHERE LATE);
	check_end(&replay, UNNAMED(2));
}

TEST(replay_the_map_of_the_next_program_with_a_pid_gives_no_late_name)
{
	for (int has_exited = 0; has_exited < 2; has_exited++) {
		auto_replay struct replay replay;
		struct fake_process *vm = begin(&replay);

		if (has_exited)
			do_exit(&replay, 20);
		else
			do_exec(&replay, 20, "/vm");
		replay.world.now += MS;
		write_jit_map(&replay, vm, LATE);
		check_end(&replay, UNNAMED(1));
	}
}

TEST(replay_a_jvms_last_map_names_only_what_ran_up_to_it)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);

	struct fake_process *vm = run_unlisted(&replay, 20, "/vm");

	do_map(&replay, 20, PLUGIN_PC, "/libjvm.so");
	sample_at(&replay, 20, JIT_PC + 1);
	pass(&replay, 3 * NS_PER_S);
	for (int i = 0; i < 4; i++) {
		sample_at(&replay, 20, JIT_PC);
		pass(&replay, NS_PER_S);
	}
	write_jit_map(&replay, vm, LATE);
	check_end(&replay, UNNAMED(2) NAMED(4));
}
