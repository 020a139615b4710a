/* One piece of the code that V8 generates at run time. */
#pragma once

#include "lang/v8/v8_heap.h"

enum js_code_kind {
	JS_CODE_OFF_HEAP, /* such as WebAssembly */
	JS_CODE_STUB,     /* such as a regular expression */
	JS_CODE_BASELINE,
	JS_CODE_OPTIMISED,
};

struct js_code {
	struct fact fact;
	enum js_code_kind kind;
	uint64_t start_pc;
	uint64_t shared; /* these two of optimised code's function; 0 if that is not known */
	uint64_t function_key;
	uint32_t bytecode;          /* of baseline code: the low half of its address */
	struct code_details places; /* by offset in the code, as in struct js_function */
	frame_runs frames;          /* empty for code off the heap */
};

/* These are for a job. `start` is a fact's key. */
uint64_t js_code_identify(const struct vm_build *build, const struct memory *memory,
                          uint64_t start);
struct fact *js_code_read(const struct vm_build *build, const struct memory *memory, uint64_t pc);
