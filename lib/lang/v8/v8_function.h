/* What is read of a JavaScript function. A closure is one instance of it, and leads to the shared
 * info that all its instances have. V8 gives places as offsets in the script's text, so their lines
 * take a fact of their own. All of it is for a job. */
#pragma once

#include "lang/v8/v8_heap.h"

struct js_closure {
	struct fact fact;
	uint64_t shared;
	uint64_t function_key;
	uint32_t bytecode; /* the low half of its address */
	bool is_young;     /* the collector moves such objects within milliseconds */
};

/* Its key is v8_function_key's. */
struct js_function {
	struct fact fact;
	uint64_t names_key; /* equal for equal names and files; 0 for a built-in function */
	uint64_t script;
	uint64_t script_key;
	uint32_t start; /* this and the "lines" of `places` are offsets in the script, plus one */
	uint32_t bytecode_size;
	struct code_details places; /* by offset in the bytecode */
	const char *file;           /* it lies after the name */
	char name[];
};

struct js_script {
	struct fact fact;
	int32_t first_line;
	VEC(struct line_start { uint32_t offset; }) lines;
};

uint64_t js_closure_identify(struct v8_heap heap, uint64_t closure);
/* Each gives NULL unless the object is there, and has the key if one is asked for. */
struct fact *js_closure_read(struct v8_heap heap, uint64_t address);
struct fact *js_function_read(struct v8_heap heap, uint64_t shared, uint64_t key);
struct fact *js_script_read(struct v8_heap heap, uint64_t address, uint64_t key);
/* Decodes a table of places. What was inlined takes the place of its outermost call, which
 * `inlinings` has. */
void js_places_decode(struct cursor table, struct cursor inlinings, struct code_details *ret);
/* Of an offset plus one. */
uint32_t js_script_line(const struct js_script *script, uint32_t place);
