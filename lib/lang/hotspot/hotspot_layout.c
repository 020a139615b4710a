#include "lang/hotspot/hotspot_layout.h"

#include <stdio.h>

#include "base/hash.h"

_Static_assert(HOTSPOT_VALUES <= MAX_VM_VALUES, "too many values");

/* The rows of gHotSpotVMStructs and gHotSpotVMTypes have been the same in every release. */
#define FIELD_ROW_BYTES 48
#define TYPE_ROW_BYTES 40
#define TYPE_ROW_SIZE_AT 32
#define MAX_ROWS 4096
#define MAX_ROW_NAME_BYTES 48
#define MAX_OFFSET 4096
/* JDK 8 calls its VM version 25, and is the only release with one code heap. */
#define VM_VERSION_OF_JDK_8 25
#define MAX_SEGMENT_BITS 12
/* The layout of the performance counters is that of the hsperfdata file, which is a public one. */
#define COUNTERS_USED_AT 8
#define COUNTERS_FIRST_AT 24
#define COUNTER_NAME_AT 4
#define COUNTER_DATA_AT 16
#define MAX_COUNTERS_BYTES (256 * KIB)

/* For each value in turn, its names in any release. A type's own name stands for its size. */
static const char *const names[DESCRIBED_VALUES] = {
	[BLOB_NAME] = "CodeBlob:_name",
	[BLOB_SIZE] = "CodeBlob:_size",
	[BLOB_FRAME_WORDS] = "CodeBlob:_frame_size",
	[BLOB_DATA_OFFSET] = "CodeBlob:_data_offset",
	[BLOB_CODE] = "CodeBlob:_code_offset CodeBlob:_code_begin",
	[BLOB_MUTABLE_DATA] = "CodeBlob:_mutable_data",
	[BLOB_RELOCATION_BYTES] = "CodeBlob:_relocation_size",
	[BLOCK_IS_USED] = "HeapBlock::Header:_used",
	[BLOCK_BYTES] = "HeapBlock",
	[HEAP_BYTES] = "CodeHeap",
	[HEAP_MEMORY] = "CodeHeap:_memory",
	[HEAP_SEGMENT_MAP] = "CodeHeap:_segmap",
	[HEAP_SEGMENT_BITS] = "CodeHeap:_log2_segment_size",
	[SPACE_START] = "VirtualSpace:_low_boundary",
	[SPACE_END] = "VirtualSpace:_high_boundary",
	[ARRAY_LENGTH] = "GenericGrowableArray:_len GrowableArrayBase:_len",
	[ARRAY_ITEMS] = "GrowableArray<int>:_data",
	[NMETHOD_BYTES] = "nmethod",
	[NMETHOD_METHOD] = "nmethod:_method CompiledMethod:_method",
	[NMETHOD_ID] = "nmethod:_compile_id",
	[NMETHOD_STUBS_OFFSET] = "nmethod:_stub_offset",
	[NMETHOD_OSR_ENTRY] = "nmethod:_osr_entry_point",
	[NMETHOD_RECORDS_OFFSET] = "nmethod:_scopes_pcs_offset",
	[NMETHOD_ORIGINAL_PC_OFFSET] = "nmethod:_orig_pc_offset",
	[NMETHOD_DEOPT_HANDLER] = "nmethod:_deoptimize_offset nmethod:_deopt_handler_offset "
				  "CompiledMethod:_deopt_handler_begin",
	[NMETHOD_DEOPT_MH_HANDLER] =
		"nmethod:_deoptimize_mh_offset nmethod:_deopt_mh_handler_offset "
		"CompiledMethod:_deopt_mh_handler_begin",
	[NMETHOD_SCOPES] = "nmethod:_scopes_data_offset CompiledMethod:_scopes_data_begin",
	[NMETHOD_IMMUTABLE_DATA] = "nmethod:_immutable_data",
	[NMETHOD_IMMUTABLE_BYTES] = "nmethod:_immutable_data_size",
	[NMETHOD_METADATA_OFFSET] = "nmethod:_metadata_offset",
	[NMETHOD_DEPENDENCIES_OFFSET] = "nmethod:_dependencies_offset",
	[RECORD_BYTES] = "PcDesc",
	[RECORD_PC_OFFSET] = "PcDesc:_pc_offset",
	[RECORD_SCOPE_OFFSET] = "PcDesc:_scope_decode_offset",
	[METHOD_CONSTANT_PART] = "Method:_constMethod",
	[CONSTANT_PART_BYTES] = "ConstMethod",
	[CONSTANT_PART_WORDS] = "ConstMethod:_constMethod_size",
	[CONSTANT_PART_POOL] = "ConstMethod:_constants",
	[CONSTANT_PART_FLAGS] = "ConstMethod:_flags ConstMethod:_flags._flags",
	[CONSTANT_PART_CODE_SIZE] = "ConstMethod:_code_size",
	[CONSTANT_PART_NAME_INDEX] = "ConstMethod:_name_index",
	[POOL_BYTES] = "ConstantPool",
	[POOL_HOLDER] = "ConstantPool:_pool_holder",
	[POOL_FILE_INDEX] = "ConstantPool:_source_file_name_index",
	[CLASS_NAME] = "Klass:_name",
	[CLASS_POOL] = "InstanceKlass:_constants",
	[CLASS_FILE_INDEX] = "InstanceKlass:_source_file_name_index",
	[SYMBOL_LENGTH] = "Symbol:_length",
	[SYMBOL_TEXT] = "Symbol:_body",
	[QUEUE_START] = "StubQueue:_stub_buffer",
	[QUEUE_LENGTH] = "StubQueue:_buffer_limit",
	[COLLECTIONS] = "CollectedHeap:_total_collections",
	[THE_INTERPRETER] = "AbstractInterpreter:_code",
	[THE_CALL_STUB_RETURN] = "StubRoutines:_call_stub_return_address",
	[THE_JAVA_HEAP] = "Universe:_collectedHeap",
	[THE_COUNTERS] = "PerfMemory:_prologue",
	[THE_MAJOR_VERSION] = "Abstract_VM_Version:_vm_major_version",
	[THE_CODE_HEAP] = "CodeCache:_heap",
	[THE_CODE_HEAPS] = "CodeCache:_heaps",
};

uint64_t hotspot_field(const struct vm_build *build, struct cursor object, enum hotspot_value field)
{
	struct cursor value = cur_from(object, hotspot_offset(build, field));

	return cur_uint(&value, hotspot_size(build, field));
}

uint64_t hotspot_read_field(const struct vm_build *build, const struct memory *memory,
                            uint64_t object, enum hotspot_value field)
{
	size_t size = hotspot_size(build, field);

	return size ? memory_uint(memory, object + hotspot_offset(build, field), size) : 0;
}

/* Up to five bytes, of which each but the last is at least 192. From JDK 20 on, none is zero. */
uint32_t hotspot_compressed(const struct vm_build *build, struct cursor *stream)
{
	uint32_t excluded = build->values[JDK] >= 20;
	uint32_t sum = 0;

	for (unsigned i = 0; i < 5; i++) {
		uint32_t byte = cur_u8(stream);

		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

size_t hotspot_heap_of(const struct vm_build *build, uint64_t pc)
{
	size_t heap = 0;

	while (heap < MAX_CODE_HEAPS &&
	       (pc < build->values[HEAP_STARTS + heap] || pc >= build->values[HEAP_ENDS + heap]))
		heap++;
	return heap;
}

static void read_name(const struct memory *memory, uint64_t address, char ret[MAX_ROW_NAME_BYTES])
{
	if (!address || !memory->read(memory, address, ret, MAX_ROW_NAME_BYTES - 1))
		ret[0] = '\0';
	ret[MAX_ROW_NAME_BYTES - 1] = '\0';
}

static size_t value_named(const char *name)
{
	for (size_t value = 0; value < DESCRIBED_VALUES; value++) {
		const char *found = strstr(names[value], name);
		char next = found ? found[strlen(name)] : ':';

		if ((!next || next == ' ') && (found == names[value] || found[-1] == ' '))
			return value;
	}
	return DESCRIBED_VALUES;
}

static uint64_t size_of_type(const char *type)
{
	if (strchr(type, '*') || strcmp(type, "address") == 0)
		return sizeof(uint64_t);
	if (strcmp(type, "u2") == 0 || strstr(type, "short") || strstr(type, "16_t"))
		return sizeof(uint16_t);
	return strcmp(type, "bool") == 0 ? 1 : sizeof(uint32_t);
}

/* Returns false at the end of the table. */
static bool take_field(struct vm_build *build, const struct memory *memory, struct cursor row)
{
	char type[MAX_ROW_NAME_BYTES];
	char field[MAX_ROW_NAME_BYTES];
	char name[2 * MAX_ROW_NAME_BYTES];

	read_name(memory, cur_u64(&row), type);
	read_name(memory, cur_u64(&row), field);
	snprintf(name, sizeof(name), "%s:%s", type, field);

	size_t value = type[0] ? value_named(name) : DESCRIBED_VALUES;

	if (value == DESCRIBED_VALUES)
		return type[0];
	read_name(memory, cur_u64(&row), type);

	bool is_static = (uint32_t)cur_u64(&row);
	uint64_t offset = cur_u64(&row);
	bool is_address = (value >= THE_INTERPRETER && value <= THE_CODE_HEAPS);

	if (is_static == is_address && offset < MAX_OFFSET)
		build->values[value] =
			is_static ? cur_u64(&row) : offset | size_of_type(type) << FIELD_SIZE_SHIFT;
	return true;
}

static bool take_type(struct vm_build *build, const struct memory *memory, struct cursor row)
{
	struct cursor size = cur_from(row, TYPE_ROW_SIZE_AT);
	char name[MAX_ROW_NAME_BYTES];

	read_name(memory, cur_u64(&row), name);

	size_t value = name[0] && !strchr(name, ':') ? value_named(name) : DESCRIBED_VALUES;

	if (value < DESCRIBED_VALUES)
		build->values[value] = cur_u64(&size) % MAX_OFFSET;
	return name[0];
}

static void read_table(struct vm_build *build, const struct memory *memory, uint64_t vaddr,
                       size_t row_bytes,
                       bool (*take)(struct vm_build *, const struct memory *, struct cursor))
{
	uint64_t table = memory_word(memory, build->bias + vaddr);
	auto_buffer struct buffer storage = { 0 };

	for (size_t i = 0; i < MAX_ROWS; i++) {
		if (!take(build, memory,
		          memory_read(memory, table + i * row_bytes, row_bytes, &storage)))
			return;
	}
}

static void take_heap(struct vm_build *build, const struct memory *memory, size_t index,
                      uint64_t heap)
{
	uint64_t space = heap + hotspot_offset(build, HEAP_MEMORY);
	uint64_t *values = build->values;

	values[HEAPS + index] = heap;
	values[HEAP_STARTS + index] = hotspot_read_field(build, memory, space, SPACE_START);
	values[HEAP_ENDS + index] = hotspot_read_field(build, memory, space, SPACE_END);
	values[HEAP_SEGMENT_MAPS + index] = hotspot_read_field(
		build, memory, heap + hotspot_offset(build, HEAP_SEGMENT_MAP), SPACE_START);
	values[SEGMENT_BITS] = min_u64(hotspot_read_field(build, memory, heap, HEAP_SEGMENT_BITS),
	                               MAX_SEGMENT_BITS);
}

static void find_heaps(struct vm_build *build, const struct memory *memory)
{
	if (build->values[THE_CODE_HEAP]) {
		take_heap(build, memory, 0, memory_word(memory, build->values[THE_CODE_HEAP]));
		return;
	}

	uint64_t array = memory_word(memory, build->values[THE_CODE_HEAPS]);
	uint64_t count = hotspot_read_field(build, memory, array, ARRAY_LENGTH);
	uint64_t items = hotspot_read_field(build, memory, array, ARRAY_ITEMS);

	for (size_t i = 0; i < min_u64(count, MAX_CODE_HEAPS); i++)
		take_heap(build, memory, i, memory_word(memory, items + i * sizeof(uint64_t)));
}

static uint32_t u32_at(struct cursor bytes, size_t offset)
{
	struct cursor value = cur_from(bytes, offset);

	return cur_u32(&value);
}

static void find_counters(struct vm_build *build, const struct memory *memory)
{
	static const char *const counters[] = { "java.cls.unloadedClasses",
		                                "sun.gc.collector.1.invocations",
		                                "sun.gc.collector.2.invocations",
		                                "sun.ci.totalCompiles" };
	uint64_t start = memory_word(memory, build->values[THE_COUNTERS]);
	uint64_t used = memory_uint(memory, start + COUNTERS_USED_AT, sizeof(uint32_t));
	auto_buffer struct buffer storage = { 0 };
	struct cursor all = memory_read(memory, start, min_u64(used, MAX_COUNTERS_BYTES), &storage);
	struct cursor rest = cur_from(all, u32_at(all, COUNTERS_FIRST_AT));

	while (u32_at(rest, 0)) {
		uint64_t address = start + (all.left - rest.left);
		struct cursor counter = cur_slice(&rest, u32_at(rest, 0));
		struct cursor text = cur_from(counter, u32_at(counter, COUNTER_NAME_AT));
		const char *name = cur_string(&text);

		for (size_t i = 0; i < COUNT_OF(counters); i++) {
			if (strcmp(name, counters[i]) == 0)
				build->values[UNLOADED_CLASSES + i] =
					address + u32_at(counter, COUNTER_DATA_AT);
		}
	}
}

static bool find_version(struct vm_build *build, const struct memory *memory)
{
	uint64_t *values = build->values;
	uint64_t major = memory_uint(memory, values[THE_MAJOR_VERSION], sizeof(uint32_t));

	for (size_t value = 0; value < REQUIRED_VALUES; value++) {
		if (!values[value])
			return false;
	}
	values[JDK] = values[THE_CODE_HEAP] && major == VM_VERSION_OF_JDK_8 ? OLDEST_JDK : major;
	return values[JDK] <= NEWEST_JDK;
}

enum language_gap hotspot_open(struct vm_build *build, const struct memory *memory)
{
	uint64_t *values = build->values;

	read_table(build, memory, build->interpreter.root_vaddr, FIELD_ROW_BYTES, take_field);
	read_table(build, memory, build->interpreter.known_object_vaddr, TYPE_ROW_BYTES, take_type);
	if (!find_version(build, memory))
		return LANGUAGE_GAP_UNKNOWN_BUILD;

	/* Of all these, a starting JVM makes the interpreter last. */
	uint64_t queue = memory_word(memory, values[THE_INTERPRETER]);
	uint64_t heap = memory_word(memory, values[THE_JAVA_HEAP]);

	values[INTERPRETER_START] = hotspot_read_field(build, memory, queue, QUEUE_START);
	values[INTERPRETER_END] =
		values[INTERPRETER_START] + hotspot_read_field(build, memory, queue, QUEUE_LENGTH);
	values[CALL_STUB_RETURN] = memory_word(memory, values[THE_CALL_STUB_RETURN]);
	values[ALL_COLLECTIONS] = heap + hotspot_offset(build, COLLECTIONS);
	find_heaps(build, memory);
	find_counters(build, memory);
	return heap && values[INTERPRETER_START] ? LANGUAGE_GAP_NONE : LANGUAGE_GAP_EARLY;
}

/* A code heap's own fields change with each block that it gives out or takes back. One of each
 * could leave them as they were, which the count of compilations then shows. */
uint64_t hotspot_read_stamp(const struct vm_build *build, const struct memory *memory)
{
	const uint64_t *values = build->values;
	uint64_t stamp = values[COMPILATIONS]
	                         ? memory_word(memory, values[COMPILATIONS])
	                         : memory_uint(memory, values[ALL_COLLECTIONS], sizeof(uint32_t));
	auto_buffer struct buffer storage = { 0 };

	for (size_t i = 0; i < MAX_CODE_HEAPS && values[HEAPS + i]; i++) {
		struct cursor heap = memory_read(memory, values[HEAPS + i],
		                                 hotspot_offset(build, HEAP_BYTES), &storage);

		stamp = hash_seeded(hash_mix(0, stamp), heap.at, heap.left);
	}
	return stamp;
}

/* A method that has run is freed only when its class is unloaded. Its compiled code is freed then
 * too, or after two collections of the old generation. Up to JDK 19 a sweeper frees it instead,
 * which has no counter, but needs three passes over all code and all stacks for that. Without the
 * performance counters, every collection has to count. */
void hotspot_count_frees(const struct vm_build *build, const struct memory *memory,
                         struct reading *ret)
{
	const uint64_t *values = build->values;

	ret->frees = values[UNLOADED_CLASSES]
	                     ? memory_word(memory, values[UNLOADED_CLASSES])
	                     : memory_uint(memory, values[ALL_COLLECTIONS], sizeof(uint32_t));
	ret->has_never_freed = !ret->frees;
	for (size_t counter = FULL_COLLECTIONS; counter <= MARKING_PAUSES; counter++)
		ret->frees += values[counter] ? memory_word(memory, values[counter]) : 0;
}
