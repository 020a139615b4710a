/* What the parts of the Ruby reader share: the rows of the table of offsets, and the bits of an
 * object's flags, which are its first word. "iseq" is Ruby's word for compiled code. */
#pragma once

#include "lang/chain/interpreter.h"

enum ruby_row {
	VM_MAIN_THREAD,
	THREAD_NEXT,
	THREAD_VM,
	THREAD_NATIVE, /* from 3.2 on */
	THREAD_CONTEXT,
	NATIVE_PTHREAD, /* in the thread itself in 3.1 */
	CONTEXT_STACK,
	CONTEXT_STACK_WORDS,
	CONTEXT_FRAME,
	FRAME_PC,
	FRAME_ISEQ,
	FRAME_ENVIRONMENT,
	FRAME_SIZE,
	ISEQ_BODY,
	BODY_WORDS,
	BODY_BYTECODE,
	BODY_PATH,
	BODY_LABEL,
	BODY_FIRST_LINE,
	BODY_LINES,
	BODY_LINE_COUNT,
	BODY_LINE_INDEX,
	LINE_SIZE,
	METHOD_DEFINITION,
	METHOD_OWNER,
	DEFINITION_SERIAL,
	STRING_LENGTH,
	STRING_POINTER,
	STRING_EMBEDDED,
	ARRAY_POINTER,
	ARRAY_EMBEDDED,
	RUBY_ROWS,
};

#define TYPE_MASK 0x1f
#define TYPE_CLASS 0x02
#define TYPE_MODULE 0x03
#define TYPE_STRING 0x05
#define TYPE_ARRAY 0x07
/* Internal objects share one type, and have their kind further up. */
#define INTERNAL_TYPE_MASK 0xf01f
#define TYPE_SPECIAL_VARIABLES 0x201a
#define TYPE_METHOD 0x601a
#define TYPE_ISEQ 0x701a
#define STRING_IS_NOT_EMBEDDED (1 << 13)
#define ARRAY_IS_EMBEDDED (1 << 13)
/* 3.1 keeps the length of an embedded string in its flags. */
#define EMBEDDED_LENGTH_SHIFT 14
#define EMBEDDED_LENGTH_MASK 0x1f

void ruby_plan(const struct interpreter *ruby, struct chain_plan *ret);
/* A position is the frame's pc. */
void ruby_read_lines(const struct interpreter *ruby, const struct memory *memory, uint64_t iseq,
                     struct code_details *ret);
/* "Till#" for an instance method, "Till." for a singleton's, or NULL. The caller frees it. */
char *ruby_read_prefix(const struct interpreter *ruby, const struct memory *memory, uint64_t bias,
                       uint64_t method);
