#include "lang/hotspot/hotspot_code.h"

#include "base/hash.h"

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_HOPS 512
#define MAX_BLOB_BYTES (64 * MIB)
#define MAX_DEBUG_BYTES (4 * MIB)
#define MAX_METHODS 8192
#define BLOB_NAME_BYTES 16
#define VALUE_LISTS_OF_A_SCOPE 3

/* A blob while it is read. */
struct blob {
	const struct vm_build *build;
	const struct memory *memory;
	uint64_t address;
	struct cursor header;
	struct java_code *code;
	struct cursor scopes;
	uint64_t metadata;
	struct map scope_ids; /* by the hash of a scope; each is an index, plus one */
	struct map methods;   /* by index in the metadata */
};

/* Each byte of the segment map says how far back to look for the start of its block. */
static uint64_t find_blob(const struct vm_build *build, const struct memory *memory, uint64_t pc)
{
	const uint64_t *values = build->values;
	size_t heap = hotspot_heap_of(build, pc);

	if (heap == MAX_CODE_HEAPS)
		return 0;

	uint64_t segment = (pc - values[HEAP_STARTS + heap]) >> values[SEGMENT_BITS];

	for (size_t hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
		uint64_t back = memory_uint(memory, values[HEAP_SEGMENT_MAPS + heap] + segment, 1);

		if (!back)
			return values[HEAP_STARTS + heap] + (segment << values[SEGMENT_BITS]) +
			       hotspot_offset(build, BLOCK_BYTES);
		if (back == FREE_SEGMENT || back > segment)
			break;
		segment -= back;
	}
	return 0;
}

/* As much as a compiled method's header takes, whatever the blob is. Fails if its block is free. */
static struct cursor read_header(const struct vm_build *build, const struct memory *memory,
                                 uint64_t blob, struct buffer *storage)
{
	uint64_t before = hotspot_offset(build, BLOCK_BYTES);
	struct cursor block = memory_read(memory, blob - before,
	                                  before + hotspot_offset(build, NMETHOD_BYTES), storage);

	if (!hotspot_field(build, block, BLOCK_IS_USED))
		cur_fail(&block);
	return cur_from(block, before);
}

/* No two compiled methods have one id. A stub may have anything in that place, and so may be read
 * again for no reason. */
static uint64_t identity_of(const struct vm_build *build, struct cursor header)
{
	uint64_t hash = hash_mix(hotspot_field(build, header, BLOB_SIZE) << 32,
	                         hotspot_field(build, header, NMETHOD_ID));

	return header.failed ? 0 : hash_mix(hash, hotspot_field(build, header, BLOB_NAME)) | 1;
}

uint64_t java_code_identify(const struct vm_build *build, const struct memory *memory,
                            uint64_t blob)
{
	auto_buffer struct buffer storage = { 0 };

	return identity_of(build, read_header(build, memory, blob, &storage));
}

static uint64_t field(const struct blob *blob, enum hotspot_value which)
{
	return hotspot_field(blob->build, blob->header, which);
}

/* Of a field that is an address in some releases, and an offset from `base` in others. */
static uint64_t address_in(const struct blob *blob, enum hotspot_value which, uint64_t base)
{
	return field(blob, which) +
	       (hotspot_size(blob->build, which) == sizeof(uint64_t) ? 0 : base);
}

/* The list of the methods that scopes name has moved twice: in JDK 23 and in JDK 25. */
static uint64_t find_metadata(const struct blob *blob)
{
	if (field(blob, BLOB_MUTABLE_DATA))
		return field(blob, BLOB_MUTABLE_DATA) + field(blob, BLOB_RELOCATION_BYTES);
	return blob->address + field(blob, NMETHOD_METADATA_OFFSET) +
	       (blob->build->values[NMETHOD_IMMUTABLE_DATA] ? field(blob, BLOB_DATA_OFFSET) : 0);
}

/* The index counts from 1. */
static uint64_t method_at(struct blob *blob, uint32_t index)
{
	uint64_t method = (uint64_t)map_get(&blob->methods, index);

	if (method || !index || index > MAX_METHODS)
		return method;
	method = memory_word(blob->memory, blob->metadata + (index - 1) * sizeof(uint64_t));
	if (method)
		map_put(&blob->methods, index, (void *)method);
	return method;
}

/* A scope begins with its caller's offset, which is lower than its own. */
static uint32_t caller_offset(const struct blob *blob, uint32_t offset)
{
	struct cursor stream = cur_from(blob->scopes, offset);

	return hotspot_compressed(blob->build, &stream);
}

/* Scopes that differ only in their variables become one. */
static uint16_t add_scope(struct blob *blob, uint32_t offset, uint16_t caller, bool *has_values)
{
	scope_list *scopes = &blob->code->scopes;
	struct cursor stream = cur_from(blob->scopes, offset);

	hotspot_compressed(blob->build, &stream);

	struct scope scope = { method_at(blob, hotspot_compressed(blob->build, &stream)), caller,
		               caller == NO_SCOPE ? 0 : scopes->items[caller].depth + 1, 0 };

	scope.index = (int32_t)(hotspot_compressed(blob->build, &stream) - 1);
	for (unsigned i = 0; i < VALUE_LISTS_OF_A_SCOPE; i++)
		*has_values |= hotspot_compressed(blob->build, &stream) != 0;

	uint64_t key = hash_bytes(&scope, sizeof(scope));
	uint64_t known = (uint64_t)map_get(&blob->scope_ids, key);

	if (stream.failed || !scope.method || (!known && scopes->len == NO_SCOPE))
		return NO_SCOPE;
	if (known)
		return (uint16_t)(known - 1);
	vec_push(scopes, scope);
	map_put(&blob->scope_ids, key, (void *)scopes->len);
	return (uint16_t)(scopes->len - 1);
}

/* Returns false if it is damaged. */
static bool take_scopes(struct blob *blob, uint32_t offset, struct debug_record *record)
{
	uint32_t offsets[MAX_SCOPE_DEPTH];
	size_t depth = 0;

	for (; offset && depth < MAX_SCOPE_DEPTH; offset = caller_offset(blob, offset))
		offsets[depth++] = offset;
	record->scope = NO_SCOPE;
	while (!offset && depth--) {
		record->scope = add_scope(blob, offsets[depth], record->scope, &record->has_values);
		if (record->scope == NO_SCOPE)
			break;
	}
	return record->scope != NO_SCOPE;
}

/* The last record lies past the code. The JVM writes it last, so without it the method is still
 * being installed. */
static bool take_records(struct blob *blob, struct cursor bytes, record_list *ret)
{
	uint64_t code_size = blob->code->stubs_pc - blob->code->start_pc;
	size_t scope_steps = 0;

	if (!bytes.left)
		return !bytes.failed;
	while (bytes.left && scope_steps < MAX_DEBUG_BYTES) {
		struct cursor row = cur_slice(&bytes, hotspot_offset(blob->build, RECORD_BYTES));
		uint32_t scope_offset =
			(uint32_t)hotspot_field(blob->build, row, RECORD_SCOPE_OFFSET);
		struct debug_record record = { .offset = (uint32_t)hotspot_field(
						       blob->build, row, RECORD_PC_OFFSET) };

		if (!scope_offset && record.offset > code_size && record.offset <= INT32_MAX)
			return true;
		if (!scope_offset || !record.offset || record.offset > code_size)
			continue;
		if ((ret->len && record.offset <= ret->items[ret->len - 1].offset) ||
		    !take_scopes(blob, scope_offset, &record))
			return false;
		scope_steps += 1 + blob->code->scopes.items[record.scope].depth;
		vec_push(ret, record);
	}
	return false;
}

static struct cursor read_between(const struct blob *blob, uint64_t start, uint64_t end,
                                  uint64_t most, struct buffer *storage)
{
	if (end - start > most)
		return (struct cursor){ .failed = true };
	return memory_read(blob->memory, start, end - start, storage);
}

/* Up to JDK 22 the scopes lie before the records, inside the blob. Later they lie after them, in a
 * block of their own. */
static bool read_records(struct blob *blob, record_list *ret)
{
	bool is_apart = blob->build->values[NMETHOD_IMMUTABLE_DATA];
	uint64_t base = is_apart ? field(blob, NMETHOD_IMMUTABLE_DATA) : blob->address;
	uint64_t records = base + field(blob, NMETHOD_RECORDS_OFFSET);
	uint64_t scopes = address_in(blob, NMETHOD_SCOPES, base);
	uint64_t end = base + field(blob, is_apart ? NMETHOD_IMMUTABLE_BYTES
	                                           : NMETHOD_DEPENDENCIES_OFFSET);
	auto_buffer struct buffer record_storage = { 0 };
	auto_buffer struct buffer scope_storage = { 0 };
	struct cursor bytes = read_between(blob, records, is_apart ? scopes : end, MAX_DEBUG_BYTES,
	                                   &record_storage);

	blob->scopes = read_between(blob, scopes, is_apart ? end : records, MAX_DEBUG_BYTES,
	                            &scope_storage);
	blob->metadata = find_metadata(blob);
	vec_push(&blob->code->scopes,
	         (struct scope){ field(blob, NMETHOD_METHOD), NO_SCOPE, 0, -1 });

	bool is_whole = take_records(blob, bytes, ret);

	map_deinit(&blob->scope_ids);
	map_deinit(&blob->methods);
	return is_whole;
}

static bool sweep(const struct blob *blob, struct sweep_request request, transfer_sites *sites)
{
	struct java_code *code = blob->code;
	auto_buffer struct buffer storage = { 0 };

	request.set = blob->build->set;
	request.code =
		read_between(blob, code->start_pc, code->stubs_pc, MAX_VM_CODE_BYTES, &storage);
	sweep_code(&request, &code->frames, sites);
	return !request.code.failed;
}

static bool read_compiled_method(struct blob *blob, record_list *records)
{
	struct java_code *code = blob->code;
	struct sweep_request request = { .usual = { code->frame_words, true } };
	auto_vec transfer_sites sites = { 0 };

	code->stubs_pc = blob->address + field(blob, NMETHOD_STUBS_OFFSET);
	code->deopt_handlers[0] = address_in(blob, NMETHOD_DEOPT_HANDLER, blob->address);
	code->deopt_handlers[1] = address_in(blob, NMETHOD_DEOPT_MH_HANDLER, blob->address);
	code->original_pc_offset = (uint32_t)field(blob, NMETHOD_ORIGINAL_PC_OFFSET);
	request.second_entry = (uint32_t)(field(blob, NMETHOD_OSR_ENTRY) - code->start_pc);
	if (!code->frame_words)
		request.usual = frame_state_at_entry(blob->build->set);
	if (!sweep(blob, request, &sites) || !read_records(blob, records))
		return false;
	scope_runs_make(&code->scopes, records, &sites, java_longest_guess(blob->build),
	                &code->places);
	return true;
}

static void release(struct fact *fact)
{
	struct java_code *code = (struct java_code *)fact;

	vec_free(&code->frames);
	vec_free(&code->scopes);
	vec_free(&code->places);
}

static bool read_blob(struct blob *blob, uint64_t pc, record_list *records)
{
	struct java_code *code = blob->code;
	uint64_t size = field(blob, BLOB_SIZE);
	uint64_t frame_words = field(blob, BLOB_FRAME_WORDS);
	auto_buffer struct buffer storage = { 0 };
	struct cursor name =
		memory_read(blob->memory, field(blob, BLOB_NAME), BLOB_NAME_BYTES, &storage);

	code->fact = (struct fact){
		blob->address, blob->address + size, identity_of(blob->build, blob->header),
		FACT_CODE,     LIFE_WHILE_STAMPED,   .release = release
	};
	code->start_pc = address_in(blob, BLOB_CODE, blob->address);
	code->stubs_pc = blob->address + field(blob, BLOB_DATA_OFFSET);
	code->frame_words = (int16_t)(frame_words <= INT16_MAX ? frame_words : 0);
	if (size > MAX_BLOB_BYTES || pc < blob->address || pc >= code->fact.end)
		return false;
	if (cur_accept(&name, "nmethod") || cur_accept(&name, "native nmethod"))
		return read_compiled_method(blob, records);
	/* These have data between their stubs, which only jump on. */
	if (cur_accept(&name, "vtable chunks") || cur_accept(&name, "InlineCache"))
		code->stubs_pc = code->start_pc;
	return sweep(blob,
	             (struct sweep_request){ .usual = frame_state_at_entry(blob->build->set) },
	             NULL);
}

struct fact *java_code_read(const struct vm_build *build, const struct memory *memory, uint64_t pc,
                            record_list *records)
{
	struct java_code *code = xcalloc(1, sizeof(*code));
	struct blob blob = { build, memory, find_blob(build, memory, pc), .code = code };
	auto_buffer struct buffer storage = { 0 };
	auto_vec record_list own_records = { 0 };

	blob.header = read_header(build, memory, blob.address, &storage);
	if (!read_blob(&blob, pc, records ? records : &own_records) ||
	    java_code_identify(build, memory, blob.address) != code->fact.identity) {
		fact_destroy(&code->fact);
		return NULL;
	}
	code->fact.bytes = sizeof(*code) + vec_shrink(&code->frames) + vec_shrink(&code->scopes) +
	                   vec_shrink(&code->places);
	return &code->fact;
}
