#include "dwarf/unit.h"

#define MAX_ATTRIBUTES 256

#define DW_TAG_compile_unit 0x11
#define DW_TAG_skeleton_unit 0x4a
#define DW_UT_compile 1
#define DW_UT_partial 3
#define DW_UT_skeleton 4
#define DW_UT_split_compile 5

struct attribute_spec {
	uint64_t name;
	uint64_t form;
	int64_t constant;
};

static enum dwarf_attribute attribute_of(uint64_t name)
{
	switch (name) {
	case 0x03:
		return ATTR_NAME;
	case 0x10:
		return ATTR_LINE_PROGRAM;
	case 0x11:
		return ATTR_LOW_PC;
	case 0x12:
		return ATTR_HIGH_PC;
	case 0x1b:
		return ATTR_DIRECTORY;
	case 0x31: /* abstract_origin */
	case 0x47: /* specification */
		return ATTR_ORIGIN;
	case 0x55:
		return ATTR_RANGES;
	case 0x58:
		return ATTR_CALL_FILE;
	case 0x59:
		return ATTR_CALL_LINE;
	case 0x6e:
	case 0x2007: /* MIPS_linkage_name, which every compiler used before DWARF 4 */
		return ATTR_LINKAGE_NAME;
	case 0x72:
		return ATTR_STRINGS_BASE;
	case 0x73:
	case 0x2133: /* GNU_addr_base */
		return ATTR_ADDRESSES_BASE;
	case 0x74:
	case 0x2132: /* GNU_ranges_base */
		return ATTR_RANGES_BASE;
	case 0x76:
	case 0x2130: /* GNU_dwo_name */
		return ATTR_SPLIT_NAME;
	case 0x2131: /* GNU_dwo_id */
		return ATTR_SPLIT_ID;
	default:
		return ATTR_OTHER;
	}
}

static bool next_spec(struct cursor *specs, struct attribute_spec *ret)
{
	ret->name = cur_uleb(specs);
	ret->form = cur_uleb(specs);
	ret->constant = ret->form == DW_FORM_implicit_const ? cur_sleb(specs) : 0;
	return ret->name && !specs->failed;
}

static void skip_abbreviation(struct dwarf_file *file, struct cursor *table)
{
	struct attribute_spec spec;

	cur_uleb(table); /* the tag */
	cur_u8(table);   /* whether it has children */
	for (unsigned count = 1; dwarf_step(file, table) && next_spec(table, &spec); count++) {
		if (count > MAX_ATTRIBUTES)
			cur_fail(table);
	}
}

/* The table is read only as far as it has to be. */
static struct cursor find_abbreviation(struct dwarf_unit *unit, uint64_t code)
{
	struct dwarf_file *file = unit->encoding.file;
	struct cursor *table = &unit->unread_abbreviations;
	const uint8_t *found = map_get(&unit->abbreviations, code);

	while (!found) {
		uint64_t next_code = cur_uleb(table);
		const uint8_t *start = table->at;

		if (!next_code)
			cur_fail(table);
		skip_abbreviation(file, table);
		if (table->failed)
			return *table;
		map_put(&unit->abbreviations, next_code, (void *)start);
		if (next_code == code)
			found = start;
	}
	return cur_make(found, (size_t)(table->at - found));
}

bool dwarf_read_entry(struct dwarf_unit *unit, struct cursor *entries, struct dwarf_entry *ret)
{
	uint64_t code = cur_uleb(entries);
	struct attribute_spec spec;

	*ret = (struct dwarf_entry){ 0 };
	if (!code)
		return !entries->failed;

	struct cursor specs = find_abbreviation(unit, code);

	ret->tag = cur_uleb(&specs);
	ret->has_children = cur_u8(&specs);
	while (next_spec(&specs, &spec)) {
		struct dwarf_value *value = &ret->values[attribute_of(spec.name)];

		*value = dwarf_read_value(&unit->encoding, entries, spec.form);
		if (spec.form == DW_FORM_implicit_const)
			value->number = (uint64_t)spec.constant;
	}
	return !specs.failed && !entries->failed;
}

static bool read_header(struct dwarf_unit *unit)
{
	struct dwarf_encoding *encoding = &unit->encoding;
	struct cursor *header = &unit->entries;
	uint8_t type = DW_UT_compile;

	encoding->version = cur_u16(header);
	if (encoding->version >= 5) {
		type = cur_u8(header);
		encoding->address_size = cur_u8(header);
	}
	unit->abbreviations_off += cur_uint(header, encoding->offset_size);
	if (encoding->version < 5)
		encoding->address_size = cur_u8(header);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		unit->split_id = cur_u64(header);
	else if (type != DW_UT_compile && type != DW_UT_partial)
		return false;
	return !header->failed && encoding->version >= 2 && encoding->version <= 5 &&
	       (encoding->address_size == 4 || encoding->address_size == 8);
}

static void forget_abbreviations(struct dwarf_unit *unit)
{
	map_deinit(&unit->abbreviations);
	unit->unread_abbreviations =
		dwarf_section_from(unit->encoding.file, DEBUG_ABBREV, unit->abbreviations_off);
}

static uint64_t offset_in(const struct dwarf_entry *entry, enum dwarf_attribute attribute)
{
	const struct dwarf_value *value = &entry->values[attribute];

	return value->kind == VALUE_NUMBER ? value->number : UINT64_MAX;
}

static void apply_root(struct dwarf_unit *unit, const struct dwarf_entry *root)
{
	bool has_code = root->tag == DW_TAG_compile_unit || root->tag == DW_TAG_skeleton_unit;

	unit->encoding.strings_base = offset_in(root, ATTR_STRINGS_BASE);
	unit->encoding.addresses_base = offset_in(root, ATTR_ADDRESSES_BASE);
	unit->ranges_base = offset_in(root, ATTR_RANGES_BASE);
	unit->line_program_off = has_code ? offset_in(root, ATTR_LINE_PROGRAM) : UINT64_MAX;
	unit->base_vaddr = dwarf_address(&unit->encoding, root->values[ATTR_LOW_PC]);
	unit->directory = root->values[ATTR_DIRECTORY];
	if (root->values[ATTR_SPLIT_ID].kind == VALUE_NUMBER)
		unit->split_id = root->values[ATTR_SPLIT_ID].number;
}

bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, struct cursor *info,
                     uint64_t abbreviations_start, struct dwarf_entry *ret_root)
{
	size_t info_len = file->sections[DEBUG_INFO].len;

	*unit = (struct dwarf_unit){ .encoding.file = file,
		                     .ranges_file = file,
		                     .abbreviations_off = abbreviations_start };
	unit->encoding.unit_off = info_len - info->left;
	unit->entries = dwarf_take_contribution(info, &unit->encoding);
	unit->end_off = info_len - info->left;
	if (!read_header(unit))
		return false;

	struct cursor entries = unit->entries;

	forget_abbreviations(unit);

	bool has_root = dwarf_read_entry(unit, &entries, ret_root);

	/* Only the root has been read, and most units are never looked at again, so their
	 * abbreviations are not kept. */
	forget_abbreviations(unit);
	apply_root(unit, ret_root);
	return has_root;
}

void dwarf_unit_deinit(struct dwarf_unit *unit)
{
	map_deinit(&unit->abbreviations);
}
