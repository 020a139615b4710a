/* The functions of a unit that have code, and the calls inlined into them. */
#pragma once

#include "dwarf/unit.h"

#define NO_SCOPE SIZE_MAX

struct scope {
	uint64_t entry_off; /* in .debug_info */
	size_t caller;      /* an earlier scope; NO_SCOPE for a real function */
	uint32_t call_file;
	uint32_t call_line;
};

struct scope_tree {
	VEC(struct scope) scopes;
	span_list spans; /* owned by scopes */
};

/* Keeps what comes before any damage. */
void scope_tree_init(struct scope_tree *tree, struct dwarf_unit *unit);
/* The innermost scope at the address, or NO_SCOPE. */
size_t scope_tree_find(const struct scope_tree *tree, uint64_t vaddr);
size_t scope_tree_bytes(const struct scope_tree *tree);
void scope_tree_deinit(struct scope_tree *tree);
