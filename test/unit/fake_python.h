/* The memory of a CPython of 3.8 to 3.12 with one thread, made up by its table of offsets. */
#pragma once

#include "lang/chain/chain_reader.h"
#include "lang/chain/interpreter.h"

#define FAKE_PYTHON_BASE 0x10000000
#define FAKE_PYTHON_BYTES 0x10000
#define FAKE_PYTHON_TID 7

/* It must not move. */
struct fake_python {
	struct memory memory;
	struct interpreter build;
	uint64_t thread;
	uint64_t frame; /* the innermost */
	size_t used;
	uint8_t bytes[FAKE_PYTHON_BYTES];
};

/* With the addresses that it has in a process. */
struct interpreter fake_python_build(unsigned version);
void fake_python_init(struct fake_python *python, unsigned version);
/* Returns a code object of till.py. Its line table is in that version's format. */
uint64_t fake_python_code(struct fake_python *python, const char *name, int first_line,
                          struct cursor line_table);
/* Makes another at the address of one that is freed. Its parts take the old ones' addresses. */
void fake_python_reuse(struct fake_python *python, uint64_t code, const char *name,
                       struct cursor line_table);
/* These are for 3.12. Code 0 is an entry from C. */
void fake_python_call(struct fake_python *python, uint64_t code, uint64_t position);
void fake_python_return(struct fake_python *python);
/* Appends its thread's chain. */
void fake_python_read(const struct fake_python *python, uint64_t instance, struct buffer *out);
