/* Where a JVM keeps things, from the tables that it exports for debuggers. These name each field
 * with its offset, so a release needs no table here. Where releases differ, the readers go by which
 * fields exist. */
#pragma once

#include "lang/vm/vm.h"

#define OLDEST_JDK 8
#define NEWEST_JDK 25
#define MAX_CODE_HEAPS 4

/* Indexes into a vm_build's values. */
enum hotspot_value {
	/* Fields, which every release has, */
	BLOB_NAME,
	BLOB_SIZE,
	BLOB_FRAME_WORDS,
	BLOB_DATA_OFFSET,
	BLOCK_IS_USED,
	BLOCK_BYTES, /* a type's size counts as a field */
	HEAP_BYTES,
	HEAP_MEMORY,
	HEAP_SEGMENT_MAP,
	HEAP_SEGMENT_BITS,
	SPACE_START,
	SPACE_END,
	ARRAY_LENGTH,
	ARRAY_ITEMS,
	NMETHOD_BYTES,
	NMETHOD_METHOD,
	NMETHOD_ID,
	NMETHOD_STUBS_OFFSET,
	NMETHOD_OSR_ENTRY,
	NMETHOD_RECORDS_OFFSET,
	NMETHOD_ORIGINAL_PC_OFFSET,
	NMETHOD_DEOPT_HANDLER,
	NMETHOD_DEOPT_MH_HANDLER,
	NMETHOD_SCOPES,
	BLOB_CODE,
	RECORD_BYTES,
	RECORD_PC_OFFSET,
	RECORD_SCOPE_OFFSET,
	METHOD_CONSTANT_PART,
	CONSTANT_PART_BYTES,
	CONSTANT_PART_WORDS,
	CONSTANT_PART_POOL,
	CONSTANT_PART_FLAGS,
	CONSTANT_PART_CODE_SIZE,
	CONSTANT_PART_NAME_INDEX,
	POOL_BYTES,
	POOL_HOLDER,
	CLASS_NAME,
	CLASS_POOL,
	SYMBOL_LENGTH,
	SYMBOL_TEXT,
	QUEUE_START,
	QUEUE_LENGTH,
	COLLECTIONS,
	/* and the addresses of static ones. */
	THE_INTERPRETER,
	THE_CALL_STUB_RETURN,
	THE_JAVA_HEAP,
	THE_COUNTERS,
	THE_MAJOR_VERSION,
	REQUIRED_VALUES,

	/* These only some releases have. */
	THE_CODE_HEAP = REQUIRED_VALUES,
	THE_CODE_HEAPS,
	POOL_FILE_INDEX,
	CLASS_FILE_INDEX,
	BLOB_MUTABLE_DATA,
	BLOB_RELOCATION_BYTES,
	NMETHOD_IMMUTABLE_DATA,
	NMETHOD_IMMUTABLE_BYTES,
	NMETHOD_METADATA_OFFSET,
	NMETHOD_DEPENDENCIES_OFFSET,
	DESCRIBED_VALUES,

	/* What `open` finds through them. */
	JDK = DESCRIBED_VALUES,
	INTERPRETER_START,
	INTERPRETER_END,
	CALL_STUB_RETURN,
	SEGMENT_BITS,
	UNLOADED_CLASSES, /* these five are addresses of counters, or 0 */
	FULL_COLLECTIONS,
	MARKING_PAUSES,
	COMPILATIONS,
	ALL_COLLECTIONS,
	HEAPS,
	HEAP_STARTS = HEAPS + MAX_CODE_HEAPS,
	HEAP_ENDS = HEAP_STARTS + MAX_CODE_HEAPS,
	HEAP_SEGMENT_MAPS = HEAP_ENDS + MAX_CODE_HEAPS,
	HOTSPOT_VALUES = HEAP_SEGMENT_MAPS + MAX_CODE_HEAPS,
};

/* A field's value is its offset, with its size above that. An absent one is 0. */
#define FIELD_SIZE_SHIFT 32

static inline uint32_t hotspot_offset(const struct vm_build *build, enum hotspot_value field)
{
	return (uint32_t)build->values[field];
}

static inline size_t hotspot_size(const struct vm_build *build, enum hotspot_value field)
{
	return build->values[field] >> FIELD_SIZE_SHIFT;
}

/* These two give 0 for a field that is absent or cannot be read. */
uint64_t hotspot_field(const struct vm_build *build, struct cursor object,
                       enum hotspot_value field);
uint64_t hotspot_read_field(const struct vm_build *build, const struct memory *memory,
                            uint64_t object, enum hotspot_value field);
/* A number of a compressed stream, as in debug information and tables of lines. */
uint32_t hotspot_compressed(const struct vm_build *build, struct cursor *stream);
/* The code heap that holds the address, or MAX_CODE_HEAPS. */
size_t hotspot_heap_of(const struct vm_build *build, uint64_t pc);
/* As in struct vm_kind. */
enum language_gap hotspot_open(struct vm_build *build, const struct memory *memory);
uint64_t hotspot_read_stamp(const struct vm_build *build, const struct memory *memory);
void hotspot_count_frees(const struct vm_build *build, const struct memory *memory,
                         struct reading *ret);
