/* Every name of every function of a program, from all sources. A symtab keeps only the best name
 * of an address, but a user may type any. */
#pragma once

#include "lang/go/go_table.h"
#include "probe/program.h"
#include "symbol/symtab.h"

struct function {
	char *name;
	char *readable; /* demangled; else `name` itself */
	char *version;  /* or NULL */
	uint64_t vaddr;
	uint64_t size;
	bool is_old_version; /* not the one that new programs link to */
	bool is_ifunc;
	bool is_label;     /* of hand-written code, without a type: it can name data */
	bool is_best_name; /* the one that reports show */
};

typedef VEC(struct function) function_list;

struct functions {
	function_list all;     /* by readable name, then address; one may be there several times */
	struct symtab symbols; /* by address, with the stubs of the PLT */
	struct go_table go;
};

/* The compiler's NAME.cold is jumped to, never called. */
bool is_cold_name(const char *name);
/* Release the functions after a failure too. */
int functions_read(struct functions *functions, struct program *program,
                   const struct debug_places *places, struct error *err);
void functions_deinit(struct functions *functions);

#define auto_functions __attribute__((cleanup(functions_deinit)))
