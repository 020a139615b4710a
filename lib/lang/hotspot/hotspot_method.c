/* A method leads to its constant part, which holds its bytecode and its table of lines, and from
 * there to its class's constant pool, which holds its name. */
#include "lang/hotspot/hotspot_method.h"

#include "base/hash.h"
#include "base/sort.h"

#define HAS_LINES 1
/* In the table of lines, a byte holds both steps, unless it is this one. */
#define LONG_STEPS 0xff
#define LINE_STEP_BITS 3
#define MAX_LINES_BYTES (64 * KIB)

/* Returns whether there is one. */
static bool put_symbol(const struct vm_build *build, const struct memory *memory, uint64_t symbol,
                       struct buffer *out)
{
	uint64_t len =
		min_u64(hotspot_read_field(build, memory, symbol, SYMBOL_LENGTH), MAX_NAME_BYTES);
	auto_buffer struct buffer storage = { 0 };
	struct cursor bytes =
		memory_read(memory, symbol + hotspot_offset(build, SYMBOL_TEXT), len, &storage);
	struct cursor text = cur_until(&bytes, '\0');

	buffer_put(out, text.at, text.left);
	return text.left;
}

/* In JDK 8, the lowest bit of an entry may be a mark. */
static uint64_t pool_entry(const struct vm_build *build, const struct memory *memory, uint64_t pool,
                           uint64_t index)
{
	return memory_word(memory,
	                   pool + hotspot_offset(build, POOL_BYTES) + index * sizeof(uint64_t)) &
	       ~UINT64_C(1);
}

/* The name of a hidden class, such as a lambda's, ends in its address, which differs in each run.
 */
static bool put_class(const struct vm_build *build, const struct memory *memory, uint64_t class,
                      struct buffer *out)
{
	if (!put_symbol(build, memory, hotspot_read_field(build, memory, class, CLASS_NAME), out))
		return false;

	char *name = buffer_text(out);
	const char *address = strstr(name, "+0x");

	out->len = address ? (size_t)(address - name) : out->len;
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return true;
}

/* Puts the name and the file, each with its NUL. */
static bool put_names(const struct vm_build *build, const struct memory *memory, struct cursor part,
                      struct buffer *out)
{
	uint64_t pool = hotspot_field(build, part, CONSTANT_PART_POOL);
	uint64_t class = hotspot_read_field(build, memory, pool, POOL_HOLDER);
	uint64_t name_index = hotspot_field(build, part, CONSTANT_PART_NAME_INDEX);
	uint64_t file_index = hotspot_read_field(build, memory, pool, POOL_FILE_INDEX) |
	                      hotspot_read_field(build, memory, class, CLASS_FILE_INDEX);
	/* A redefined class has a new pool, and its running methods keep the old one. */
	uint64_t newest_pool = hotspot_read_field(build, memory, class, CLASS_POOL);

	if (!class || !name_index ||
	    (newest_pool != pool &&
	     hotspot_read_field(build, memory, newest_pool, POOL_HOLDER) != class) ||
	    !put_class(build, memory, class, out))
		return false;
	buffer_put_byte(out, '.');
	if (!put_symbol(build, memory, pool_entry(build, memory, pool, name_index), out))
		return false;
	buffer_put_byte(out, '\0');
	if (!file_index ||
	    !put_symbol(build, memory, pool_entry(build, memory, pool, file_index), out))
		buffer_put_text(out, NO_SOURCE);
	buffer_put_byte(out, '\0');
	return true;
}

static int compare_runs(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct line_run *)a)->start,
	                   ((const struct line_run *)b)->start);
}

static void decode_lines(const struct vm_build *build, struct cursor stream,
                         struct java_method *ret)
{
	uint32_t index = 0;
	uint32_t line = 0;

	for (uint8_t steps; (steps = cur_u8(&stream));) {
		if (steps == LONG_STEPS) {
			index += (uint32_t)zigzag_decode(hotspot_compressed(build, &stream));
			line += (uint32_t)zigzag_decode(hotspot_compressed(build, &stream));
		} else {
			index += steps >> LINE_STEP_BITS;
			line += steps % (1 << LINE_STEP_BITS);
		}
		vec_push(&ret->details.lines, (struct line_run){ index, line % (UINT16_MAX + 1) });
	}
	vec_sort(&ret->details.lines, compare_runs, NULL);
	ret->first_line = code_details_line(&ret->details, 0);
}

static void read_lines(const struct vm_build *build, const struct memory *memory,
                       struct cursor part, struct java_method *ret)
{
	uint64_t all_bytes = hotspot_field(build, part, CONSTANT_PART_WORDS) * sizeof(uint64_t);
	uint64_t before = part.left + ret->bytecode_size;
	auto_buffer struct buffer storage = { 0 };

	if ((hotspot_field(build, part, CONSTANT_PART_FLAGS) & HAS_LINES) && all_bytes > before)
		decode_lines(build,
		             memory_read(memory, ret->bytecode + ret->bytecode_size,
		                         min_u64(all_bytes - before, MAX_LINES_BYTES), &storage),
		             ret);
}

static void release(struct fact *fact)
{
	code_details_deinit(&((struct java_method *)fact)->details);
}

static uint64_t identity_of(const struct java_method *method)
{
	uint64_t hash =
		hash_mix(hash_mix(method->names_key, method->bytecode), method->bytecode_size);

	vec_each(run, &method->details.lines)
		hash = hash_mix(hash_mix(hash, run->start), run->line);
	return hash | 1;
}

struct fact *java_method_read(const struct vm_build *build, const struct memory *memory,
                              uint64_t address)
{
	uint64_t part_address = hotspot_read_field(build, memory, address, METHOD_CONSTANT_PART);
	auto_buffer struct buffer storage = { 0 };
	auto_buffer struct buffer names = { 0 };
	struct cursor part = memory_read(memory, part_address,
	                                 hotspot_offset(build, CONSTANT_PART_BYTES), &storage);

	if (part.failed || !put_names(build, memory, part, &names))
		return NULL;

	struct java_method *method = xcalloc(1, sizeof(*method) + names.len);

	memcpy(method->name, names.bytes, names.len);
	method->file = method->name + strlen(method->name) + 1;
	method->names_key = hash_bytes(names.bytes, names.len) | 1;
	method->bytecode = part_address + part.left;
	method->bytecode_size = (uint32_t)hotspot_field(build, part, CONSTANT_PART_CODE_SIZE);
	read_lines(build, memory, part, method);
	method->fact = (struct fact){
		.key = address,
		.identity = identity_of(method),
		.type = FACT_FUNCTION,
		.life = LIFE_WHILE_QUIET,
		.bytes = sizeof(*method) + names.len + code_details_bytes(&method->details),
		.release = release,
	};
	return &method->fact;
}
