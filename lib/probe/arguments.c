/* A marker's note lists its arguments as SIZE@OPERAND, in the assembler's syntax. An operand is a
 * constant, a register or a place in memory, and of memory a hit holds only the top of the stack.
 * Each reader below fails its cursor on whatever it does not know, and the value is then "?". */
#include "probe/arguments.h"

#include <inttypes.h>

#include "base/number.h"

#define FUNCTION_ARGUMENTS 6
#define X86_64_NUMBERED_FROM 8
#define X86_64_LAST_NUMBERED 15

struct hit_state {
	bool is_arm64;
	struct registers registers;
	struct stack_copy stack;
};

struct value_type {
	uint64_t size;
	bool is_signed;
	bool is_float;
};

static struct hit_state state_of(const struct unwind_arch *arch, const struct sample_event *hit)
{
	struct hit_state state = { .is_arm64 = arch->pc == ARM64_PC };

	if (hit->registers)
		state.registers = *hit->registers;
	if (register_get(&state.registers, arch->sp, &state.stack.start))
		state.stack.bytes = hit->user_stack;
	return state;
}

static uint64_t low_bytes(uint64_t value, uint64_t size)
{
	return size < sizeof(value) ? value & ((1ULL << 8 * size) - 1) : value;
}

static void expect(struct cursor *text, const char *word)
{
	if (!cur_accept(text, word))
		cur_fail(text);
}

static bool accept_comma(struct cursor *text)
{
	bool found = cur_accept(text, ",");

	cur_skip_blanks(text);
	return found;
}

static uint64_t read_constant(struct cursor *text)
{
	bool is_negative = cur_accept(text, "-");
	uint64_t magnitude = cur_number(text, cur_accept(text, "0x") ? 16 : 10);

	return is_negative ? 0 - magnitude : magnitude;
}

static uint64_t fetch_register(const struct hit_state *state, uint64_t number, struct cursor *text)
{
	uint64_t value = 0;

	if (!register_get(&state->registers, number, &value))
		cur_fail(text);
	return value;
}

static uint64_t fetch_memory(const struct hit_state *state, uint64_t address, uint64_t size,
                             struct cursor *text)
{
	struct cursor bytes = cur_from(state->stack.bytes, address - state->stack.start);
	uint64_t value = cur_uint(&bytes, size);

	if (bytes.failed)
		cur_fail(text);
	return value;
}

/* r8 to r15, after the "r". */
static uint64_t x86_64_numbered_register(const struct hit_state *state, struct cursor *text)
{
	uint64_t number = cur_number(text, 10);
	uint64_t size = 8;

	if (number < X86_64_NUMBERED_FROM || number > X86_64_LAST_NUMBERED)
		cur_fail(text);
	if (cur_accept(text, "d"))
		size = 4;
	else if (cur_accept(text, "w"))
		size = 2;
	else if (cur_accept(text, "b"))
		size = 1;
	return low_bytes(fetch_register(state, number, text), size);
}

static uint64_t x86_64_register(const struct hit_state *state, struct cursor *text)
{
	/* In DWARF's order. */
	static const char words[][3] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp" };
	static const char low[][3] = { "al", "dl", "cl", "bl" };
	static const char high[][3] = { "ah", "dh", "ch", "bh" };
	uint64_t size = 2;

	expect(text, "%");
	if (cur_accept(text, "r"))
		size = 8;
	else if (cur_accept(text, "e"))
		size = 4;
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (cur_accept(text, words[i]))
			return low_bytes(fetch_register(state, i, text),
			                 cur_accept(text, "l") ? 1 : size);
	}
	if (size == 8)
		return x86_64_numbered_register(state, text);
	for (size_t i = 0; i < COUNT_OF(low); i++) {
		if (cur_accept(text, low[i]))
			return low_bytes(fetch_register(state, i, text), 1);
		if (cur_accept(text, high[i]))
			return low_bytes(fetch_register(state, i, text) >> 8, 1);
	}
	cur_fail(text);
	return 0;
}

/* $5, %edi, -20(%rbp) or 8(%rax,%rdx,4) */
static uint64_t x86_64_operand(const struct hit_state *state, uint64_t size, struct cursor *text)
{
	uint64_t address = 0;

	if (cur_accept(text, "$"))
		return read_constant(text);
	if (cur_peek(text) == '%')
		return x86_64_register(state, text);
	if (cur_peek(text) != '(')
		address = read_constant(text);
	expect(text, "(");
	if (cur_peek(text) != ',')
		address += x86_64_register(state, text);
	if (accept_comma(text)) {
		uint64_t index = x86_64_register(state, text);

		address += index * (accept_comma(text) ? read_constant(text) : 1);
	}
	expect(text, ")");
	return fetch_memory(state, address, size, text);
}

/* A register or a constant. */
static uint64_t arm64_term(const struct hit_state *state, struct cursor *text)
{
	uint64_t size = cur_peek(text) == 'w' ? 4 : 8;
	uint64_t number;

	if (cur_accept(text, "sp"))
		return fetch_register(state, unwind_arm64.sp, text);
	if (!cur_accept(text, "x") && !cur_accept(text, "w")) {
		cur_accept(text, "#");
		return read_constant(text);
	}
	if (cur_accept(text, "zr"))
		return 0;
	number = cur_number(text, 10);
	if (number > ARM64_LR)
		cur_fail(text);
	return low_bytes(fetch_register(state, number, text), size);
}

/* 5, x4, [sp], [sp, 96] or [x0, x1, lsl 3] */
static uint64_t arm64_operand(const struct hit_state *state, uint64_t size, struct cursor *text)
{
	uint64_t address;
	uint64_t offset = 0;

	if (!cur_accept(text, "["))
		return arm64_term(state, text);
	address = arm64_term(state, text);
	if (accept_comma(text))
		offset = arm64_term(state, text);
	if (accept_comma(text)) {
		expect(text, "lsl ");
		offset <<= arm64_term(state, text) % 64;
	}
	expect(text, "]");
	return fetch_memory(state, address + offset, size, text);
}

/* The oldest notes declare no type. */
static struct value_type read_type(struct cursor *text)
{
	struct value_type type = { .size = sizeof(uint64_t) };

	if (!memchr(text->at, '@', text->left))
		return type;
	type.is_signed = cur_accept(text, "-");
	type.size = cur_number(text, 10);
	type.is_float = cur_accept(text, "f");
	expect(text, "@");
	if (type.size != 4 && type.size != 8 &&
	    (type.is_float || (type.size != 1 && type.size != 2)))
		cur_fail(text);
	return type;
}

static void put_value(struct value_type type, uint64_t bits, struct buffer *out)
{
	uint64_t sign = 1ULL << (8 * type.size - 1);
	union {
		uint64_t bits;
		float narrow;
		double wide;
	} value = { .bits = low_bytes(bits, type.size) };

	if (type.is_float && type.size == sizeof(float))
		buffer_printf(out, "%.9g", (double)value.narrow);
	else if (type.is_float)
		buffer_printf(out, "%.17g", value.wide);
	else if (type.is_signed)
		buffer_printf(out, "%" PRId64, (int64_t)((value.bits ^ sign) - sign));
	else
		buffer_printf(out, "%" PRIu64, value.bits);
}

static void put_operand(const struct hit_state *state, struct cursor text, struct buffer *out)
{
	struct value_type type = read_type(&text);
	uint64_t bits = state->is_arm64 ? arm64_operand(state, type.size, &text)
	                                : x86_64_operand(state, type.size, &text);

	if (text.failed || text.left)
		buffer_put_byte(out, '?');
	else
		put_value(type, bits, out);
}

/* Blanks part operands, but not inside brackets. */
static struct cursor next_operand(struct cursor *list)
{
	struct cursor ahead;
	bool is_inside = false;

	cur_skip_blanks(list);
	ahead = *list;
	while (ahead.left && (is_inside || cur_peek(&ahead) != ' ')) {
		uint8_t byte = cur_u8(&ahead);

		if (byte == '[' || byte == '(')
			is_inside = true;
		else if (byte == ']' || byte == ')')
			is_inside = false;
	}
	return cur_slice(list, list->left - ahead.left);
}

static void put_label(unsigned index, struct buffer *out)
{
	buffer_printf(out, "%sarg%u=", index ? " " : "", index + 1);
}

static void describe_marker(const struct hit_state *state, const char *operands, struct buffer *out)
{
	struct cursor list = cur_of_text(operands);

	if (cur_equals(list, ":"))
		return;
	for (unsigned index = 0;; index++) {
		struct cursor operand = next_operand(&list);

		if (!operand.left)
			return;
		put_label(index, out);
		put_operand(state, operand, out);
	}
}

/* Nothing declares a function's types, so the whole register is shown. */
static void put_register(const struct hit_state *state, unsigned number, struct buffer *out)
{
	uint64_t value;

	if (register_get(&state->registers, number, &value))
		buffer_printf(out, "0x%" PRIx64, value);
	else
		buffer_put_byte(out, '?');
}

static void describe_entry(const struct hit_state *state, struct buffer *out)
{
	/* DI SI DX CX R8 R9 */
	static const uint8_t x86_64_numbers[FUNCTION_ARGUMENTS] = { 5, 4, 1, 2, 8, 9 };

	for (unsigned index = 0; index < FUNCTION_ARGUMENTS; index++) {
		put_label(index, out);
		put_register(state, state->is_arm64 ? index : x86_64_numbers[index], out);
	}
}

void arguments_describe(const struct unwind_arch *arch, enum probe_kind kind,
                        const struct probe_site *site, const struct sample_event *hit,
                        struct buffer *out)
{
	struct hit_state state = state_of(arch, hit);

	/* Past a function's first instruction, its registers may hold anything. */
	if (kind == PROBE_ENTRY) {
		describe_entry(&state, out);
	} else if (kind == PROBE_RETURN && site && (site->meaning.roles & SITE_BEFORE_RESULT)) {
		buffer_put_text(out, "ret=?");
	} else if (kind == PROBE_RETURN) {
		buffer_put_text(out, "ret=");
		put_register(&state, 0, out);
	} else if (kind == PROBE_MARKER && site && site->operands) {
		describe_marker(&state, site->operands, out);
	}
}
