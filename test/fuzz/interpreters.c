#include "fuzz.h"
#include "lang/php/php.h"
#include "lang/python/python.h"
#include "lang/ruby/ruby.h"
#include "whole_reading.h"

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
