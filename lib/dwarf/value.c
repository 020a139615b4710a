#include "dwarf/value.h"

#include "base/number.h"

#define LENGTH_IS_64_BIT 0xffffffff

#define DW_FORM_ref_addr 0x10
#define DW_FORM_indirect 0x16
#define DW_FORM_GNU_addr_index 0x1f01
#define DW_FORM_GNU_str_index 0x1f02
#define DW_FORM_GNU_ref_alt 0x1f20
#define DW_FORM_GNU_strp_alt 0x1f21

/* A layout from 1 to 8 is an integer of that many bytes. */
enum layout {
	LAYOUT_UNKNOWN,
	LAYOUT_EMPTY = 9,
	LAYOUT_ADDRESS,
	LAYOUT_OFFSET,
	LAYOUT_ULEB,
	LAYOUT_SLEB,
	LAYOUT_STRING,
	LAYOUT_16_BYTES,
};

struct form {
	uint8_t layout;
	uint8_t kind;
	bool is_block; /* the number counts bytes that follow */
};

static const struct form forms[] = {
	[0x01] = { LAYOUT_ADDRESS, VALUE_ADDRESS, false },          /* addr */
	[0x03] = { 2, VALUE_NONE, true },                           /* block2 */
	[0x04] = { 4, VALUE_NONE, true },                           /* block4 */
	[0x05] = { 2, VALUE_NUMBER, false },                        /* data2 */
	[0x06] = { 4, VALUE_NUMBER, false },                        /* data4 */
	[0x07] = { 8, VALUE_NUMBER, false },                        /* data8 */
	[0x08] = { LAYOUT_STRING, VALUE_STRING, false },            /* string */
	[0x09] = { LAYOUT_ULEB, VALUE_NONE, true },                 /* block */
	[0x0a] = { 1, VALUE_NONE, true },                           /* block1 */
	[0x0b] = { 1, VALUE_NUMBER, false },                        /* data1 */
	[0x0c] = { 1, VALUE_NONE, false },                          /* flag */
	[0x0d] = { LAYOUT_SLEB, VALUE_NUMBER, false },              /* sdata */
	[0x0e] = { LAYOUT_OFFSET, VALUE_STR_OFFSET, false },        /* strp */
	[0x0f] = { LAYOUT_ULEB, VALUE_NUMBER, false },              /* udata */
	[0x10] = { LAYOUT_OFFSET, VALUE_REFERENCE, false },         /* ref_addr */
	[0x11] = { 1, VALUE_UNIT_REFERENCE, false },                /* ref1 */
	[0x12] = { 2, VALUE_UNIT_REFERENCE, false },                /* ref2 */
	[0x13] = { 4, VALUE_UNIT_REFERENCE, false },                /* ref4 */
	[0x14] = { 8, VALUE_UNIT_REFERENCE, false },                /* ref8 */
	[0x15] = { LAYOUT_ULEB, VALUE_UNIT_REFERENCE, false },      /* ref_udata */
	[0x17] = { LAYOUT_OFFSET, VALUE_NUMBER, false },            /* sec_offset */
	[0x18] = { LAYOUT_ULEB, VALUE_NONE, true },                 /* exprloc */
	[0x19] = { LAYOUT_EMPTY, VALUE_NONE, false },               /* flag_present */
	[0x1a] = { LAYOUT_ULEB, VALUE_STRING_INDEX, false },        /* strx */
	[0x1b] = { LAYOUT_ULEB, VALUE_ADDRESS_INDEX, false },       /* addrx */
	[0x1c] = { 4, VALUE_SHARED_REFERENCE, false },              /* ref_sup4 */
	[0x1d] = { LAYOUT_OFFSET, VALUE_SHARED_STR_OFFSET, false }, /* strp_sup */
	[0x1e] = { LAYOUT_16_BYTES, VALUE_NONE, false },            /* data16 */
	[0x1f] = { LAYOUT_OFFSET, VALUE_LINE_STR_OFFSET, false },   /* line_strp */
	[0x20] = { 8, VALUE_NONE, false },                          /* ref_sig8 */
	[0x21] = { LAYOUT_EMPTY, VALUE_NUMBER, false },             /* implicit_const */
	[0x22] = { LAYOUT_ULEB, VALUE_NONE, false },                /* loclistx */
	[0x23] = { LAYOUT_ULEB, VALUE_RANGES_INDEX, false },        /* rnglistx */
	[0x24] = { 8, VALUE_SHARED_REFERENCE, false },              /* ref_sup8 */
	[0x25] = { 1, VALUE_STRING_INDEX, false },                  /* strx1 */
	[0x26] = { 2, VALUE_STRING_INDEX, false },                  /* strx2 */
	[0x27] = { 3, VALUE_STRING_INDEX, false },                  /* strx3 */
	[0x28] = { 4, VALUE_STRING_INDEX, false },                  /* strx4 */
	[0x29] = { 1, VALUE_ADDRESS_INDEX, false },                 /* addrx1 */
	[0x2a] = { 2, VALUE_ADDRESS_INDEX, false },                 /* addrx2 */
	[0x2b] = { 3, VALUE_ADDRESS_INDEX, false },                 /* addrx3 */
	[0x2c] = { 4, VALUE_ADDRESS_INDEX, false },                 /* addrx4 */
};

bool dwarf_step(struct dwarf_file *file, struct cursor *cur)
{
	if (file->program->steps_left)
		file->program->steps_left--;
	else
		cur_fail(cur);
	return !cur->failed;
}

struct cursor dwarf_take_contribution(struct cursor *section, struct dwarf_encoding *encoding)
{
	uint64_t len = cur_u32(section);

	encoding->offset_size = sizeof(uint32_t);
	if (len == LENGTH_IS_64_BIT) {
		encoding->offset_size = sizeof(uint64_t);
		len = cur_u64(section);
	}
	return cur_slice(section, len);
}

static struct form describe_form(const struct dwarf_encoding *encoding, uint64_t form)
{
	if (form == DW_FORM_ref_addr && encoding->version == 2)
		return (struct form){ .layout = LAYOUT_ADDRESS, .kind = VALUE_REFERENCE };
	/* A package moves its units, and does not adjust such a reference. */
	if (form == DW_FORM_ref_addr && dwarf_is_split(encoding->file))
		return (struct form){ .layout = LAYOUT_OFFSET };
	if (form < COUNT_OF(forms))
		return forms[form];
	if (form == DW_FORM_GNU_ref_alt)
		return (struct form){ .layout = LAYOUT_OFFSET, .kind = VALUE_SHARED_REFERENCE };
	if (form == DW_FORM_GNU_strp_alt)
		return (struct form){ .layout = LAYOUT_OFFSET, .kind = VALUE_SHARED_STR_OFFSET };
	if (form == DW_FORM_GNU_addr_index)
		return (struct form){ .layout = LAYOUT_ULEB, .kind = VALUE_ADDRESS_INDEX };
	if (form == DW_FORM_GNU_str_index)
		return (struct form){ .layout = LAYOUT_ULEB, .kind = VALUE_STRING_INDEX };
	return (struct form){ .layout = LAYOUT_UNKNOWN };
}

static uint64_t read_number(const struct dwarf_encoding *encoding, struct cursor *cur,
                            uint8_t layout)
{
	switch (layout) {
	case LAYOUT_UNKNOWN:
		cur_fail(cur);
		return 0;
	case LAYOUT_EMPTY:
		return 0;
	case LAYOUT_ADDRESS:
		return cur_uint(cur, encoding->address_size);
	case LAYOUT_OFFSET:
		return cur_uint(cur, encoding->offset_size);
	case LAYOUT_ULEB:
		return cur_uleb(cur);
	case LAYOUT_SLEB:
		return (uint64_t)cur_sleb(cur);
	case LAYOUT_16_BYTES:
		cur_take(cur, 16);
		return 0;
	default:
		return cur_uint(cur, layout);
	}
}

struct dwarf_value dwarf_read_value(const struct dwarf_encoding *encoding, struct cursor *cur,
                                    uint64_t form)
{
	struct form how = describe_form(encoding, form == DW_FORM_indirect ? cur_uleb(cur) : form);
	struct dwarf_value value = { .kind = how.kind };

	if (how.layout == LAYOUT_STRING)
		value.text = cur_string(cur);
	else
		value.number = read_number(encoding, cur, how.layout);
	if (how.is_block)
		cur_take(cur, value.number);
	if (value.kind == VALUE_UNIT_REFERENCE) {
		value.kind = VALUE_REFERENCE;
		value.number += encoding->unit_off;
	}
	return value;
}

uint64_t dwarf_table_item(struct cursor table, uint64_t index, size_t width)
{
	if (index >= table.left / width)
		return UINT64_MAX;
	cur_take(&table, index * width);
	return cur_uint(&table, width);
}

static const char *string_at(const struct dwarf_file *file, enum dwarf_section section,
                             uint64_t off)
{
	struct cursor text = dwarf_section_from(file, section, off);

	return cur_string(&text);
}

static uint64_t string_off_at(const struct dwarf_encoding *encoding, uint64_t index)
{
	struct cursor table =
		dwarf_section_from(encoding->file, DEBUG_STR_OFFSETS, encoding->strings_base);

	return dwarf_table_item(table, index, encoding->offset_size);
}

const char *dwarf_string(const struct dwarf_encoding *encoding, struct dwarf_value value)
{
	switch (value.kind) {
	case VALUE_STRING:
		return value.text;
	case VALUE_STR_OFFSET:
		return string_at(encoding->file, DEBUG_STR, value.number);
	case VALUE_LINE_STR_OFFSET:
		return string_at(encoding->file, DEBUG_LINE_STR, value.number);
	case VALUE_SHARED_STR_OFFSET:
		return string_at(encoding->file->program->shared, DEBUG_STR, value.number);
	case VALUE_STRING_INDEX:
		return string_at(encoding->file, DEBUG_STR, string_off_at(encoding, value.number));
	default:
		return "";
	}
}

uint64_t dwarf_address_at(const struct dwarf_encoding *encoding, uint64_t index)
{
	struct cursor table =
		dwarf_section_from(encoding->file->program, DEBUG_ADDR, encoding->addresses_base);

	return dwarf_table_item(table, index, encoding->address_size);
}

uint64_t dwarf_address(const struct dwarf_encoding *encoding, struct dwarf_value value)
{
	if (value.kind == VALUE_ADDRESS_INDEX)
		return dwarf_address_at(encoding, value.number);
	return value.kind == VALUE_ADDRESS ? value.number : 0;
}
