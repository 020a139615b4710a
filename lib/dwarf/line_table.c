/* A line table is stored as a header, which lists directories and files, and a program for a
 * small machine whose registers are an address, a file and a line. Some opcodes emit those
 * registers as a row. Rows come in sequences, each for one piece of code with rising addresses,
 * so a look-up finds the sequence and then searches its rows. */
#include "dwarf/line_table.h"

#define MAX_PATH_PART_BYTES 4096

#define DW_LNCT_path 1
#define DW_LNCT_directory_index 2
#define DW_LNCT_MD5 5
#define DW_FORM_data16 0x1e
#define DW_LNE_end_sequence 1
#define DW_LNE_set_address 2

enum line_opcode {
	DW_LNS_extended = 0,
	DW_LNS_copy = 1,
	DW_LNS_advance_pc = 2,
	DW_LNS_advance_line = 3,
	DW_LNS_set_file = 4,
	DW_LNS_const_add_pc = 8,
	DW_LNS_fixed_advance_pc = 9,
};

struct line_machine {
	struct line_table *table;
	struct dwarf_encoding encoding;
	struct cursor program;
	struct cursor operand_counts; /* of each standard opcode, from 1 on */
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t first_special;
	struct line_row row;
	size_t first_row; /* of the sequence under way */
};

/* Before DWARF 5 both lists count from 1, and end with an empty name. */
static void read_old_list(struct line_machine *machine, struct cursor *header, line_file_list *list)
{
	vec_push(list, (struct line_file){ .name = "" });
	while (dwarf_step(machine->encoding.file, header)) {
		struct line_file file = { .name = cur_string(header) };

		if (!*file.name)
			return;
		if (list == &machine->table->files) {
			file.directory = cur_uleb(header);
			cur_uleb(header); /* time */
			cur_uleb(header); /* size */
		}
		vec_push(list, file);
	}
}

static struct line_file read_file(const struct dwarf_encoding *encoding, struct cursor *header,
                                  struct cursor fields)
{
	struct line_file file = { .name = "" };

	while (fields.left && dwarf_step(encoding->file, header)) {
		uint64_t content = cur_uleb(&fields);
		uint64_t form = cur_uleb(&fields);
		const uint8_t *bytes = header->at;
		struct dwarf_value value = dwarf_read_value(encoding, header, form);

		if (content == DW_LNCT_path)
			file.name = dwarf_string(encoding, value);
		else if (content == DW_LNCT_directory_index && value.kind == VALUE_NUMBER)
			file.directory = value.number;
		else if (content == DW_LNCT_MD5 && form == DW_FORM_data16 && !header->failed)
			file.md5 = bytes;
	}
	return file;
}

static void read_list(struct line_machine *machine, struct cursor *header, line_file_list *list)
{
	if (machine->encoding.version < 5) {
		read_old_list(machine, header, list);
		return;
	}

	unsigned field_count = cur_u8(header);
	struct cursor fields = *header;

	for (unsigned i = 0; i < 2 * field_count; i++)
		cur_uleb(header);
	fields.left -= header->left;

	uint64_t count = cur_uleb(header);

	if (count > header->left)
		cur_fail(header);
	for (uint64_t i = 0; i < count && dwarf_step(machine->encoding.file, header); i++)
		vec_push(list, read_file(&machine->encoding, header, fields));
}

static bool read_header(struct line_machine *machine)
{
	struct dwarf_encoding *encoding = &machine->encoding;
	struct cursor *program = &machine->program;

	encoding->version = cur_u16(program);
	if (encoding->version < 2 || encoding->version > 5)
		return false;
	if (encoding->version >= 5)
		cur_take(program, 2); /* the sizes of an address and of a segment selector */

	struct cursor header = cur_slice(program, cur_uint(program, encoding->offset_size));

	machine->instruction_size = cur_u8(&header);
	if (encoding->version >= 4)
		cur_u8(&header); /* operations in an instruction: more than 1 only for VLIW */
	cur_u8(&header);         /* whether rows start as statements */
	machine->line_base = (int8_t)cur_u8(&header);
	machine->line_range = cur_u8(&header);
	machine->first_special = cur_u8(&header);
	machine->operand_counts = cur_slice(&header, (uint64_t)machine->first_special - 1);
	read_list(machine, &header, &machine->table->directories);
	read_list(machine, &header, &machine->table->files);
	return !header.failed && machine->line_range;
}

static void start_sequence(struct line_machine *machine)
{
	machine->row = (struct line_row){ .file = 1, .line = 1 };
	machine->first_row = machine->table->rows.len;
}

static void end_sequence(struct line_machine *machine)
{
	struct line_table *table = machine->table;
	struct line_sequence sequence = { machine->first_row, table->rows.len };
	struct span span = { .end = machine->row.vaddr, .owner = table->sequences.len };

	if (sequence.first_row < sequence.end_row)
		span.start = table->rows.items[sequence.first_row].vaddr;
	if (dwarf_is_code(machine->encoding.file, span.start)) {
		vec_push(&table->sequences, sequence);
		vec_push(&table->spans, span);
	} else {
		table->rows.len = sequence.first_row;
	}
	start_sequence(machine);
}

static void add_row(struct line_machine *machine)
{
	vec_push(&machine->table->rows, machine->row);
}

static void advance(struct line_machine *machine, uint64_t instructions)
{
	machine->row.vaddr += instructions * machine->instruction_size;
}

static void run_extended(struct line_machine *machine)
{
	struct cursor operation = cur_slice(&machine->program, cur_uleb(&machine->program));
	uint8_t opcode = cur_u8(&operation);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(machine);
	else if (opcode == DW_LNE_set_address)
		machine->row.vaddr = cur_uint(&operation, operation.left);
}

static void run_special(struct line_machine *machine, uint8_t opcode)
{
	int step = opcode - machine->first_special;

	advance(machine, (uint64_t)(step / machine->line_range));
	machine->row.line += (uint32_t)(machine->line_base + step % machine->line_range);
	add_row(machine);
}

static void skip_operands(struct line_machine *machine, uint8_t opcode)
{
	struct cursor count = cur_from(machine->operand_counts, opcode - 1U);

	for (unsigned left = cur_u8(&count); left > 0; left--)
		cur_uleb(&machine->program);
}

static void run_standard(struct line_machine *machine, uint8_t opcode)
{
	struct cursor *program = &machine->program;

	switch (opcode) {
	case DW_LNS_extended:
		run_extended(machine);
		break;
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		advance(machine, cur_uleb(program));
		break;
	case DW_LNS_advance_line:
		machine->row.line += (uint32_t)cur_sleb(program);
		break;
	case DW_LNS_set_file:
		machine->row.file = (uint32_t)cur_uleb(program);
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (255U - machine->first_special) / machine->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->row.vaddr += cur_u16(program);
		break;
	default:
		skip_operands(machine, opcode);
	}
}

void line_table_init(struct line_table *table, const struct dwarf_unit *unit)
{
	struct dwarf_file *file = unit->encoding.file;
	struct cursor section = dwarf_section_from(file, DEBUG_LINE, unit->line_program_off);
	struct line_machine machine = { .table = table, .encoding = unit->encoding };

	*table = (struct line_table){ .unit_directory =
		                              dwarf_string(&unit->encoding, unit->directory) };
	machine.program = dwarf_take_contribution(&section, &machine.encoding);
	if (!read_header(&machine))
		return;
	start_sequence(&machine);
	while (machine.program.left && dwarf_step(file, &machine.program)) {
		uint8_t opcode = cur_u8(&machine.program);

		if (opcode >= machine.first_special)
			run_special(&machine, opcode);
		else
			run_standard(&machine, opcode);
	}
	spans_sort(&table->spans);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t vaddr)
{
	struct span_owners owners;

	if (!spans_find(&table->spans, vaddr, &owners))
		return NULL;

	size_t low = table->sequences.items[owners.first].first_row;
	size_t high = table->sequences.items[owners.first].end_row;

	/* Of several rows at one address, the last describes the instruction there. */
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (table->rows.items[middle].vaddr <= vaddr)
			low = middle;
		else
			high = middle;
	}
	return &table->rows.items[low];
}

static void append_to_path(struct buffer *path, const char *part)
{
	if (*part == '/')
		path->len = 0;
	if (*part && path->len && path->bytes[path->len - 1] != '/')
		buffer_put_byte(path, '/');
	buffer_put(path, part, strnlen(part, MAX_PATH_PART_BYTES));
}

static char *join_path(const struct line_table *table, const struct line_file *file)
{
	auto_buffer struct buffer path = { 0 };
	const char *directory = "";

	if (file->directory < table->directories.len)
		directory = table->directories.items[file->directory].name;
	/* In DWARF 5 the first directory is the unit's own, even if it is relative. */
	if (file->directory || !*directory)
		append_to_path(&path, table->unit_directory);
	append_to_path(&path, directory);
	append_to_path(&path, file->name);
	return cur_dup(buffer_cursor(&path));
}

const char *line_table_path(struct line_table *table, uint64_t file_index)
{
	if (file_index >= table->files.len || !*table->files.items[file_index].name)
		return "";

	struct line_file *file = &table->files.items[file_index];

	if (!file->path)
		file->path = join_path(table, file);
	return file->path;
}

size_t line_table_bytes(const struct line_table *table)
{
	return (table->directories.cap + table->files.cap) * sizeof(struct line_file) +
	       table->rows.cap * sizeof(struct line_row) +
	       table->sequences.cap * sizeof(struct line_sequence) +
	       table->spans.cap * sizeof(struct span);
}

void line_table_deinit(struct line_table *table)
{
	vec_each(file, &table->files)
		free(file->path);
	vec_free(&table->directories);
	vec_free(&table->files);
	vec_free(&table->rows);
	vec_free(&table->sequences);
	vec_free(&table->spans);
}
