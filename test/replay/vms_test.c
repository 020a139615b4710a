/* When a VM's memory is read, and what becomes of samples whose code or process has changed. */
#include <errno.h>
#include <stdio.h>

#include "lang/vm/vm.h"
#include "replay.h"

#define JVM 20
#define CODE_BYTES 0x100
#define SECOND_PC (JIT_PC + CODE_BYTES)
#define FREES_AT 8
#define BOX "box;vm;vm_main;"
#define UNNAMED "box;vm;[cut];[anon] "

/* Each piece of its code is a number, and is of the function "f" with that number. */
struct toy_memory {
	struct memory memory;
	uint64_t code[2];
	uint64_t frees;
	bool is_denied;
};

struct toy_code {
	struct fact fact;
	char name[24];
};

struct scene_of_vm {
	struct replay replay;
	struct chain_taker taker;
	struct toy_memory memory;
	struct fake_process *process;
};

static size_t bytes_of_code;

static bool read_toy(const struct memory *memory, uint64_t address, void *ret, size_t len)
{
	const struct toy_memory *toy = (const struct toy_memory *)memory;
	uint64_t index = (address - JIT_PC) / CODE_BYTES;

	memcpy(ret, index < COUNT_OF(toy->code) ? &toy->code[index] : &toy->frees, len);
	errno = EPERM;
	return !toy->is_denied;
}

static void count_frees(const struct vm_build *build, const struct memory *memory,
                        struct reading *ret)
{
	(void)build;
	ret->frees = memory_word(memory, FREES_AT);
	ret->has_never_freed = !ret->frees;
}

static uint64_t read_stamp(const struct vm_build *build, const struct memory *memory)
{
	(void)build;
	return memory_word(memory, JIT_PC) << 8 | memory_word(memory, SECOND_PC);
}

static uint64_t identify(const struct vm_build *build, const struct memory *memory,
                         const struct question *question)
{
	(void)build;
	return memory_word(memory, question->key);
}

static struct fact *read_code(const struct vm_build *build, const struct memory *memory,
                              const struct question *question)
{
	uint64_t start = question->address - question->address % CODE_BYTES;
	struct toy_code code = { .fact = { start, start + CODE_BYTES, memory_word(memory, start),
		                           FACT_CODE, LIFE_WHILE_STAMPED,
		                           .bytes = bytes_of_code } };

	(void)build;
	snprintf(code.name, sizeof(code.name), "f%u", (unsigned)code.fact.identity);
	return code.fact.identity ? xmemdup(&code, sizeof(code)) : NULL;
}

static bool step(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                 struct code_info *code)
{
	if (facts_guess_code(&vm->facts, frame->pc, walk->time))
		vm_use_state(vm, (struct frame_state){ 2, true, false }, code);
	return true;
}

static enum expansion expand(struct vm *vm, const struct vm_frame *frame, vm_calls *ret)
{
	uint64_t pc = frame->walked->pc;
	const struct toy_code *code = (const struct toy_code *)facts_find(&vm->facts, FACT_CODE, pc,
	                                                                  pc, moment(frame->time));

	if (code)
		vec_push(ret, (struct vm_call){ code->fact.identity << 8, code->name, "Toy.java",
		                                .line = 1 });
	return code ? EXPANDED : EXPANSION_UNPROVEN;
}

static struct fake_process *run_vm(struct replay *replay, const char *box, uint32_t pid,
                                   const struct memory *memory)
{
	struct fake_process *process = run_in(replay, make_container(replay, box), pid, "/vm");

	process->memory = memory;
	process->has_jit_code = true;
	process->at_plugin_pc = JVM_PATH;
	do_map(replay, pid, PLUGIN_PC, JVM_PATH);
	do_map(replay, pid, JIT_PC, "//anon");
	return process;
}

static struct scene_of_vm *begin(bool is_known)
{
	static const struct vm_kind vm = { NULL,      read_stamp, count_frees, identify,
		                           read_code, step,       expand };
	static const struct interpreter_kind kind = { LANGUAGE_JAVA, .vm = &vm };
	struct scene_of_vm *scene = xcalloc(1, sizeof(*scene));

	replay_init(&scene->replay);
	scene->replay.world.jvm = (struct interpreter){ &kind, "Java 99", .is_known = is_known };
	scene->replay.info.chain_taker = &scene->taker;
	scene->memory = (struct toy_memory){ { read_toy }, .code = { 1, 2 } };
	start(&scene->replay);
	scene->process = run_vm(&scene->replay, "box", JVM, &scene->memory.memory);
	return scene;
}

static void end(struct scene_of_vm **scene)
{
	replay_deinit(&(*scene)->replay);
	free(*scene);
}

#define auto_vm __attribute__((cleanup(end)))

/* Its frame pointer's register holds none. */
static struct event *take_in(struct replay *replay, uint32_t pid, uint64_t pc)
{
	struct event *event = sample_at(replay, pid, pc);

	((struct registers *)event->sample.registers)
		->values[UNWIND_NATIVE->saved[SLOT_FRAME_POINTER]] = 1;
	return event;
}

static void take_and_pass(struct scene_of_vm *scene, uint64_t pc)
{
	take_in(&scene->replay, JVM, pc);
	pass(&scene->replay, 200 * MS);
}

TEST(replay_a_vms_first_sample_waits_for_its_file_and_its_code)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	delay_jobs(&scene->replay, "read VM", 100 * MS, FOR_EVER);
	take_in(&scene->replay, JVM, JIT_PC);
	stop(&scene->replay);
	check_stacks(&scene->replay, BOX "f1;[anon] 1\n");
}

TEST(replay_a_busy_vm_is_read_before_each_round_and_its_samples_do_not_wait)
{
	auto_vm struct scene_of_vm *scene = begin(true);
	struct pipeline *pipeline = &scene->replay.pipeline;
	size_t jobs = 0;

	for (int round = 0; round < 100; round++) {
		jobs = round == 50 ? count_jobs(&scene->replay, "read VM") : jobs;
		for (int i = 0; i < 20; i++)
			take_in(&scene->replay, JVM, i % 2 ? JIT_PC : SECOND_PC);
		pass(&scene->replay, scene->replay.info.busy_round_ns);
	}

	const struct vm_process *process = map_next(&pipeline->samples.vms.processes, NULL)->value;

	CHECK(process->lacked_at < scene->replay.world.now - 50 * scene->replay.info.busy_round_ns);
	CHECK(count_jobs(&scene->replay, "read VM") <= jobs + 110);
	stop(&scene->replay);
	check_stacks(&scene->replay, BOX "f1;[anon] 1000\n" BOX "f2;[anon] 1000\n");
}

TEST(replay_a_caller_whose_code_is_replaced_does_not_keep_its_name)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	for (uint64_t caller = 2; caller <= 3; caller++) {
		scene->memory.code[1] = caller;
		for (int i = 0; i < 2; i++) {
			uint64_t *stack = (uint64_t *)take_in(&scene->replay, JVM, JIT_PC)
			                          ->sample.user_stack.at;

			stack[1] = SECOND_PC + 1;
			stack[3] = MAIN_PC;
			pass(&scene->replay, 100 * MS);
		}
	}
	stop(&scene->replay);
	check_stacks(&scene->replay, BOX "f2;f1;[anon] 2\n" BOX "f3;f1;[anon] 2\n");
}

TEST(replay_code_that_is_replaced_between_a_sample_and_its_read_has_no_name)
{
	for (int was_known = 0; was_known <= 1; was_known++) {
		auto_vm struct scene_of_vm *scene = begin(true);

		take_and_pass(scene, was_known ? JIT_PC : SECOND_PC);
		take_in(&scene->replay, JVM, JIT_PC);
		scene->memory.frees++;
		scene->memory.code[0] = 3;
		pass(&scene->replay, 200 * MS);
		take_and_pass(scene, JIT_PC);
		stop(&scene->replay);
		check_stacks(&scene->replay,
		             was_known ? BOX "f1;[anon] 1\n" UNNAMED "1\n" BOX "f3;[anon] 1\n"
		                       : BOX "f2;[anon] 1\n" UNNAMED "1\n" BOX "f3;[anon] 1\n");
		check_report(&scene->replay,
		             "Java 99 has frames without names in 33.3% of samples");
	}
}

TEST(replay_code_that_outlasts_a_free_keeps_its_name)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	take_and_pass(scene, JIT_PC);
	scene->memory.frees++;
	take_and_pass(scene, JIT_PC);
	stop(&scene->replay);
	check_stacks(&scene->replay, BOX "f1;[anon] 2\n");
}

TEST(replay_a_vm_that_has_freed_code_before_is_named_from_its_first_read_on)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	scene->memory.frees++;
	take_and_pass(scene, JIT_PC);
	take_and_pass(scene, JIT_PC);
	stop(&scene->replay);
	check_stacks(&scene->replay, UNNAMED "1\n" BOX "f1;[anon] 1\n");
}

TEST(replay_a_vm_that_has_ended_gives_its_last_samples_no_name)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	take_and_pass(scene, JIT_PC);
	take_in(&scene->replay, JVM, JIT_PC);
	do_exit(&scene->replay, JVM);
	pass(&scene->replay, 5000 * MS);
	CHECK_EQ(scene->replay.pipeline.samples.vms.processes.len, 0);
	stop(&scene->replay);
	check_stacks(&scene->replay, BOX "f1;[anon] 1\n" UNNAMED "1\n");
}

TEST(replay_a_vm_that_may_not_be_read_is_tried_once)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	scene->memory.is_denied = true;
	take_and_pass(scene, JIT_PC);
	pass(&scene->replay, 5000 * MS);
	take_and_pass(scene, JIT_PC);
	CHECK_EQ(count_jobs(&scene->replay, "read VM"), 1);
	stop(&scene->replay);
	check_report(&scene->replay,
	             "Java 99 has only native frames in 100.0% of samples: its functions");
}

TEST(replay_an_unknown_vm_is_not_read)
{
	auto_vm struct scene_of_vm *scene = begin(false);

	take_and_pass(scene, JIT_PC);
	CHECK_EQ(count_jobs(&scene->replay, "read VM"), 0);
	stop(&scene->replay);
	check_stacks(&scene->replay, UNNAMED "1\n");
	check_report(&scene->replay, "prof reads HotSpot 8 to 25");
}

TEST(replay_a_read_that_hangs_holds_up_no_sample_for_good)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	take_and_pass(scene, JIT_PC);
	delay_jobs(&scene->replay, "read VM", 3600000 * MS, 1);
	take_and_pass(scene, JIT_PC);
	pass(&scene->replay, 5000 * MS);
	CHECK_EQ(scene->replay.pipeline.samples.parked.len, 0);
	take_and_pass(scene, JIT_PC);
	stop(&scene->replay);
	check_stacks(&scene->replay, BOX "f1;[anon] 2\n" UNNAMED "1\n");
}

TEST(replay_a_jit_maps_name_comes_before_the_vms_own)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	scene->process->jit_map = "7f0000 100 mapped\n";
	take_and_pass(scene, JIT_PC);
	take_and_pass(scene, SECOND_PC);
	stop(&scene->replay);
	check_stacks(&scene->replay, BOX "mapped 1\n" BOX "f2;[anon] 1\n");
}

TEST(replay_a_vm_that_fills_its_budget_leaves_room_for_another_containers)
{
	auto_vm struct scene_of_vm *scene = begin(true);

	bytes_of_code = 40 * MIB;
	run_vm(&scene->replay, "other", JVM + 1, &scene->memory.memory);
	take_and_pass(scene, JIT_PC);
	take_and_pass(scene, SECOND_PC);
	take_in(&scene->replay, JVM + 1, SECOND_PC);
	stop(&scene->replay);
	check_stacks(&scene->replay,
	             BOX "f1;[anon] 1\n" UNNAMED "1\nother;vm;vm_main;f2;[anon] 1\n");
}
