/* A code object's table of lines, in its three formats. Each entry moves on by some bytecode, and
 * by some lines from the function's first. */
#include "lang/python/python_layout.h"

#define MAX_TABLE_BYTES MIB
#define NO_LINE_IN_310 (-128)

/* The kinds of entry from 3.11 on. Those below the first stay on their line. */
enum {
	FIRST_ONE_LINE_FORM = 10,
	WITHOUT_COLUMNS = 13,
	LONG_FORM = 14,
	WITHOUT_LOCATION = 15,
};

/* Up to 3.9: the bytes up to the next line's start, and the step to that line. */
static void parse_steps(struct cursor table, int64_t line, struct code_details *ret)
{
	uint64_t position = 0;

	while (table.left) {
		uint8_t len = cur_u8(&table);

		if (len)
			code_details_add_line(ret, position, line);
		position += len;
		line += (int8_t)cur_u8(&table);
	}
	code_details_add_line(ret, position, line);
}

/* 3.10: the length of a range, and the step to its line. */
static void parse_ranges(struct cursor table, int64_t line, struct code_details *ret)
{
	uint64_t position = 0;

	while (table.left) {
		uint8_t len = cur_u8(&table);
		int8_t step = (int8_t)cur_u8(&table);

		line += step == NO_LINE_IN_310 ? 0 : step;
		if (len)
			code_details_add_line(ret, position, step == NO_LINE_IN_310 ? 0 : line);
		position += len;
	}
	code_details_add_line(ret, position, 0);
}

/* Six bits to a byte, least first, with the sign in the lowest bit of all. */
static int64_t take_signed(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
		byte = cur_u8(table);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has its top bit set. It holds the kind and the length. */
static void parse_locations(struct cursor table, int64_t line, struct code_details *ret)
{
	uint64_t position = 0;

	while (table.left) {
		uint8_t first = cur_u8(&table);
		unsigned kind = first >> 3 & 0xf;

		if (!(first & 0x80))
			continue;
		if (kind == WITHOUT_COLUMNS || kind == LONG_FORM)
			line += take_signed(&table);
		else if (kind >= FIRST_ONE_LINE_FORM && kind < WITHOUT_COLUMNS)
			line += kind - FIRST_ONE_LINE_FORM;
		code_details_add_line(ret, position, kind == WITHOUT_LOCATION ? 0 : line);
		position += ((first & 7) + 1ULL) * CODE_UNIT_BYTES;
	}
	code_details_add_line(ret, position, 0);
}

void python_read_lines(const struct interpreter *python, const struct memory *memory, uint64_t bias,
                       const struct chain_frame *frame, struct code_details *ret)
{
	const uint16_t *at = python->layout;
	uint64_t code = frame->kept[VAR_CODE];
	int64_t line = (int32_t)memory_uint(memory, code + at[CODE_FIRST_LINE], sizeof(int32_t));
	uint64_t bytes = memory_word(memory, code + at[CODE_LINE_TABLE]);
	uint64_t len = memory_word(memory, bytes + at[BYTES_LENGTH]);
	auto_buffer struct buffer storage = { 0 };

	(void)bias;
	if (len > MAX_TABLE_BYTES)
		return;

	struct cursor table = memory_read(memory, bytes + at[BYTES_CONTENT], len, &storage);

	if (table.failed)
		return;
	if (python->version < 310)
		parse_steps(table, line, ret);
	else if (python->version == 310)
		parse_ranges(table, line, ret);
	else
		parse_locations(table, line, ret);
}
