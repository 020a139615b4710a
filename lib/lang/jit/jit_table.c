#include "lang/jit/jit_table.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/number.h"

#define PAGE_BITS 12
#define MAX_CODE_BYTES (64 * MIB)
#define MAX_NAME_BYTES KIB
#define MAX_TABLE_BYTES (64 * MIB)
/* Bounds the time of one look-up. */
#define MAX_CODES_SEARCHED 4096
/* A page's slot in the hash map, its list, and the allocator's share. */
#define PAGE_OVERHEAD_BYTES 256

#define DUMP_MAGIC 0x4A695444
#define DUMP_HEADER_BYTES 40
#define DUMP_TIMES_ARE_CYCLES 1
#define RECORD_HEADER_BYTES 16
#define RECORD_LOAD 0
#define RECORD_MOVE 1
/* All that is used of a record lies in this many bytes. */
#define RECORD_HEAD_BYTES (56 + MAX_NAME_BYTES)

typedef VEC(struct jit_code) code_list;

static void add_to_page(struct jit_table *table, uint64_t page, struct jit_code code)
{
	code_list *codes = map_get(&table->pages, page);

	if (!codes) {
		codes = xcalloc(1, sizeof(*codes));
		map_put(&table->pages, page, codes);
		table->bytes += PAGE_OVERHEAD_BYTES;
	}
	vec_push(codes, code);
	table->bytes += sizeof(code);
}

static uint32_t add_name(struct jit_table *table, struct cursor name)
{
	uint32_t at = (uint32_t)table->names.len;

	buffer_put(&table->names, name.at, min_u64(name.left, MAX_NAME_BYTES));
	buffer_put_byte(&table->names, 0);
	table->bytes += table->names.len - at;
	return at;
}

static void add_code(struct jit_table *table, uint64_t start_pc, uint64_t size, uint64_t time,
                     struct cursor name)
{
	if (!size || size > MAX_CODE_BYTES || size > UINT64_MAX - start_pc || !cur_peek(&name))
		return;

	struct jit_code code = { start_pc, time ? time : table->listed_since,
		                 time ? 0 : table->listed_by, (uint32_t)size,
		                 add_name(table, name) };
	uint64_t last_page = (start_pc + size - 1) >> PAGE_BITS;

	for (uint64_t page = start_pc >> PAGE_BITS; page <= last_page; page++)
		add_to_page(table, page, code);
	if (!budget_allows(BUDGET_JIT_NAMES, MAX_TABLE_BYTES, table->bytes))
		table->gap = JIT_GAP_TOO_LARGE;
}

static bool take_hex(struct cursor *line, uint64_t *ret)
{
	struct cursor word = cur_word(line);

	cur_accept(&word, "0x");
	*ret = cur_number(&word, 16);
	return !word.failed && !word.left;
}

static void add_line(struct jit_table *table, struct cursor line)
{
	uint64_t start_pc;
	uint64_t size;

	if (line.left && line.at[line.left - 1] == '\r')
		line.left--;
	if (!take_hex(&line, &start_pc) || !take_hex(&line, &size))
		return;
	cur_skip_blanks(&line);
	add_code(table, start_pc, size, 0, line);
}

uint64_t jit_table_add_map(struct jit_table *table, struct cursor text)
{
	uint64_t done = 0;

	while (text.left && !table->gap) {
		size_t left = text.left;
		struct cursor line = cur_until(&text, '\n');

		if (line.left == left)
			break;
		add_line(table, line);
		done += line.left + 1;
	}
	return done;
}

static uint64_t take_dump_header(struct jit_table *table, struct cursor bytes)
{
	struct cursor header = cur_slice(&bytes, DUMP_HEADER_BYTES);
	uint32_t magic = cur_u32(&header);

	cur_u32(&header); /* the version */

	uint32_t size = cur_u32(&header);

	cur_take(&header, 20); /* the machine, padding, the pid and a time */
	table->has_times = !(cur_u64(&header) & DUMP_TIMES_ARE_CYCLES);
	if (header.failed)
		return 0;
	table->has_header = true;
	if (magic != DUMP_MAGIC || size < DUMP_HEADER_BYTES)
		table->gap = JIT_GAP_DAMAGED;
	return size;
}

static void add_load(struct jit_table *table, struct cursor body, uint64_t time)
{
	uint64_t start_pc = cur_u64(&body);
	uint64_t size = cur_u64(&body);

	cur_u64(&body); /* the index */
	if (!body.failed)
		add_code(table, start_pc, size, time, cur_until(&body, '\0'));
}

static void add_move(struct jit_table *table, struct cursor body, uint64_t time)
{
	uint64_t old_pc = cur_u64(&body);
	uint64_t new_pc = cur_u64(&body);
	uint64_t size = cur_u64(&body);
	const struct jit_code *old = jit_table_find(table, old_pc, UINT64_MAX);

	if (body.failed || !old)
		return;

	/* Adding a name moves the others. */
	auto_free char *name = xstrdup(jit_table_name(table, old));

	add_code(table, new_pc, size, time, cur_of_text(name));
}

/* Returns the record's size, or 0 if too little of it is there. */
static uint64_t take_record(struct jit_table *table, struct cursor bytes, uint64_t now)
{
	uint32_t kind = cur_u32(&bytes);
	uint32_t size = cur_u32(&bytes);
	uint64_t time = cur_u64(&bytes);

	if (!bytes.failed && size < RECORD_HEADER_BYTES) {
		table->gap = JIT_GAP_DAMAGED;
		return 0;
	}

	struct cursor body =
		cur_slice(&bytes, min_u64(size, RECORD_HEAD_BYTES) - RECORD_HEADER_BYTES);

	if (bytes.failed)
		return 0;
	if (!table->has_times || time > now)
		time = 0;
	cur_take(&body, 16); /* the pid, the tid and a second address */
	if (kind == RECORD_LOAD)
		add_load(table, body, time);
	else if (kind == RECORD_MOVE)
		add_move(table, body, time);
	return size;
}

uint64_t jit_table_add_dump(struct jit_table *table, struct cursor bytes, uint64_t now)
{
	uint64_t done = 0;

	while (done < bytes.left && !table->gap) {
		struct cursor rest = cur_from(bytes, done);
		uint64_t size = table->has_header ? take_record(table, rest, now)
		                                  : take_dump_header(table, rest);

		if (!size)
			break;
		done += size;
	}
	return done;
}

static bool holds(const struct jit_code *code, uint64_t pc, uint64_t time)
{
	return pc - code->start_pc < code->size && code->time <= time;
}

const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t pc, uint64_t time)
{
	const code_list *codes = map_get(&table->pages, pc >> PAGE_BITS);

	if (!codes || table->gap)
		return NULL;
	for (size_t age = 0; age < min_u64(codes->len, MAX_CODES_SEARCHED); age++) {
		const struct jit_code *code = &codes->items[codes->len - 1 - age];

		if (holds(code, pc, time))
			return code;
	}
	return NULL;
}

bool jit_table_has_rival(const struct jit_table *table, uint64_t pc, uint64_t time,
                         const struct jit_code *code)
{
	const code_list *codes = map_get(&table->pages, pc >> PAGE_BITS);

	if (codes->len > MAX_CODES_SEARCHED)
		return true;
	vec_each(other, codes) {
		if (holds(other, pc, time) &&
		    strcmp(jit_table_name(table, other), jit_table_name(table, code)) != 0)
			return true;
	}
	return false;
}

const char *jit_table_name(const struct jit_table *table, const struct jit_code *code)
{
	return (const char *)table->names.bytes + code->name_at;
}

void jit_table_deinit(struct jit_table *table)
{
	map_each(slot, &table->pages) {
		code_list *codes = slot->value;

		vec_free(codes);
		free(codes);
	}
	map_deinit(&table->pages);
	buffer_deinit(&table->names);
	*table = (struct jit_table){ 0 };
}
