/* All that prof reads of an interpreter's memory, for the fuzz target and for the tool that makes
 * its seeds. */
#pragma once

#include "lang/chain/chain_reader.h"
#include "lang/chain/interpreter.h"
#include "lang/chain/plan.h"

#define MAX_DETAILED_FRAMES 16

/* Appends "NAME FILE LINE" and a newline for each frame, innermost first. */
static inline void read_whole_stack(const struct interpreter *interpreter,
                                    const struct memory *memory, uint64_t bias,
                                    struct chain_start start, struct buffer *out)
{
	const struct interpreter_kind *kind = interpreter->kind;
	auto_plan struct chain_plan plan = { 0 };
	auto_buffer struct buffer bytes = { 0 };
	struct frame_chain chain = { 0 };

	start.root = interpreter->root_vaddr || !kind->find_root
	                     ? bias + interpreter->root_vaddr
	                     : kind->find_root(interpreter, memory, bias);
	start.known_object = bias + interpreter->known_object_vaddr;
	kind->plan(interpreter, &plan);
	chain_read(&plan, memory, &start, &bytes);
	chain_decode(buffer_cursor(&bytes), &chain);
	chain.frames.len = min_u64(chain.frames.len, MAX_DETAILED_FRAMES);
	vec_each(frame, &chain.frames) {
		struct code_details details = { 0 };
		uint64_t position = frame->kept[VAR_POSITION];

		if (!frame->kept[VAR_CODE])
			continue;
		if (kind->read_details && chain_frame_is_unchanged(&plan, memory, &start, frame))
			kind->read_details(interpreter, memory, bias, frame, &details);
		kind->name(frame, &details, out);
		buffer_put_byte(out, ' ');
		chain_text_put(frame->texts[TEXT_FILE], out);
		buffer_printf(out, " %u\n",
		              kind->read_details ? code_details_line(&details, position)
		                                 : (unsigned)position);
		code_details_deinit(&details);
	}
	vec_free(&chain.frames);
}

/* How a fuzzer's input begins. The rest answers the reads in turn, wherever they are: a byte that
 * is 0 for a fault, and else the bytes. So the memory also changes under the reader. */
struct answers_header {
	uint64_t bias;
	uint64_t root_vaddr;
	uint64_t known_object_vaddr;
	uint16_t layout[MAX_LAYOUT_ROWS]; /* a file can describe its own */
	uint16_t version;
	uint8_t language;
	uint8_t is_glibc;
	uint32_t tid;
};
