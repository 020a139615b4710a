/* What the parts of the Python reader share: the rows of the table of offsets. */
#pragma once

#include "lang/chain/interpreter.h"

enum python_row {
	RUNTIME_FIRST_INTERPRETER,
	INTERPRETER_NEXT,
	INTERPRETER_FIRST_THREAD,
	THREAD_NEXT,
	THREAD_ID,    /* a pthread_t up to 3.11, and then the tid */
	THREAD_FRAME, /* a _PyCFrame in 3.11 and 3.12 */
	CFRAME_FRAME,
	CFRAME_PREVIOUS,
	FRAME_PREVIOUS,
	FRAME_CODE,
	FRAME_INSTRUCTION, /* an offset up to 3.9, an index in 3.10, and then a pointer */
	FRAME_OWNER,
	FRAME_IS_ENTRY,
	OBJECT_TYPE,
	CODE_FILE,
	CODE_NAME, /* qualified from 3.11 on */
	CODE_FIRST_LINE,
	CODE_LINE_TABLE,
	CODE_FIRST_TRACEABLE,
	CODE_BYTECODE,
	BYTES_LENGTH,
	BYTES_HASH,
	BYTES_CONTENT,
	STRING_LENGTH,
	STRING_STATE,
	STRING_ASCII_TEXT,
	STRING_OTHER_TEXT,
	PYTHON_ROWS,
};

/* An instruction and its argument. */
#define CODE_UNIT_BYTES 2

void python_plan(const struct interpreter *python, struct chain_plan *ret);
/* A position is an offset in the bytecode. */
void python_read_lines(const struct interpreter *python, const struct memory *memory, uint64_t bias,
                       const struct chain_frame *frame, struct code_details *ret);
