/* JIT maps, and a made-up language that uses the rest of the interface. */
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

/* Its frames keep no frame pointer, its rules come from a job, and each frame is an inlined call.
 */
struct toy {
	struct language language;
	struct machine *machine;
	struct pending rules;
	uint16_t steps; /* what each rule costs */
};

struct toy_job {
	struct job job;
	struct toy *toy;
};

static bool toy_owns(struct language *language, const struct address_space *space,
                     const struct mapping *mapping)
{
	(void)language;
	(void)space;
	return mapping->start_pc == JIT_PC;
}

static void toy_run(struct job *job)
{
	(void)job;
}

static void toy_finish(struct job *job, bool stalled)
{
	CHECK(!stalled);
	pending_answer(&((struct toy_job *)job)->toy->rules);
}

static struct pending *toy_fetch(struct language *language, const struct address_space *space,
                                 bool is_ending)
{
	static const struct job_class class = { "toy", QUICK_JOB_NS, .run = toy_run,
		                                .finish = toy_finish };
	struct toy *toy = (struct toy *)language;
	struct toy_job job = { { .class = &class }, toy };

	(void)space;
	(void)is_ending;
	if (toy->rules.state == PENDING_UNASKED) {
		pending_ask(&toy->rules);
		machine_submit(toy->machine, xmemdup(&job, sizeof(job)));
	}
	return pending_is_asked(&toy->rules) ? &toy->rules : NULL;
}

/* A frame is two words, of which the second is the return address. */
static struct pending *toy_step(struct language *language, const struct address_space *space,
                                struct walk_frame frame, struct code_info *ret)
{
	struct pending *awaited = toy_fetch(language, space, false);

	CHECK(frame.sp);
	if (!awaited)
		*ret = (struct code_info){ .kind = CODE_RULE,
			                   .steps = ((struct toy *)language)->steps,
			                   .rule = { .cfa_register = UNWIND_NATIVE->sp,
			                             .cfa_offset = 16,
			                             .how = { SAVED_AT_CFA, SAVED_UNDEFINED },
			                             .value = { -8 } } };
	return awaited;
}

static row_id toy_name(struct language *language, const struct address_space *space,
                       struct walk_frame frame, struct profile *profile, row_id caller)
{
	(void)language;
	(void)space;
	for (int inlined = 0; inlined < 2; inlined++) {
		struct function_row function = { .name = profile_add_string(
							 profile, inlined ? "inner" : "outer") };
		struct frame_row row = { .off = frame.pc,
			                 .function = profile_add_function(profile, function) };

		caller = profile_add_stack(
			profile, (struct stack_row){ caller, profile_add_frame(profile, row) });
	}
	return caller;
}

static void toy_tidy(struct language *language, const struct tasks *tasks)
{
	(void)language;
	(void)tasks;
}

static void toy_destroy(struct language *language)
{
	free(language);
}

/* Samples the toy's code in a container, with a register that is no frame pointer. */
static void run_toy(struct replay *replay, uint16_t steps, unsigned samples, uint64_t between_ns)
{
	struct toy toy = { { toy_owns, toy_step, toy_fetch, toy_name, NULL, toy_tidy, toy_destroy },
		           &replay->world.machine,
		           .steps = steps };
	language_list *languages = &replay->pipeline.languages;

	vec_splice(languages, 0, 0, 1);
	languages->items[0] = xmemdup(&toy, sizeof(toy));
	delay_jobs(replay, "toy", 100 * MS, 1);
	start(replay);
	run_in(replay, make_container(replay, "box"), 20, "/vm");
	do_map(replay, 20, JIT_PC, "//anon");
	while (samples--) {
		struct registers *registers =
			(struct registers *)sample_at(replay, 20, JIT_PC)->sample.registers;

		registers->values[UNWIND_NATIVE->saved[SLOT_FRAME_POINTER]] = 1;
		pass(replay, between_ns);
	}
	stop(replay);
}

TEST(replay_a_language_steps_and_names_its_frames)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	run_toy(&replay, 0, 1, 0);
	check_stacks(&replay, "box;vm;vm_main;outer;inner 1\n");
}

/* A burst is how the samples of a perf.data file come. */
TEST(replay_costly_walks_end_alike_in_a_burst_and_spread_out)
{
	for (uint64_t between_ns = 0; between_ns <= 10 * MS; between_ns += 10 * MS) {
		auto_replay struct replay costly;
		auto_replay struct replay too_costly;

		replay_init(&costly);
		run_toy(&costly, MAX_WALK_STEPS - 10, 1000, between_ns);
		check_stacks(&costly, "box;vm;vm_main;outer;inner 1000\n");
		replay_init(&too_costly);
		run_toy(&too_costly, MAX_WALK_STEPS + 1, 1000, between_ns);
		check_stacks(&too_costly, "box;vm;[cut];outer;inner 1000\n");
	}
}
