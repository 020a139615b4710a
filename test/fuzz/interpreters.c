#include "fuzz.h"
#include "lang/hotspot/hotspot.h"
#include "lang/hotspot/hotspot_layout.h"
#include "lang/php/php.h"
#include "lang/python/python.h"
#include "lang/ruby/ruby.h"
#include "lang/v8/v8.h"
#include "whole_reading.h"
#include "whole_vm.h"

#define SEARCHED_DATA_BYTES 64

struct answers {
	struct memory memory;
	struct cursor *rest;
};

static bool answer(const struct memory *memory, uint64_t address, void *ret, size_t len)
{
	struct cursor *rest = ((const struct answers *)memory)->rest;
	const uint8_t *bytes = cur_u8(rest) ? cur_take(rest, len) : NULL;

	(void)address;
	if (bytes)
		memcpy(ret, bytes, len);
	return bytes;
}

void fuzz_interpreter(struct cursor input)
{
	static const struct interpreter_kind *const kinds[] = { &php_kind, &python_kind,
		                                                &ruby_kind };
	struct answers answers = { { answer }, &input };
	const uint8_t *start = cur_take(&input, sizeof(struct answers_header));
	auto_buffer struct buffer text = { 0 };
	struct answers_header header;

	if (!start)
		return;
	memcpy(&header, start, sizeof(header));

	struct interpreter interpreter = { kinds[header.language % COUNT_OF(kinds)],
		                           .is_glibc = header.is_glibc,
		                           .version = header.version,
		                           .root_vaddr = header.root_vaddr,
		                           .known_object_vaddr = header.known_object_vaddr,
		                           .data = { 0, SEARCHED_DATA_BYTES } };

	memcpy(interpreter.layout, header.layout, sizeof(header.layout));
	/* Only Python's files describe themselves. */
	if (interpreter.kind == &ruby_kind)
		interpreter_use_layout(&interpreter, 301 + (header.version - 301U) % 4,
		                       (header.version - 301U) % 4);
	read_whole_stack(&interpreter, &answers.memory, header.bias,
	                 (struct chain_start){ .pid = header.tid, .tid = header.tid }, &text);
	touch_text(buffer_text(&text));
}

/* Keeps the values within the bounds that `open` and `examine` give them. */
static struct vm_build build_of(const struct vm_header *header)
{
	struct vm_build build = { .interpreter.kind = header->is_v8 ? &v8_kind : &hotspot_kind,
		                  .set = header->is_arm64 ? &arm64_instructions
		                                          : &x86_64_instructions };

	for (size_t row = 0; row < MAX_LAYOUT_ROWS; row++)
		build.interpreter.layout[row] = header->layout[row] % 4096;
	for (size_t value = 0; value < MAX_VM_VALUES && !header->only_opens; value++)
		build.values[value] = header->values[value] &
		                      (value < DESCRIBED_VALUES ? 0xf00000fff : UINT64_MAX);
	build.values[SEGMENT_BITS] %= 13;
	build.values[RECORD_BYTES] += !header->only_opens && !hotspot_offset(&build, RECORD_BYTES);
	return build;
}

void fuzz_vm(struct cursor input)
{
	struct answers answers = { { answer }, &input };
	const uint8_t *start = cur_take(&input, sizeof(struct vm_header));
	auto_buffer struct buffer text = { 0 };
	struct vm_header header;

	if (!start)
		return;
	memcpy(&header, start, sizeof(header));

	struct vm vm = { .build = build_of(&header) };

	if (!header.only_opens)
		read_whole_vm(&vm, &answers.memory, &header,
		              cur_slice(&input, VM_STACK_WORDS * sizeof(uint64_t)), &text);
	else if (!hotspot_open(&vm.build, &answers.memory) &&
	         hotspot_read_stamp(&vm.build, &answers.memory))
		hotspot_count_frees(&vm.build, &answers.memory, &(struct reading){ 0 });
	touch_text(buffer_text(&text));
}
