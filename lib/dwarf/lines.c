/* DWARF describes a program unit by unit, one for each compiled source file. A unit has a line
 * table, from addresses to files and lines, and a tree of scopes, which are its functions and
 * the calls inlined into them. A look-up finds the unit, and asks both.
 *
 * Loading reads only each unit's root entry, which says where its code lies. That costs little,
 * and unlike .debug_aranges it is there with every compiler. A unit's table and tree are parsed
 * at its first look-up and then kept. All parsing draws on one budget of steps for the file,
 * because crafted units can share their tables and so take quadratic time.
 *
 * With split DWARF a unit of the program is a skeleton, which has only the line table, and the tree
 * comes from the split unit with its id. dwz's shared file has no code, only entries and strings
 * that the program's point at. */
#include "dwarf/lines.h"

#include "base/alloc.h"
#include "base/number.h"
#include "dwarf/file.h"
#include "dwarf/line_table.h"
#include "dwarf/scopes.h"
#include "dwarf/split.h"

#define MAX_UNITS (1U << 20)
#define MAX_ORIGIN_HOPS 16
#define MAX_PATH_PART_BYTES 1024
/* For tiny units that share large tables. */
#define SPARE_STEPS (1U << 20)

struct source_unit {
	struct dwarf_unit unit;
	const char *split_name;   /* of a skeleton that has code; else NULL */
	struct dwarf_unit *split; /* NULL until it is found */
	bool is_parsed;
	struct line_table table;
	struct scope_tree tree;
};

/* In the order of .debug_info. */
typedef VEC(struct source_unit) unit_list;

struct dwarf_lines {
	struct dwarf_file file;
	unit_list units;
	span_list spans; /* owned by units */

	struct shared_link link; /* empty once that file is added */
	struct dwarf_file shared;
	unit_list shared_units;

	struct map skeletons; /* from an id to the source_unit that still lacks it */
	VEC(struct dwarf_file *) split_files;
};

/* A debug file has no code, but keeps the headers of the sections that held it. */
static void find_code(struct dwarf_file *file, const struct elf *elf)
{
	file->code_start_vaddr = UINT64_MAX;
	vec_each(section, &elf->sections) {
		if (!(section->flags & SHF_EXECINSTR))
			continue;
		file->code_start_vaddr = min_u64(file->code_start_vaddr, section->vaddr);
		file->code_end_vaddr =
			max_u64(file->code_end_vaddr, section->vaddr + section->size);
	}
}

/* Strict DWARF 2 has no way to say in the root that the code lies in several pieces. */
static void add_sequences(struct dwarf_lines *lines, const struct dwarf_unit *unit, size_t owner)
{
	struct line_table table;

	line_table_init(&table, unit);
	vec_each(span, &table.spans) {
		span->owner = owner;
		vec_push(&lines->spans, *span);
	}
	line_table_deinit(&table);
}

/* Adds the next unit that is of use. False at the end. */
static bool take_unit(unit_list *units, struct dwarf_file *file, struct cursor *info,
                      struct dwarf_entry *ret_root)
{
	struct dwarf_unit unit;

	while (info->left && units->len < MAX_UNITS) {
		if (dwarf_unit_init(&unit, file, info, 0, ret_root)) {
			vec_push(units, (struct source_unit){ .unit = unit });
			return true;
		}
	}
	return false;
}

static void index_units(struct dwarf_lines *lines)
{
	struct cursor info = dwarf_section_from(&lines->file, DEBUG_INFO, 0);
	struct dwarf_entry root;

	for (size_t index = 0; take_unit(&lines->units, &lines->file, &info, &root); index++) {
		struct source_unit *source = &lines->units.items[index];
		const struct dwarf_unit *unit = &source->unit;
		size_t span_count = lines->spans.len;

		if (unit->line_program_off == UINT64_MAX)
			continue;
		if (root.values[ATTR_RANGES].kind || root.values[ATTR_HIGH_PC].kind)
			dwarf_add_ranges(unit, &root, index, &lines->spans);
		else
			add_sequences(lines, unit, index);
		if (root.values[ATTR_SPLIT_NAME].kind && lines->spans.len > span_count)
			source->split_name =
				dwarf_string(&unit->encoding, root.values[ATTR_SPLIT_NAME]);
	}
	spans_sort(&lines->spans);
	vec_each(source, &lines->units) {
		if (source->split_name)
			map_put(&lines->skeletons, source->unit.split_id, source);
	}
}

int dwarf_lines_load(struct elf *elf, struct dwarf_lines **ret, struct error *err)
{
	*ret = NULL;
	if (elf_read_sections(elf, err) < 0)
		return -1;
	if (!elf_find_section(elf, ".debug_line") || !elf_find_section(elf, ".debug_info"))
		return 0;

	struct dwarf_lines *lines = xcalloc(1, sizeof(*lines));

	lines->file.program = &lines->file;
	lines->file.shared = &lines->shared;
	lines->file.steps_left = SPARE_STEPS;
	lines->shared.program = &lines->file;
	if (dwarf_file_read(&lines->file, elf, "", err) < 0) {
		dwarf_lines_destroy(lines);
		return -1;
	}
	shared_link_read(elf, &lines->link);
	find_code(&lines->file, elf);
	index_units(lines);
	*ret = lines;
	return 0;
}

bool dwarf_may_go_on_elsewhere(const struct elf *elf)
{
	/* Compilers write the third with split DWARF, for a linker to turn into the fourth. */
	static const char *const hints[] = { ".gnu_debugaltlink", ".debug_sup",
		                             ".debug_gnu_pubnames", ".gdb_index" };

	for (size_t i = 0; i < COUNT_OF(hints); i++) {
		if (elf_find_section(elf, hints[i]))
			return true;
	}
	return false;
}

const char *dwarf_lines_lacking_shared(const struct dwarf_lines *lines, struct build_id *ret_id)
{
	*ret_id = lines->link.id;
	return lines->link.path;
}

bool dwarf_lines_add_shared(struct dwarf_lines *lines, struct elf *elf)
{
	struct dwarf_entry root;
	struct error ignored;

	if (!shared_link_leads_to(&lines->link, elf) ||
	    dwarf_file_read(&lines->shared, elf, "", &ignored) < 0)
		return false;

	struct cursor info = dwarf_section_from(&lines->shared, DEBUG_INFO, 0);

	while (take_unit(&lines->shared_units, &lines->shared, &info, &root))
		continue;
	shared_link_deinit(&lines->link);
	return true;
}

size_t dwarf_lines_unit_count(const struct dwarf_lines *lines)
{
	return lines->units.len;
}

size_t dwarf_lines_unit_at(const struct dwarf_lines *lines, uint64_t vaddr)
{
	struct span_owners owners;

	/* Of a function that several units define, the linker keeps the first. */
	return spans_find(&lines->spans, vaddr, &owners) ? owners.first : lines->units.len;
}

char *dwarf_lines_lacking_split(const struct dwarf_lines *lines, size_t unit)
{
	const struct source_unit *source = &lines->units.items[unit];

	if (!source->split_name || source->split)
		return NULL;

	const char *directory = source->split_name[0] == '/' ? ""
	                                                     : dwarf_string(&source->unit.encoding,
	                                                                    source->unit.directory);

	return xasprintf("%.*s%s%.*s", MAX_PATH_PART_BYTES, directory, *directory ? "/" : "",
	                 MAX_PATH_PART_BYTES, source->split_name);
}

bool dwarf_lines_add_split(struct dwarf_lines *lines, struct elf *elf)
{
	struct dwarf_file *file = xcalloc(1, sizeof(*file));
	size_t lacking = lines->skeletons.len;
	struct split_reader reader;
	struct dwarf_unit split;

	file->program = &lines->file;
	for (split_reader_init(&reader, file, elf); split_reader_next(&reader, &split);) {
		struct source_unit *source = map_remove(&lines->skeletons, split.split_id);

		if (!source)
			continue;
		split_unit_join(&split, &source->unit);
		source->split = xmemdup(&split, sizeof(split));
	}
	split_reader_deinit(&reader);
	if (lines->skeletons.len < lacking) {
		vec_push(&lines->split_files, file);
		return true;
	}
	dwarf_file_deinit(file);
	free(file);
	return false;
}

/* The unit that a reference leads into from another, or NULL. A split unit stands alone. */
static struct dwarf_unit *unit_referred_to(struct dwarf_lines *lines, struct dwarf_unit *from,
                                           struct dwarf_value reference)
{
	const struct dwarf_file *file = from->encoding.file;

	if (reference.kind == VALUE_SHARED_REFERENCE)
		file = &lines->shared;
	else if (reference.kind != VALUE_REFERENCE)
		return NULL;
	if (dwarf_is_split(file))
		return from;

	unit_list *units = file == &lines->file ? &lines->units : &lines->shared_units;
	size_t count = vec_count_up_to(units, unit.encoding.unit_off, reference.number);

	return count ? &units->items[count - 1].unit : NULL;
}

static bool read_entry_at(struct dwarf_unit *unit, uint64_t off, struct dwarf_entry *ret)
{
	uint64_t root_off = unit->end_off - unit->entries.left;
	struct cursor entries = cur_from(unit->entries, off - root_off);

	return dwarf_read_entry(unit, &entries, ret);
}

/* An inlined call points at the function, and a definition at its declaration. */
static const char *function_name(struct dwarf_lines *lines, struct dwarf_unit *unit,
                                 uint64_t entry_off)
{
	const char *name = "";
	struct dwarf_entry entry;

	for (int hops = 0; hops <= MAX_ORIGIN_HOPS; hops++) {
		if (!unit || !read_entry_at(unit, entry_off, &entry))
			break;

		const char *linkage =
			dwarf_string(&unit->encoding, entry.values[ATTR_LINKAGE_NAME]);

		if (*linkage)
			return linkage;
		if (!*name)
			name = dwarf_string(&unit->encoding, entry.values[ATTR_NAME]);
		unit = unit_referred_to(lines, unit, entry.values[ATTR_ORIGIN]);
		entry_off = entry.values[ATTR_ORIGIN].number;
	}
	return name;
}

static struct dwarf_unit *unit_with_tree(struct source_unit *source)
{
	return source->split ? source->split : &source->unit;
}

static struct source_unit *parsed_unit_at(struct dwarf_lines *lines, uint64_t vaddr)
{
	size_t index = dwarf_lines_unit_at(lines, vaddr);

	if (index == lines->units.len)
		return NULL;

	struct source_unit *source = &lines->units.items[index];

	if (!source->is_parsed) {
		line_table_init(&source->table, &source->unit);
		scope_tree_init(&source->tree, unit_with_tree(source));
		source->is_parsed = true;
	}
	return source;
}

void dwarf_lines_find(struct dwarf_lines *lines, uint64_t vaddr, place_list *ret)
{
	struct source_unit *source = parsed_unit_at(lines, vaddr);
	const struct line_row *row = source ? line_table_find(&source->table, vaddr) : NULL;

	ret->len = 0;
	if (!row)
		return;

	struct source_place place = { "", line_table_path(&source->table, row->file), row->line };
	size_t index = scope_tree_find(&source->tree, vaddr);

	if (index == NO_SCOPE)
		vec_push(ret, place);
	while (index != NO_SCOPE) {
		const struct scope *scope = &source->tree.scopes.items[index];

		place.function = function_name(lines, unit_with_tree(source), scope->entry_off);
		vec_push(ret, place);
		place.file = line_table_path(&source->table, scope->call_file);
		place.line = scope->call_line;
		index = scope->caller;
	}
}

const uint8_t *dwarf_lines_md5(struct dwarf_lines *lines, uint64_t vaddr, const char *path)
{
	struct source_unit *source = parsed_unit_at(lines, vaddr);

	for (size_t i = 0; source && i < source->table.files.len; i++) {
		const uint8_t *md5 = source->table.files.items[i].md5;

		if (md5 && strcmp(line_table_path(&source->table, i), path) == 0)
			return md5;
	}
	return NULL;
}

size_t dwarf_lines_bytes(const struct dwarf_lines *lines)
{
	size_t bytes = (lines->units.cap + lines->shared_units.cap) * sizeof(struct source_unit) +
	               lines->spans.cap * sizeof(struct span) + dwarf_file_bytes(&lines->file) +
	               dwarf_file_bytes(&lines->shared);

	vec_each(file, &lines->split_files)
		bytes += dwarf_file_bytes(*file);
	vec_each(source, &lines->units) {
		bytes += line_table_bytes(&source->table) + scope_tree_bytes(&source->tree);
		bytes += source->unit.abbreviations.slot_count * sizeof(struct map_slot);
	}
	return bytes;
}

static void units_deinit(unit_list *units)
{
	vec_each(source, units) {
		dwarf_unit_deinit(&source->unit);
		if (source->split)
			dwarf_unit_deinit(source->split);
		free(source->split);
		line_table_deinit(&source->table);
		scope_tree_deinit(&source->tree);
	}
	vec_free(units);
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	units_deinit(&lines->units);
	units_deinit(&lines->shared_units);
	vec_each(file, &lines->split_files) {
		dwarf_file_deinit(*file);
		free(*file);
	}
	dwarf_file_deinit(&lines->file);
	dwarf_file_deinit(&lines->shared);
	shared_link_deinit(&lines->link);
	map_deinit(&lines->skeletons);
	vec_free(&lines->split_files);
	vec_free(&lines->spans);
	free(lines);
}
