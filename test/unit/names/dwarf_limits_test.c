/* The limits on source lines, at their value and just past it. */
#include "check.h"
#include "lang/go/go_record.h"
#include "lang/go/go_table.h"
#include "made_elf.h"

enum abbreviation {
	ROOT = 1, /* its line program, and bounds */
	BLOCK,    /* it only has children */
	FUNCTION, /* bounds, and a reference */
	LINK,     /* a reference */
	NAMED,
	WIDE, /* attributes that take no bytes */
};

struct dwarf {
	struct buffer info;
	struct buffer places; /* the output */
	size_t wide_attributes;
	size_t file_name_len;
};

static void dwarf_deinit(struct dwarf *dwarf)
{
	buffer_deinit(&dwarf->info);
	buffer_deinit(&dwarf->places);
}

#define auto_dwarf __attribute__((cleanup(dwarf_deinit)))

static void put_bytes(struct buffer *buffer, struct cursor bytes)
{
	buffer_put(buffer, bytes.at, bytes.left);
}

static void put_sized(struct buffer *buffer, const struct buffer *content)
{
	buffer_put_uint(buffer, content->len, 4);
	put_bytes(buffer, buffer_cursor(content));
}

static void add_abbreviations(struct made_elf *made, size_t wide_attributes)
{
	auto_buffer struct buffer table = { 0 };

	put_bytes(&table, MADE_BYTES("\1\x11\1\x10\x0b\x11\x01\x12\x0b\0\0"
	                             "\2\x0b\1\0\0"
	                             "\3\x2e\0\x11\x01\x12\x0b\x31\x13\0\0"
	                             "\4\x2e\0\x31\x13\0\0"
	                             "\5\x2e\0\x03\x08\0\0"
	                             "\6\x34\0"));
	put_copies(&table, MADE_BYTES("\x3f\x19"), wide_attributes);
	put_bytes(&table, MADE_BYTES("\0\0\0"));
	made_section(made, ".debug_abbrev", SHT_PROGBITS, buffer_cursor(&table));
}

/* DWARF 3, with one file. The first two bytes of code are on its line 1. */
static void add_line_program(struct made_elf *made, size_t file_name_len)
{
	auto_buffer struct buffer header = { 0 };
	auto_buffer struct buffer program = { 0 };
	auto_buffer struct buffer section = { 0 };

	put_bytes(&header, MADE_BYTES("\1\1\0\1\3\0\1\0"));
	put_copies(&header, MADE_BYTES("a"), file_name_len);
	put_bytes(&header, MADE_BYTES("\0\0\0\0\0"));
	buffer_put_uint(&program, 3, 2);
	put_sized(&program, &header);
	put_bytes(&program, MADE_BYTES("\0\x09\2"));
	buffer_put_uint(&program, MADE_CODE_VADDR, 8);
	put_bytes(&program, MADE_BYTES("\1\2\2\0\1\1"));
	put_sized(&section, &program);
	made_section(made, ".debug_line", SHT_PROGBITS, buffer_cursor(&section));
}

static void put_bounds(struct buffer *entries, uint64_t byte)
{
	buffer_put_uint(entries, MADE_CODE_VADDR + byte, 8);
	buffer_put_byte(entries, 1);
}

/* A unit for one byte of code. Its function lies in blocks, and references lead to its name. */
static void add_unit(struct dwarf *dwarf, uint64_t byte, size_t blocks, size_t references)
{
	auto_buffer struct buffer unit = { 0 };

	put_bytes(&unit, MADE_BYTES("\3\0\0\0\0\0\x08"));
	buffer_put_uint(&unit, ROOT, 2);
	put_bounds(&unit, byte);
	buffer_put_byte(&unit, WIDE);
	while (blocks--)
		buffer_put_byte(&unit, BLOCK);
	buffer_put_byte(&unit, FUNCTION);
	put_bounds(&unit, byte);
	while (references--) {
		buffer_put_uint(&unit, unit.len + 8, 4); /* the next entry */
		buffer_put_byte(&unit, references ? LINK : NAMED);
	}
	put_bytes(&unit, MADE_BYTES("f\0"));
	put_sized(&dwarf->info, &unit);
}

/* "FUNCTION in LENGTH;" for each of the two bytes that has a line, with the length of its path. */
static const char *places_of(struct dwarf *dwarf)
{
	auto_made_elf struct made_elf made;
	place_list places = { 0 };
	struct dwarf_lines *lines;
	struct error err;

	made_init(&made);
	add_abbreviations(&made, dwarf->wide_attributes);
	add_line_program(&made, max_u64(dwarf->file_name_len, 1));
	made_section(&made, ".debug_info", SHT_PROGBITS, buffer_cursor(&dwarf->info));
	CHECK_EQ(dwarf_lines_load(made_open(&made), &lines, &err), 0);
	dwarf->places.len = 0;
	for (uint64_t byte = 0; byte < 2; byte++) {
		dwarf_lines_find(lines, MADE_CODE_VADDR + byte, &places);
		vec_each(place, &places)
			buffer_printf(&dwarf->places, "%s in %zu;", place->function,
			              strlen(place->file));
	}
	vec_free(&places);
	dwarf_lines_destroy(lines);
	return buffer_text(&dwarf->places);
}

TEST(limit_dwarf_units)
{
	auto_dwarf struct dwarf dwarf = { 0 };

	put_copies(&dwarf.info, MADE_BYTES("\x08\0\0\0\3\0\0\0\0\0\x08\0"), (1 << 20) - 1);
	add_unit(&dwarf, 0, 0, 1);
	add_unit(&dwarf, 1, 0, 1);
	CHECK_TEXT(places_of(&dwarf), "f in 1;");
}

/* The root and the function count too. */
TEST(limit_nested_dwarf_entries)
{
	auto_dwarf struct dwarf dwarf = { 0 };

	add_unit(&dwarf, 0, 4094, 1);
	add_unit(&dwarf, 1, 4095, 1);
	CHECK_TEXT(places_of(&dwarf), "f in 1; in 1;");
}

TEST(limit_attributes_of_a_dwarf_entry)
{
	auto_dwarf struct dwarf dwarf = { .wide_attributes = 256 };

	add_unit(&dwarf, 0, 0, 1);
	CHECK_TEXT(places_of(&dwarf), "f in 1;");
	dwarf.wide_attributes++;
	CHECK_TEXT(places_of(&dwarf), " in 1;");
}

TEST(limit_references_to_a_name)
{
	auto_dwarf struct dwarf dwarf = { 0 };

	add_unit(&dwarf, 0, 0, 16);
	add_unit(&dwarf, 1, 0, 17);
	CHECK_TEXT(places_of(&dwarf), "f in 1; in 1;");
}

TEST(limit_part_of_a_source_path)
{
	auto_dwarf struct dwarf dwarf = { .file_name_len = 4097 };

	add_unit(&dwarf, 0, 0, 1);
	CHECK_TEXT(places_of(&dwarf), "f in 4096;");
}

TEST(limit_values_of_a_go_function)
{
	auto_buffer struct buffer bytes = { 0 };

	/* From its second byte on, each pair of bytes covers one byte of code. */
	memset(buffer_room(&bytes, 5 * MIB), 1, 5 * MIB);
	bytes.len = 5 * MIB;

	struct go_table table = { .bytes = bytes, .pc_quantum = 1 };
	struct go_values values =
		go_values_of(&table, &(struct go_record){ .range.end = 4 * MIB }, 1);

	CHECK(go_values_seek(&values, 2 * MIB - 1));
	CHECK(!go_values_seek(&values, 2 * MIB));
}

/* One function of one byte, whose only inlined call is made from itself. */
TEST(limit_calls_inlined_in_go)
{
	struct parts {
		uint32_t index[3];
		uint32_t record[18];
		uint8_t values[4]; /* from 1 on: 0 throughout */
		uint32_t file_off;
		char name[4];
	} parts = {
		.index = { 0, offsetof(struct parts, record), 1 },
		/* Files, lines, the lengths of its two lists, and the calls' place in the first. */
		.record = { [5] = 1, [6] = 1, [7] = 3, [10] = 4 << 24, [13] = 1 },
		.values = { 0, 2, 1 },
		.name = "f",
	};
	uint32_t call[4] = { 0 };
	struct go_table table = { .bytes = { (uint8_t *)&parts, sizeof(parts), 0 },
		                  .inline_trees = { (uint8_t *)call, sizeof(call), 0 },
		                  .function_count = 1,
		                  .format = GO_1_20,
		                  .pc_quantum = 1,
		                  .names_off = offsetof(struct parts, name),
		                  .files_off = offsetof(struct parts, name),
		                  .units_off = offsetof(struct parts, file_off),
		                  .values_off = offsetof(struct parts, values) };
	place_list places = { 0 };

	go_table_find_places(&table, 0, &places);
	CHECK_EQ(places.len, 258);
	CHECK_TEXT(places.items[255].function, "f");
	CHECK_TEXT(places.items[256].function, "");
	vec_free(&places);
}
