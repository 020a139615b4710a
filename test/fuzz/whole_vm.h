/* Puts all of a VM's readers to work on one stack. The fuzzer and the tool that makes its seeds
 * share this, so that a seed's answers come in the order in which they are asked for.
 *
 * An input is a vm_header, the stack, and the answers as in interpreters.c. */
#pragma once

#include "lang/vm/vm.h"

#define VM_STACK_WORDS 512
#define VM_ROUNDS 5

struct vm_header {
	uint64_t values[MAX_VM_VALUES];
	uint64_t stack_start;
	struct vaddr_range generated;
	uint64_t registers[REGISTER_COUNT];
	uint16_t layout[MAX_LAYOUT_ROWS];
	uint8_t is_v8;
	uint8_t is_arm64;
	uint8_t only_opens; /* the answers are to `open` */
};

static inline bool is_any_code(void *context, uint64_t address)
{
	(void)context;
	return address >> 16;
}

/* Takes each pair of words for a frame record. Every eighth is taken as sampled, too. */
static inline void look_at_stack(struct vm *vm, const struct vm_header *header,
                                 const struct walk_input *input, struct buffer *out)
{
	const struct vm_kind *kind = vm->build.interpreter.kind->vm;
	auto_vec vm_calls calls = { 0 };

	for (struct cursor words = input->stack.bytes; words.left > sizeof(uint64_t);) {
		uint64_t sp = input->stack.start + (input->stack.bytes.left - words.left) + 16;
		struct walk_frame frame = { .sp = sp, .fp = cur_u64(&words), .is_return = sp % 64 };
		struct cursor next = words;
		struct code_info code = { .kind = CODE_NO_RULE };

		frame.pc = cur_u64(&next) - 1;

		bool is_generated = frame.pc - header->generated.start <
		                    header->generated.end - header->generated.start;

		if (frame.fp - sp >= 4096 && !is_generated)
			continue;
		kind->step(vm, &(struct vm_walk){ input, 1, !frame.is_return, is_generated },
		           &frame, &code);
		kind->expand(vm, &(struct vm_frame){ &frame, NULL, 1, is_generated, false },
		             &calls);
	}
	out->len = 0;
	vec_each(call, &calls) {
		if (call->key)
			buffer_printf(out, "%s %s:%u\n", call->name, call->file, call->line);
	}
}

static inline void read_whole_vm(struct vm *vm, const struct memory *memory,
                                 const struct vm_header *header, struct cursor stack,
                                 struct buffer *out)
{
	const struct vm_kind *kind = vm->build.interpreter.kind->vm;
	struct walk_input input = { .registers.known = UINT64_MAX,
		                    .stack = { header->stack_start, stack },
		                    .is_code = is_any_code };

	memcpy(input.registers.values, header->registers, sizeof(header->registers));
	vm->facts.may_guess = true;
	for (uint64_t round = 1; round <= VM_ROUNDS; round++) {
		struct reading reading = { { round, round }, .has_never_freed = true };
		auto_vec question_list questions = { 0 };

		look_at_stack(vm, header, &input, out);
		facts_take_questions(&vm->facts, &questions);
		vec_each(question, &questions) {
			question->answer = kind->read(&vm->build, memory, question);
			if (question->answer)
				kind->identify(&vm->build, memory, question);
		}
		facts_learn(&vm->facts, &questions, &reading, true);
		vec_each(question, &questions)
			fact_destroy(question->answer);
	}
	facts_deinit(&vm->facts);
}
