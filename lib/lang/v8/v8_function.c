#include "lang/v8/v8_function.h"

#define SHARED_DATA_AT V8_WORD
#define LENGTH_AT V8_WORD
#define OLD_PLACES_AT (4 * V8_WORD)
#define LINE_OFFSET_AFTER_NAME V8_WORD
#define MAX_TABLE_BYTES (256 * KIB)
#define MAX_SOURCE_UNITS (64 * MIB)
#define MAX_LINES (1 << 20)
#define IS_IN_YOUNG_SPACE 0x18

/* A scope has its flags, two counts, its variables and then optional parts. From V8 12.9 on, its
 * place in the script comes before the variables, and not after its names. */
#define SCOPE_FLAGS_AT V8_WORD
#define SCOPE_VARIABLES_AT (3 * V8_WORD)
#define SCOPE_EARLY_START_AT (4 * V8_WORD)
#define FIRST_VARIABLE_WITHOUT_START 3
#define MAX_LISTED_NAMES 75
#define HAS_CLASS_VARIABLE (1 << 10)
#define HAS_OWN_NAME (3 << 12)
#define HAS_INFERRED_NAME (1 << 14)

/* A place has a flag, an offset plus one, and the number of an inlined call plus one. */
#define PLACE_OFFSET_BITS 30
#define PLACE_INLINING_BITS 16
#define INLINING_BYTES 16
#define MAX_INLINING_DEPTH 64

static uint32_t offset_of_place(uint64_t place, struct cursor inlinings)
{
	for (size_t depth = 0; depth < MAX_INLINING_DEPTH; depth++) {
		uint64_t inlining = (place >> (1 + PLACE_OFFSET_BITS)) % (1 << PLACE_INLINING_BITS);
		struct cursor call = cur_from(inlinings, (inlining - 1) * INLINING_BYTES);

		if (!inlining)
			return place & 1 ? 0 : (place >> 1) % (1 << PLACE_OFFSET_BITS);
		place = cur_u64(&call);
	}
	return 0;
}

/* The sign of a step in the code marks a statement. */
void js_places_decode(struct cursor table, struct cursor inlinings, struct code_details *ret)
{
	uint64_t offset = UINT64_MAX;
	uint64_t place = 0;

	while (table.left) {
		offset += cur_uleb(&table) >> 1;
		place += zigzag_decode(cur_uleb(&table));
		if (!table.failed && offset != UINT64_MAX)
			code_details_add_line(ret, offset, offset_of_place(place, inlinings));
	}
}

/* Once a function has baseline code, that stands in its bytecode's place, and leads to it. */
static uint64_t bytecode_of(struct v8_heap heap, uint64_t shared)
{
	uint64_t data = v8_field(heap, shared, SHARED_DATA_AT);

	for (uint64_t at = 0; at <= 2 * V8_WORD; at += V8_WORD) {
		uint64_t found = at ? v8_field(heap, data, at) : data;

		if (v8_type(heap, found) == heap.at[TYPE_BYTECODE])
			return found;
	}
	return 0;
}

/* Older pages begin with their size, and have their flags next. */
static bool is_young(struct v8_heap heap, uint64_t object)
{
	uint64_t page = object & -V8_PAGE_BYTES;
	uint64_t flags = memory_word(heap.memory, page);

	return (flags == V8_PAGE_BYTES ? memory_word(heap.memory, page + V8_WORD) : flags) &
	       IS_IN_YOUNG_SPACE;
}

uint64_t js_closure_identify(struct v8_heap heap, uint64_t closure)
{
	uint64_t key =
		v8_read_function_key(heap, v8_field(heap, closure, heap.at[FUNCTION_SHARED]));

	return key ? key ^ (uint64_t)is_young(heap, closure) << 1 : 0;
}

struct fact *js_closure_read(struct v8_heap heap, uint64_t address)
{
	struct js_closure closure = { .shared = v8_field(heap, address, heap.at[FUNCTION_SHARED]) };

	if (v8_type(heap, closure.shared) != heap.at[TYPE_SHARED])
		return NULL;
	closure.function_key = v8_read_function_key(heap, closure.shared);
	closure.bytecode = (uint32_t)bytecode_of(heap, closure.shared);
	closure.is_young = is_young(heap, address);
	closure.fact = (struct fact){ address,
		                      0,
		                      closure.function_key ^ (uint64_t)closure.is_young << 1,
		                      FACT_CLOSURE,
		                      LIFE_UNTIL_READ,
		                      .bytes = sizeof(closure) };
	return closure.function_key ? xmemdup(&closure, sizeof(closure)) : NULL;
}

/* While a debugger looks at a function, older releases put a record in between. */
static uint64_t script_of(struct v8_heap heap, uint64_t shared)
{
	uint64_t holder = v8_field(heap, shared, heap.at[SHARED_SCRIPT]);

	for (uint64_t at = 0; at <= 3 * V8_WORD; at += V8_WORD) {
		uint64_t found = at ? v8_field(heap, holder, at) : holder;

		if (v8_type(heap, found) == heap.at[TYPE_SCRIPT])
			return found;
	}
	return 0;
}

/* Each of a process's isolates numbers its scripts from 1. Gives 0 if it cannot be read now. */
static uint64_t key_of_script(struct v8_heap heap, uint64_t script, struct buffer *file)
{
	uint64_t source = v8_field(heap, script, heap.at[SCRIPT_SOURCE]);
	uint64_t id = v8_field(heap, script, heap.at[SCRIPT_LINE_ENDS] + ID_AFTER_LINE_ENDS);
	uint64_t length = memory_uint(heap.memory, source - V8_TAG + heap.at[STRING_LENGTH],
	                              sizeof(uint32_t));

	if (!v8_put_string(heap, v8_field(heap, script, heap.at[SCRIPT_NAME]), file))
		return 0;
	if (!file->len)
		buffer_put_text(file, "[eval]");
	return hash_seeded(id ^ length, file->bytes, file->len) | 1;
}

/* Appends the function's own name, or else the one that V8 inferred, and sets where it starts in
 * its script, plus one. Returns false if it cannot be read now. */
static bool read_scope(struct v8_heap heap, uint64_t scope, struct buffer *name, uint32_t *start)
{
	uint64_t flags = v8_field(heap, scope, SCOPE_FLAGS_AT);
	uint64_t variables = (uint32_t)v8_small_integer(v8_field(heap, scope, SCOPE_VARIABLES_AT));
	uint64_t slots = heap.at[SCOPE_FIRST_VARIABLE] + variables +
	                 (variables < MAX_LISTED_NAMES ? variables : 1);

	flags = (uint32_t)flags ? (uint32_t)flags : flags >> 32;

	uint64_t own_at = SCOPE_FLAGS_AT + (slots + !!(flags & HAS_CLASS_VARIABLE)) * V8_WORD;
	uint64_t inferred_at = own_at + (flags & HAS_OWN_NAME ? 2 * V8_WORD : 0);
	uint64_t start_at = inferred_at + (flags & HAS_INFERRED_NAME ? V8_WORD : 0);

	if ((flags & HAS_OWN_NAME) && !v8_put_string(heap, v8_field(heap, scope, own_at), name))
		return false;
	if (!name->len && (flags & HAS_INFERRED_NAME) &&
	    !v8_put_string(heap, v8_field(heap, scope, inferred_at), name))
		return false;
	if (heap.at[SCOPE_FIRST_VARIABLE] > FIRST_VARIABLE_WITHOUT_START)
		start_at = SCOPE_EARLY_START_AT;
	*start = (uint32_t)v8_small_integer(v8_field(heap, scope, start_at)) + 1;
	return true;
}

static void read_places(struct v8_heap heap, uint64_t bytecode, struct js_function *ret)
{
	uint64_t at =
		heap.at[BYTECODE_WRAPPER] ? heap.at[BYTECODE_WRAPPER] + V8_WORD : OLD_PLACES_AT;
	auto_buffer struct buffer storage = { 0 };

	ret->bytecode_size = (uint32_t)v8_small_integer(v8_field(heap, bytecode, LENGTH_AT));
	js_places_decode(
		v8_read_bytes(heap, v8_field(heap, bytecode, at), MAX_TABLE_BYTES, &storage),
		cur_make(NULL, 0), &ret->places);
}

static void release_function(struct fact *fact)
{
	code_details_deinit(&((struct js_function *)fact)->places);
}

static struct js_function *make_function(struct v8_heap heap, uint64_t shared, uint64_t script)
{
	uint64_t scope = v8_field(heap, shared, heap.at[SHARED_NAME]);
	auto_buffer struct buffer names = { 0 };
	auto_buffer struct buffer file = { 0 };
	uint32_t start = 0;
	bool is_read = v8_type(heap, scope) == heap.at[TYPE_SCOPE]
	                       ? read_scope(heap, scope, &names, &start)
	                       : v8_put_string(heap, scope, &names);
	uint64_t script_key = key_of_script(heap, script, &file);
	struct cursor path = buffer_cursor(&file);

	if (!is_read || !script_key)
		return NULL;
	cur_accept(&path, "file://");
	buffer_printf(&names, "%s%c%.*s%c", names.len ? "" : "(anonymous)", 0, CUR_ARGS(path), 0);

	struct js_function *function = xmalloc(sizeof(*function) + names.len);

	*function = (struct js_function){ { .bytes = names.len },
		                          hash_bytes(names.bytes, names.len) | 1,
		                          script,
		                          script_key,
		                          .start = start };
	memcpy(function->name, names.bytes, names.len);
	function->file = function->name + strlen(function->name) + 1;
	read_places(heap, bytecode_of(heap, shared), function);
	return function;
}

static struct js_function *read_function_once(struct v8_heap heap, uint64_t shared, uint64_t key)
{
	if (v8_read_function_key(heap, shared) != key ||
	    v8_type(heap, shared) != heap.at[TYPE_SHARED] ||
	    v8_is_moving(heap, v8_field(heap, shared, heap.at[SHARED_SCRIPT])) ||
	    v8_is_moving(heap, v8_field(heap, shared, SHARED_DATA_AT)))
		return NULL;

	uint64_t script = script_of(heap, shared);
	struct js_function *function =
		script ? make_function(heap, shared, script) : xcalloc(1, sizeof(*function));

	if (!function)
		return NULL;
	function->fact = (struct fact){ key,
		                        0,
		                        key,
		                        FACT_FUNCTION,
		                        LIFE_ENDLESS,
		                        function->fact.bytes + sizeof(*function) +
		                                code_details_bytes(&function->places),
		                        .release = release_function };
	return function;
}

/* It is kept for good, and the collector may move a name while it is read. So two reads must agree.
 */
struct fact *js_function_read(struct v8_heap heap, uint64_t shared, uint64_t key)
{
	struct js_function *first = read_function_once(heap, shared, key);
	struct js_function *second = read_function_once(heap, shared, key);
	bool agree = first && second && first->names_key == second->names_key &&
	             first->start == second->start && v8_read_function_key(heap, shared) == key;

	fact_destroy((struct fact *)first);
	if (agree)
		return &second->fact;
	fact_destroy((struct fact *)second);
	return NULL;
}

struct line_scan {
	struct js_script *script;
	uint32_t offset;
	uint64_t last_unit;
};

static void find_lines(void *context, struct cursor units, size_t width)
{
	struct line_scan *scan = context;
	struct js_script *script = scan->script;

	while (units.left && script->lines.len < MAX_LINES) {
		uint64_t unit = width == 1 ? cur_u8(&units) : cur_u16(&units);

		scan->offset++;
		if (unit == '\n' && scan->last_unit == '\r')
			script->lines.len--;
		if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
			vec_push(&script->lines, (struct line_start){ scan->offset });
		scan->last_unit = unit;
	}
}

static void release_script(struct fact *fact)
{
	vec_free(&((struct js_script *)fact)->lines);
}

/* V8 makes its own table of lines only when it is asked for one. A script that is too long, or
 * whose text is out of reach, has no lines. */
struct fact *js_script_read(struct v8_heap heap, uint64_t address, uint64_t key)
{
	uint64_t source = v8_field(heap, address, heap.at[SCRIPT_SOURCE]);
	auto_buffer struct buffer file = { 0 };

	if (key_of_script(heap, address, &file) != key)
		return NULL;

	struct js_script *script = xcalloc(1, sizeof(*script));
	struct line_scan scan = { .script = script };

	script->first_line = v8_small_integer(
		v8_field(heap, address, heap.at[SCRIPT_NAME] + LINE_OFFSET_AFTER_NAME));
	vec_push(&script->lines, (struct line_start){ 0 });
	if (!v8_read_string(heap, source, MAX_SOURCE_UNITS, find_lines, &scan) ||
	    scan.offset == MAX_SOURCE_UNITS || script->lines.len == MAX_LINES)
		script->lines.len = 0;
	script->fact = (struct fact){ key,
		                      0,
		                      key,
		                      FACT_SCRIPT,
		                      LIFE_ENDLESS,
		                      sizeof(*script) + vec_shrink(&script->lines),
		                      .release = release_script };
	if (!v8_is_moving(heap, source) &&
	    v8_field(heap, address, heap.at[SCRIPT_SOURCE]) == source)
		return &script->fact;
	fact_destroy(&script->fact);
	return NULL;
}

uint32_t js_script_line(const struct js_script *script, uint32_t place)
{
	int64_t count = place ? (int64_t)vec_count_up_to(&script->lines, offset, place - 1) : 0;
	int64_t line = count + script->first_line;

	return count && line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
