/* What a report says of generated code without names, and how long a JVM's samples wait. */
#include <string.h>

#include "base/alloc.h"
#include "lang/jit/jit.h"
#include "replay.h"

#define MAP "7f0000 100 named\n"
/* Each line covers 64 MiB of code, for which a table takes 0.4 MiB or more. */
#define WIDE_LINE "100000000 4000000 wide\n"
#define SIX_TIMES(text) text text text text text text
#define HUGE_MAP MAP SIX_TIMES(SIX_TIMES(SIX_TIMES(WIDE_LINE)))
#define MORE_THAN_CAN_WAIT 60000
#define MORE_THAN_ARE_KEPT 300

static struct fake_process *run_runtime(struct replay *replay, uint32_t pid, const char *program,
                                        const char *map)
{
	struct fake_process *process = run_in(replay, 0, pid, program);

	do_map(replay, pid, JIT_PC, "//anon");
	process->jit_map = map;
	sample_at(replay, pid, JIT_PC);
	return process;
}

static void let_attach(struct replay *replay)
{
	struct language **jit = &replay->pipeline.languages.items[0];

	(*jit)->destroy(*jit);
	*jit = jit_language_create(&replay->world.machine, &replay->pipeline.timeline.tasks,
	                           JIT_ATTACHES);
}

TEST(replay_jit_notes_are_about_the_processes_that_are_shown)
{
	auto_replay struct replay replay;
	char *comm = "node";

	replay_init(&replay);
	start(&replay);
	run_runtime(&replay, 20, "/node", NULL);
	run_runtime(&replay, 21, "/libjvm.so", NULL);
	run_in(&replay, 0, 22, "/python3");
	sample(&replay, 22, 2);
	stop(&replay);
	CHECK_TEXT(notes_of(&replay.report),
	           "JIT code has no names in 25.0% of samples: start node with --perf-basic-prof.\n"
	           "JIT code has no names in 25.0% of samples: record with --jvm-attach.\n");
	replay.report.spec.comms = (struct choices){ &comm, 1 };
	CHECK_TEXT(notes_of(&replay.report),
	           "JIT code has no names in 100.0% of samples: start node with "
	           "--perf-basic-prof.\n");
	comm = "python3";
	CHECK_TEXT(notes_of(&replay.report), "");
}

static void check_note_of(const char *program, const char *map, bool may_attach, const char *why)
{
	auto_free char *note = xasprintf("JIT code has no names in 100.0%% of samples: %s.\n", why);
	auto_replay struct replay replay;

	replay_init(&replay);
	if (may_attach)
		let_attach(&replay);
	start(&replay);
	run_runtime(&replay, 20, program, map);
	stop(&replay);
	CHECK_TEXT(notes_of(&replay.report), *why ? note : "");
}

TEST(replay_jit_notes_ask_for_no_map_that_is_there)
{
	static const char not_listed[] = "its runtime's map did not list it when it ran";

	check_note_of("/node", "900000 100 other\n", false, not_listed);
	check_note_of("/node", HUGE_MAP, false,
	              "its map is too large to be read whole, and a part could give wrong names; a "
	              "process that is started anew begins a new map");
	check_note_of("/node", MAP, false, "");
	check_note_of("/libjvm.so", "900000 100 old\n", false, "record with --jvm-attach");
	check_note_of("/libjvm.so", "900000 100 other\n", true, not_listed);
	check_note_of("/libjvm.so", NULL, true, "its JVM wrote no map; give it a writable /tmp");
	check_note_of("/libjvm.so", MAP, true, "");
}

TEST(replay_a_jit_note_tells_of_a_stall_and_of_an_early_end)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	delay_jobs(&replay, "read JIT names", 100 * NS_PER_S, 1);
	run_runtime(&replay, 20, "/node", MAP);
	pass(&replay, 2500 * MS);
	delay_jobs(&replay, "read JIT names", 200 * MS, 1);
	run_runtime(&replay, 21, "/node", MAP);
	pass(&replay, 100 * MS);
	do_exit(&replay, 21);
	stop(&replay);
	CHECK_TEXT(notes_of(&replay.report),
	           "JIT code has no names in 50.0% of samples: its map took too long "
	           "to read; check the file system that holds it.\n"
	           "JIT code has no names in 50.0% of samples: its process ended "
	           "before prof could look for a map.\n");
}

TEST(replay_a_jit_note_tells_a_slow_start_from_too_many_processes)
{
	auto_replay struct replay slow;
	auto_replay struct replay crowded;

	replay_init(&slow);
	start(&slow);
	delay_jobs(&slow, "load", NS_PER_S, FOR_EVER);
	run_runtime(&slow, 20, "/node", MAP);
	for (int i = 0; i < MORE_THAN_CAN_WAIT; i++)
		sample_at(&slow, 20, JIT_PC);
	pass(&slow, 3 * NS_PER_S);
	stop(&slow);
	CHECK(strstr(notes_of(&slow.report), "first moments"));
	CHECK(!strstr(notes_of(&slow.report), "than the recorder keeps"));

	replay_init(&crowded);
	start(&crowded);
	for (uint32_t pid = 20; pid < 20 + MORE_THAN_ARE_KEPT; pid++)
		run_runtime(&crowded, pid, "/node", MAP);
	pass(&crowded, 100 * MS);
	stop(&crowded);
	CHECK(strstr(notes_of(&crowded.report), "than the recorder keeps"));
	CHECK(!strstr(notes_of(&crowded.report), "first moments"));
}

#define TICK_NS (10 * MS)
#define RUN_SECONDS 30
#define WARM_UP_SECONDS 10

/* Both count from the end of the warm-up, in which a JVM is asked more often. */
struct attaching {
	uint64_t longest_wait_ns; /* of a sample that a flush left behind */
	size_t attaches;
};

static struct attaching sample_jvm(uint64_t attach_ns)
{
	auto_replay struct replay replay;
	struct attaching result = { 0 };
	size_t early_attaches = 0;

	replay_init(&replay);
	let_attach(&replay);
	delay_jobs(&replay, "attach", attach_ns, FOR_EVER);
	start(&replay);
	run_runtime(&replay, 20, "/libjvm.so", MAP);
	for (int second = 0; second < RUN_SECONDS; second++) {
		for (uint64_t flushed_at = replay.flushed_at; replay.flushed_at == flushed_at;) {
			sample_at(&replay, 20, JIT_PC);
			pass(&replay, TICK_NS);
		}
		if (second < WARM_UP_SECONDS)
			early_attaches = count_jobs(&replay, "attach");
		else
			result.longest_wait_ns =
				max_u64(result.longest_wait_ns,
			                replay.pipeline.samples.parked.len * TICK_NS);
	}
	result.attaches = count_jobs(&replay, "attach") - early_attaches;
	stop(&replay);
	CHECK_TEXT(notes_of(&replay.report), "");
	return result;
}

TEST(replay_a_jvms_samples_are_written_at_the_next_flush)
{
	for (uint64_t attach_ns = MS; attach_ns < 200 * MS; attach_ns *= 3) {
		struct attaching result = sample_jvm(attach_ns);

		CHECK(result.longest_wait_ns <= 300 * MS + attach_ns);
		CHECK_EQ(result.attaches, RUN_SECONDS - WARM_UP_SECONDS);
	}
}

TEST(replay_a_jvm_with_much_code_is_asked_less_often)
{
	CHECK(sample_jvm(500 * MS).attaches <= (RUN_SECONDS - WARM_UP_SECONDS) * 2 / 3);
}
