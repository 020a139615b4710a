/* Instructions lie in an object on a page of code. Nothing leads from an address to its object, so
 * that is sought backwards, by its map. From V8 11 on, it points at a second object that describes
 * it. That has the data for deoptimisation, which names the function, and then the table of
 * places. Baseline code has its bytecode in place of that data. */
#include "lang/v8/v8_code.h"

#include "lang/v8/v8_function.h"

#define BLOCK_BYTES (4 * KIB)
#define CODE_ALIGNMENT 16
#define USER_ADDRESS_BITS 48
#define LEAST_ADDRESS (64 * KIB)
#define HEADER_BYTES (4 * V8_WORD)
#define CODE_SIZE_IN_V8_11 56
/* The function's place in the data for deoptimisation varies, and the inlined calls follow it. */
#define FIRST_PLACE_OF_FUNCTION 6
#define LAST_PLACE_OF_FUNCTION 7
#define BASELINE_PROLOGUE_BYTES 64
#define MAX_TABLE_BYTES MIB

static bool may_be_object(uint64_t word)
{
	return v8_is_object(word) && word > LEAST_ADDRESS && !(word >> USER_ADDRESS_BITS);
}

static unsigned type_of_instructions(struct v8_heap heap)
{
	return heap.at[heap.at[TYPE_INSTRUCTIONS] ? TYPE_INSTRUCTIONS : TYPE_CODE];
}

/* The last object of instructions that begins in the block at or before `pc`; or 0. */
static uint64_t find_in_block(struct v8_heap heap, struct cursor block, uint64_t start, uint64_t pc)
{
	for (uint64_t at = min_u64(pc - start, BLOCK_BYTES - 1) & -CODE_ALIGNMENT; at < BLOCK_BYTES;
	     at -= CODE_ALIGNMENT) {
		struct cursor header = cur_from(block, at);
		uint64_t map = cur_u64(&header);

		if (may_be_object(map) && may_be_object(cur_u64(&header)) &&
		    v8_type(heap, start + at + V8_TAG) == type_of_instructions(heap))
			return start + at + V8_TAG;
	}
	return 0;
}

/* Without an object, `*searched` is the lowest address that could be read. */
static uint64_t find_object(struct v8_heap heap, uint64_t pc, uint64_t *searched)
{
	auto_buffer struct buffer storage = { 0 };
	uint64_t found = 0;

	*searched = pc - pc % BLOCK_BYTES + BLOCK_BYTES;
	do {
		uint64_t start = *searched - BLOCK_BYTES;
		struct cursor block = memory_read(heap.memory, start, BLOCK_BYTES, &storage);

		if (block.failed)
			break;
		found = find_in_block(heap, block, start, pc);
		*searched = start;
	} while (!found && *searched % V8_PAGE_BYTES);
	return found;
}

static uint64_t description_of(struct v8_heap heap, uint64_t instructions)
{
	return heap.at[TYPE_INSTRUCTIONS] ? v8_field(heap, instructions, V8_WORD) : instructions;
}

/* Older releases have an array of bytes first, for relocation. */
static uint64_t data_at(struct v8_heap heap, uint64_t description)
{
	return v8_type(heap, v8_field(heap, description, V8_WORD)) == heap.at[TYPE_BYTES]
	               ? 2 * V8_WORD
	               : V8_WORD;
}

/* Returns the item's offset, or 0. Newer releases wrap the shared info in another object. */
static uint64_t find_shared(struct v8_heap heap, uint64_t data, uint64_t *ret)
{
	if (v8_small_integer(v8_field(heap, data, ARRAY_LENGTH_AT)) <= LAST_PLACE_OF_FUNCTION)
		return 0;
	for (uint64_t i = FIRST_PLACE_OF_FUNCTION; i <= LAST_PLACE_OF_FUNCTION; i++) {
		*ret = v8_field(heap, data, ARRAY_ITEMS_AT + i * V8_WORD);
		if (v8_type(heap, *ret) != heap.at[TYPE_SHARED])
			*ret = v8_field(heap, *ret, V8_WORD);
		if (v8_type(heap, *ret) == heap.at[TYPE_SHARED])
			return ARRAY_ITEMS_AT + i * V8_WORD;
	}
	return 0;
}

/* Sets its kind and its function. Returns the offset of that in `*data`, or 0. */
static uint64_t find_function(struct v8_heap heap, uint64_t description, uint64_t *data,
                              struct js_code *ret)
{
	*data = v8_field(heap, description, data_at(heap, description));
	ret->kind =
		v8_type(heap, *data) == heap.at[TYPE_BYTECODE] ? JS_CODE_BASELINE : JS_CODE_STUB;

	uint64_t at = ret->kind == JS_CODE_STUB ? find_shared(heap, *data, &ret->shared) : 0;

	if (at) {
		ret->kind = JS_CODE_OPTIMISED;
		ret->function_key = v8_read_function_key(heap, ret->shared);
	}
	return at;
}

/* New code may take the very addresses that old code and its parts had, but not for one function.
 */
uint64_t js_code_identify(const struct vm_build *build, const struct memory *memory, uint64_t start)
{
	struct v8_heap heap = v8_heap_of(build, memory);
	auto_buffer struct buffer storage = { 0 };
	struct cursor header = memory_read(memory, start, HEADER_BYTES, &storage);
	struct js_code code = { .kind = JS_CODE_OFF_HEAP };
	uint64_t data = 0;

	if (header.failed)
		return 0;
	if (v8_type(heap, start + V8_TAG) == type_of_instructions(heap))
		find_function(heap, description_of(heap, start + V8_TAG), &data, &code);
	return hash_seeded(hash_mix(code.function_key, data), header.at, header.left) | 1;
}

static uint64_t table_of_places(struct v8_heap heap, uint64_t description)
{
	return v8_field(heap, description, data_at(heap, description) + V8_WORD);
}

/* Code that names no function need not be a stub. V8 10 empties the data of code that it has
 * deoptimised, and the collector may be moving that data. But no stub has a table of places. */
static bool is_plainly_stub(struct v8_heap heap, uint64_t description, uint64_t data)
{
	uint64_t table = table_of_places(heap, description);
	auto_buffer struct buffer storage = { 0 };

	return !v8_is_moving(heap, description) && !v8_is_moving(heap, data) &&
	       !v8_is_moving(heap, table) &&
	       !v8_read_bytes(heap, table, MAX_TABLE_BYTES, &storage).left;
}

static void read_places(struct v8_heap heap, uint64_t description, uint64_t inlinings,
                        struct js_code *ret)
{
	auto_buffer struct buffer table_storage = { 0 };
	auto_buffer struct buffer inlining_storage = { 0 };
	uint64_t table = table_of_places(heap, description);

	js_places_decode(v8_read_bytes(heap, table, MAX_TABLE_BYTES, &table_storage),
	                 v8_read_bytes(heap, inlinings, MAX_TABLE_BYTES, &inlining_storage),
	                 &ret->places);
}

/* Baseline code first calls a built-in function that makes its frame, and another takes that down.
 */
static bool sweep(const struct vm_build *build, const struct memory *memory, uint64_t size,
                  struct js_code *ret)
{
	bool is_baseline = ret->kind == JS_CODE_BASELINE;
	auto_buffer struct buffer storage = { 0 };
	auto_vec transfer_sites sites = { 0 };
	struct sweep_request request = {
		build->set,
		memory_read(memory, ret->start_pc,
		            is_baseline ? min_u64(size, BASELINE_PROLOGUE_BYTES) : size, &storage),
		.usual = { DEPTH_UNKNOWN, true, true },
	};

	sweep_code(&request, &ret->frames, is_baseline ? &sites : NULL);
	if (sites.len) {
		ret->frames.len = vec_count_up_to(&ret->frames, offset, sites.items->start);
		vec_push(&ret->frames, (struct frame_run){ sites.items->end, request.usual });
	}
	return !request.code.failed && (sites.len || !is_baseline);
}

static bool read_object(const struct vm_build *build, struct v8_heap heap, uint64_t object,
                        struct js_code *ret)
{
	uint64_t description = description_of(heap, object);
	uint64_t size = (uint32_t)v8_field(
		heap, description, heap.at[CODE_SIZE] ? heap.at[CODE_SIZE] : CODE_SIZE_IN_V8_11);
	uint64_t data;
	uint64_t shared_at = find_function(heap, description, &data, ret);

	ret->start_pc = object - V8_TAG +
	                heap.at[heap.at[TYPE_INSTRUCTIONS] ? INSTRUCTIONS_START : CODE_START];
	ret->fact.end = ret->start_pc + size;
	if (size > MAX_VM_CODE_BYTES)
		return false;
	if (shared_at)
		read_places(heap, description, v8_field(heap, data, shared_at + V8_WORD), ret);
	if (ret->kind == JS_CODE_STUB && !is_plainly_stub(heap, description, data))
		ret->kind = JS_CODE_OPTIMISED;
	ret->bytecode = ret->kind == JS_CODE_BASELINE ? (uint32_t)data : 0;
	return sweep(build, heap.memory, size, ret);
}

static void release(struct fact *fact)
{
	struct js_code *code = (struct js_code *)fact;

	code_details_deinit(&code->places);
	vec_free(&code->frames);
}

struct fact *js_code_read(const struct vm_build *build, const struct memory *memory, uint64_t pc)
{
	struct v8_heap heap = v8_heap_of(build, memory);
	struct js_code *code = xcalloc(1, sizeof(*code));
	uint64_t searched;
	uint64_t object = find_object(heap, pc, &searched);
	uint64_t start = object ? object - V8_TAG : searched;

	code->fact = (struct fact){ start,
		                    pc - pc % BLOCK_BYTES + BLOCK_BYTES,
		                    js_code_identify(build, memory, start),
		                    FACT_CODE,
		                    LIFE_UNTIL_READ,
		                    .release = release };
	if ((object && !read_object(build, heap, object, code)) || pc < start ||
	    pc >= code->fact.end || !code->fact.identity ||
	    js_code_identify(build, memory, start) != code->fact.identity) {
		fact_destroy(&code->fact);
		return NULL;
	}
	code->fact.bytes =
		sizeof(*code) + vec_shrink(&code->places.lines) + vec_shrink(&code->frames);
	return &code->fact;
}
