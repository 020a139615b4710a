#include "lang/chain/chain_reader.h"

#include "lang/chain/plan.h"
#include "unwind/arch.h"

/* By their DWARF numbers. */
#ifdef __x86_64__
#define FRAME_REGISTER 14
#else
#define FRAME_REGISTER 27
#endif
#define POSITION_REGISTER (FRAME_REGISTER + 1)

enum outcome {
	DONE,
	FAULTED,
	REFUTED, /* a requirement did not hold */
};

struct reader {
	const struct chain_plan *plan;
	const struct memory *memory;
	struct buffer *out;
	uint64_t variables[VARIABLE_COUNT];
	uint64_t last_address;
	struct cursor block;
	struct buffer storage;
};

static uint64_t operand_value(const struct reader *reader, struct operand operand)
{
	return operand.is_variable ? reader->variables[operand.value]
	                           : (uint64_t)(int64_t)operand.value;
}

static uint64_t compute(uint64_t left, enum operation how, uint64_t right)
{
	switch (how) {
	case SET:
		return right;
	case ADD:
		return left + right;
	case SUBTRACT:
		return left - right;
	case MULTIPLY:
		return left * right;
	case AND:
		return left & right;
	case OR:
		return left | right;
	case XOR:
		return left ^ right;
	default:
		return left >> (right % 64);
	}
}

static bool holds(uint64_t left, enum comparison how, uint64_t right)
{
	if (how == IS || how == IS_NOT)
		return (left == right) == (how == IS);
	return (left < right) == (how == IS_BELOW);
}

static enum outcome read_block(struct reader *reader, uint64_t address, size_t len)
{
	reader->last_address = address;
	reader->block = memory_read(reader->memory, address, len, &reader->storage);
	return reader->block.failed ? FAULTED : DONE;
}

static enum outcome keep_text(struct reader *reader, const struct step *step, uint64_t width)
{
	uint64_t len = reader->variables[step->size];

	if (len > MAX_TEXT_BYTES)
		return REFUTED;
	if (read_block(reader, reader->variables[step->variable], len) != DONE)
		return FAULTED;
	chain_put_item(reader->out,
	               (struct chain_item){ ITEM_TEXT, (uint8_t)step->how, (uint16_t)width,
	                                    (uint32_t)len },
	               reader->block.at);
	return DONE;
}

static enum outcome follow(struct reader *reader, const step_list *steps)
{
	enum outcome outcome = DONE;

	for (size_t i = 0; i < steps->len && outcome == DONE; i++) {
		const struct step *step = &steps->items[i];
		uint64_t *variable = &reader->variables[step->variable];
		uint64_t operand = operand_value(reader, step->operand);
		struct cursor field;

		switch (step->kind) {
		case STEP_READ:
			outcome = read_block(reader, *variable + operand, step->size);
			break;
		case STEP_FIELD:
			field = cur_from(reader->block, operand);
			*variable = cur_uint(&field, step->size);
			break;
		case STEP_COMPUTE:
			*variable = compute(*variable, step->how, operand);
			break;
		case STEP_IF:
			i += holds(*variable, step->how, operand) ? 0 : step->size;
			break;
		case STEP_REQUIRE:
			outcome = holds(*variable, step->how, operand) ? DONE : REFUTED;
			break;
		default:
			outcome = keep_text(reader, step, operand);
		}
	}
	return outcome;
}

static void find_thread(struct reader *reader)
{
	uint64_t *variables = reader->variables;

	variables[VAR_HAS_MORE] = 1;
	if (follow(reader, &reader->plan->first_thread) != DONE)
		return;
	for (size_t i = 0; i < MAX_SEARCHED_THREADS; i++) {
		if (!variables[VAR_HAS_MORE] || variables[VAR_FRAME])
			return;
		variables[VAR_THREAD] = 0;
		if (follow(reader, &reader->plan->next_thread) != DONE)
			return;
		if (variables[VAR_THREAD] && follow(reader, &reader->plan->enter_thread) != DONE)
			variables[VAR_FRAME] = 0;
	}
}

/* Returns false if it breaks the chain. */
static bool name_and_keep(struct reader *reader)
{
	uint64_t *variables = reader->variables;
	enum outcome outcome = variables[VAR_CODE] ? follow(reader, &reader->plan->code) : DONE;

	if (outcome == REFUTED)
		return false;
	if (outcome == FAULTED) {
		variables[VAR_MARKS] |= MARK_UNNAMED;
		variables[VAR_TAG] = reader->last_address;
	}
	if (variables[VAR_CODE] || variables[VAR_MARKS])
		chain_put_item(reader->out,
		               (struct chain_item){ ITEM_FRAME,
		                                    .len = KEPT_VARIABLES * sizeof(*variables) },
		               variables);
	return true;
}

static enum chain_end walk_frames(struct reader *reader, size_t begin_len)
{
	uint64_t *variables = reader->variables;

	for (size_t count = 0; variables[VAR_FRAME]; count++) {
		if (count >= MAX_CHAIN_FRAMES || reader->out->len - begin_len >= MAX_CHAIN_BYTES)
			return CHAIN_TOO_DEEP;
		memset(variables, 0, KEPT_VARIABLES * sizeof(*variables));
		variables[VAR_ADDRESS] = variables[VAR_FRAME];
		if (follow(reader, &reader->plan->frame) != DONE || !name_and_keep(reader))
			return CHAIN_BROKEN;
	}
	return CHAIN_WHOLE;
}

static struct reader begin(const struct chain_plan *plan, const struct memory *memory,
                           const struct chain_start *start, struct buffer *out)
{
	uint64_t words[] = { 0, start->instance };

	chain_put_item(out, (struct chain_item){ ITEM_BEGIN, .len = sizeof(words) }, words);
	return (struct reader){ plan, memory, out,
		                .variables = { [VAR_ROOT] = start->root,
		                               [VAR_KNOWN_OBJECT] = start->known_object,
		                               [VAR_PID] = start->pid,
		                               [VAR_TID] = start->tid } };
}

static void finish(struct reader *reader, enum chain_end end)
{
	chain_put_item(reader->out, (struct chain_item){ ITEM_END, .detail = (uint8_t)end }, "");
	buffer_deinit(&reader->storage);
}

static void give_registers(const uint64_t *registers, uint64_t *variables)
{
	variables[VAR_FRAME_REGISTER] = registers[FRAME_REGISTER];
	variables[VAR_POSITION_REGISTER] = registers[POSITION_REGISTER];
	variables[VAR_USER_PC] = registers[UNWIND_NATIVE->pc];
	variables[VAR_USER_SP] = registers[UNWIND_NATIVE->sp];
	variables[VAR_USER_FP] = registers[UNWIND_NATIVE->saved[SLOT_FRAME_POINTER]];
}

void chain_read(const struct chain_plan *plan, const struct memory *memory,
                const struct chain_start *start, struct buffer *out)
{
	size_t begin_len = out->len;
	struct reader reader = begin(plan, memory, start, out);

	if (start->registers)
		give_registers(start->registers->values, reader.variables);
	find_thread(&reader);
	finish(&reader, walk_frames(&reader, begin_len));
}

bool chain_frame_is_unchanged(const struct chain_plan *plan, const struct memory *memory,
                              const struct chain_start *start, const struct chain_frame *frame)
{
	auto_buffer struct buffer bytes = { 0 };
	struct reader reader = begin(plan, memory, start, &bytes);
	struct frame_chain now = { 0 };

	memcpy(reader.variables, frame->kept, sizeof(frame->kept));
	reader.variables[VAR_TAG] = 0;
	finish(&reader, name_and_keep(&reader) ? CHAIN_WHOLE : CHAIN_BROKEN);
	chain_decode(buffer_cursor(&bytes), &now);

	bool is_same = now.frames.len && now.frames.items->digest == frame->digest;

	vec_free(&now.frames);
	return is_same;
}
