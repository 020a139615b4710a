/* kallsyms gives no sizes, so a function runs to the next symbol. What needs care is where a run of
 * code ends: the core kernel marks that with symbols, and a module does not mark it at all. */
#include "kernel/kallsyms.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"

#define MAX_LINE_BYTES (64 * KIB)
#define MAX_LINES (1U << 23)
#define USUAL_LINES 250000
#define USUAL_NAME_BYTES (4 * MIB)
#define MAX_MODULES 8192
/* A longer gap in a module is taken for a hole between two of its allocations. */
#define MAX_MODULE_FUNCTION_BYTES (64 * KIB)
#define SMALLEST_PAGE (4 * KIB)
#define NO_MODULE UINT32_MAX

enum landmark {
	TEXT,
	STEXT,
	ETEXT,
	SINITTEXT,
	EINITTEXT,
	LANDMARK_COUNT
};

static const char *const landmark_names[LANDMARK_COUNT] = {
	"_text", "_stext", "_etext", "_sinittext", "_einittext",
};

struct line {
	uint64_t pc;
	uint8_t type;
	struct cursor name;
	struct cursor module;
};

/* A symbol outside the core kernel. */
struct point {
	uint64_t pc;
	uint32_t module; /* NO_MODULE unless it is a module's code */
	uint32_t entry;
	bool is_lone;
};

struct reader {
	struct kallsyms *kallsyms;
	uint64_t landmarks[LANDMARK_COUNT];
	struct symtab_builder core;
	VEC(struct symtab_builder) modules; /* in step with kallsyms->modules */
	VEC(struct point) points;
	size_t line_count;
};

static bool starts_with(struct cursor name, const char *prefix)
{
	return cur_accept(&name, prefix);
}

static bool has_two_underscores(struct cursor name)
{
	return cur_u16(&name) == ('_' << 8 | '_');
}

static bool is_code(const struct line *line)
{
	return line->type == 't' || line->type == 'T' || line->type == 'w' || line->type == 'W';
}

/* The padding before a function, and the edges of sections, behind which lies more padding. */
static bool names_no_function(struct cursor name)
{
	return has_two_underscores(name) &&
	       (starts_with(name, "__pfx_") || starts_with(name, "__cfi_") ||
	        cur_ends_with(name, "_text_start") || cur_ends_with(name, "_text_end"));
}

/* A real function can have such a name too, so it only loses against its aliases. */
static bool looks_like_marker(struct cursor name)
{
	return has_two_underscores(name) &&
	       (cur_ends_with(name, "_start") || cur_ends_with(name, "_end") ||
	        cur_ends_with(name, "_begin") || starts_with(name, "__start_") ||
	        starts_with(name, "__stop_") || starts_with(name, "__end_"));
}

static enum symbol_rank rank_of(const struct line *line)
{
	if (looks_like_marker(line->name))
		return SYMBOL_MARKER;
	if (line->type == 'w' || line->type == 'W')
		return SYMBOL_WEAK;
	return line->type == 'T' ? SYMBOL_GLOBAL : SYMBOL_LOCAL;
}

/* Its size is a placeholder until all lines are read. */
static void add_line(struct symtab_builder *builder, const struct line *line)
{
	struct symbol_candidate candidate = {
		.start = line->pc,
		.size = is_code(line) && !names_no_function(line->name),
		.is_open_ended = true,
	};

	if (candidate.size)
		candidate.rank = rank_of(line);
	symtab_add(builder, candidate, line->name);
}

static void add_core_line(struct reader *reader, struct line *line)
{
	bool may_be_landmark = cur_peek(&line->name) == '_' && !has_two_underscores(line->name);

	for (size_t i = 0; i < LANDMARK_COUNT && may_be_landmark; i++) {
		if (cur_equals(line->name, landmark_names[i])) {
			reader->landmarks[i] = line->pc;
			line->name = cur_of_text("");
		}
	}
	add_line(&reader->core, line);
}

/* A module's lines come together, so only the last one can be the same. */
static uint32_t find_or_add_module(struct reader *reader, struct cursor name)
{
	struct kallsyms *kallsyms = reader->kallsyms;
	uint32_t count = (uint32_t)kallsyms->modules.len;

	if (count && cur_equals(name, kallsyms->modules.items[count - 1].name))
		return count - 1;
	if (count == MAX_MODULES)
		return NO_MODULE;
	vec_push(&kallsyms->modules, (struct kernel_module){ .name = cur_dup(name) });
	vec_push(&reader->modules, (struct symtab_builder){ 0 });
	return count;
}

/* BPF programs lie among seccomp filters, which are not listed, so nothing says where one ends.
 * The kernel's other pseudo-modules list single pages, with anyone's between them. */
static void add_module_line(struct reader *reader, const struct line *line)
{
	struct point point = { .pc = line->pc,
		               .module = NO_MODULE,
		               .is_lone = starts_with(line->module, "[__builtin__") };

	if (is_code(line) && !cur_equals(line->module, "[bpf]"))
		point.module = find_or_add_module(reader, line->module);
	if (point.module != NO_MODULE) {
		struct symtab_builder *builder = &reader->modules.items[point.module];

		point.entry = (uint32_t)builder->entries.len;
		add_line(builder, line);
		if (builder->has_overflowed)
			return;
	}
	vec_push(&reader->points, point);
}

static void parse_line(struct reader *reader, struct cursor text)
{
	struct line line = { .pc = cur_number(&text, 16) };
	struct cursor type = cur_word(&text);

	line.type = cur_peek(&type);
	line.name = cur_word(&text);
	line.module = cur_word(&text);
	if (!line.pc || type.left != 1 || !line.name.left)
		return;
	/* Arm's mapping symbols and local labels lie within functions. */
	if (cur_peek(&line.name) == '$' || cur_peek(&line.name) == '.')
		return;
	if (line.module.left)
		add_module_line(reader, &line);
	else
		add_core_line(reader, &line);
}

/* Leaves an unfinished line in the buffer. */
static void parse_whole_lines(struct reader *reader, struct buffer *text)
{
	const uint8_t *last_newline = memrchr(text->bytes, '\n', text->len);
	size_t whole = last_newline ? (size_t)(last_newline - text->bytes) + 1 : 0;

	for (struct cursor lines = cur_make(text->bytes, whole); lines.left; reader->line_count++)
		parse_line(reader, cur_until(&lines, '\n'));
	vec_shift(text->bytes, &text->len, 0, whole, 0, 1);
}

/* A last line without its newline is left out: its name may be cut. */
static int read_lines(struct reader *reader, int fd, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	while (text.len <= MAX_LINE_BYTES && reader->line_count <= MAX_LINES) {
		size_t room = MAX_LINE_BYTES + 1 - text.len;
		ssize_t got = read(fd, buffer_room(&text, room), room);

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return err_set(err, errno, "reading the kernel's symbols");
		if (got > 0) {
			text.len += (size_t)got;
			parse_whole_lines(reader, &text);
		}
	}
	return err_set(err, 0, "the text is too long to be a list of kernel symbols");
}

static void limit_entry(struct symtab_entry *entry, uint64_t size)
{
	if (entry->symbol.size)
		entry->symbol.size = (uint32_t)min_u64(size, UINT32_MAX);
}

static uint64_t left_in_range(uint64_t pc, uint64_t start_pc, uint64_t end_pc)
{
	return start_pc && pc >= start_pc && pc < end_pc ? end_pc - pc : 0;
}

static void limit_core(struct reader *reader)
{
	const uint64_t *marks = reader->landmarks;
	uint64_t end_pc = marks[ETEXT];

	/* Without _etext, nothing says where the last function ends. */
	vec_each(entry, &reader->core.entries) {
		if (!marks[ETEXT] && entry->symbol.size)
			end_pc = max_u64(end_pc, entry->symbol.start);
	}
	vec_each(entry, &reader->core.entries) {
		uint64_t pc = entry->symbol.start;

		limit_entry(entry, max_u64(left_in_range(pc, reader->kallsyms->text_pc, end_pc),
		                           left_in_range(pc, marks[SINITTEXT], marks[EINITTEXT])));
	}
}

static int compare_points(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct point *)a)->pc, ((const struct point *)b)->pc);
}

/* Nothing says where the last function of a run of code ends. It gets the rest of its page, since
 * the next page may belong to another module. */
static uint64_t reach_of(const struct point *point, const struct point *next)
{
	uint64_t gap = next ? next->pc - point->pc : UINT64_MAX;

	if (next && next->module == point->module && !point->is_lone &&
	    gap <= MAX_MODULE_FUNCTION_BYTES)
		return gap;
	return min_u64(gap, SMALLEST_PAGE - point->pc % SMALLEST_PAGE);
}

static void limit_modules(struct reader *reader)
{
	const struct point *next = NULL;

	vec_sort(&reader->points, compare_points, NULL);
	for (size_t i = reader->points.len; i-- > 0;) {
		const struct point *point = &reader->points.items[i];

		if (i + 1 < reader->points.len && point[1].pc != point->pc)
			next = &point[1];
		if (point->module != NO_MODULE)
			limit_entry(
				&reader->modules.items[point->module].entries.items[point->entry],
				reach_of(point, next));
	}
}

static int finish_tables(struct reader *reader, struct error *err)
{
	struct kallsyms *kallsyms = reader->kallsyms;

	kallsyms->text_pc = reader->landmarks[reader->landmarks[TEXT] ? TEXT : STEXT];
	kallsyms->stext_pc = reader->landmarks[STEXT];
	limit_core(reader);
	limit_modules(reader);
	for (size_t i = 0; i < reader->modules.len; i++) {
		struct kernel_module *module = &kallsyms->modules.items[i];

		if (symtab_finish(&reader->modules.items[i], &module->table, err) < 0)
			return -1;
		module->table.is_full = true;
		if (module->table.symbols.len)
			module->start_pc = module->table.symbols.items[0].start;
	}
	reader->core.is_full = kallsyms->text_pc != 0;
	return symtab_finish(&reader->core, &kallsyms->core, err);
}

int kallsyms_read(struct kallsyms *kallsyms, int fd, struct error *err)
{
	struct reader reader = { .kallsyms = kallsyms };

	*kallsyms = (struct kallsyms){ 0 };
	symtab_expect(&reader.core, USUAL_LINES, USUAL_NAME_BYTES);

	int status = read_lines(&reader, fd, err) < 0 ? -1 : finish_tables(&reader, err);

	symtab_builder_deinit(&reader.core);
	vec_each(builder, &reader.modules)
		symtab_builder_deinit(builder);
	vec_free(&reader.modules);
	vec_free(&reader.points);
	if (status < 0)
		kallsyms_deinit(kallsyms);
	return status;
}

const struct symbol *kallsyms_find(const struct kallsyms *kallsyms, uint64_t pc,
                                   const struct kernel_module **ret_module)
{
	const struct symbol *symbol = symtab_find(&kallsyms->core, pc);

	*ret_module = NULL;
	for (size_t i = 0; !symbol && i < kallsyms->modules.len; i++) {
		symbol = symtab_find(&kallsyms->modules.items[i].table, pc);
		if (symbol)
			*ret_module = &kallsyms->modules.items[i];
	}
	return symbol;
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
	vec_each(module, &kallsyms->modules) {
		free(module->name);
		symtab_deinit(&module->table);
	}
	vec_free(&kallsyms->modules);
	symtab_deinit(&kallsyms->core);
	kallsyms->text_pc = 0;
}
