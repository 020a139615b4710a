#include "dwarf/scopes.h"

#define MAX_ENTRY_DEPTH 4096

static uint32_t number_in(const struct dwarf_entry *entry, enum dwarf_attribute attribute,
                          uint32_t if_absent)
{
	const struct dwarf_value *value = &entry->values[attribute];

	return value->kind == VALUE_NUMBER ? (uint32_t)value->number : if_absent;
}

/* Returns the scope that the entry's children lie in. */
static size_t add_entry(struct scope_tree *tree, const struct dwarf_unit *unit,
                        const struct dwarf_entry *entry, uint64_t entry_off, size_t outer)
{
	bool is_inlined = entry->tag == DW_TAG_inlined_subroutine;
	size_t span_count = tree->spans.len;

	if (!is_inlined && entry->tag != DW_TAG_subprogram)
		return outer;
	/* A linker that discards a function leaves its entries, with addresses that count from 0
	 * and may reach into real code. Such a function has no scope, and its inlined calls get
	 * none. */
	if (is_inlined && outer == NO_SCOPE)
		return NO_SCOPE;
	dwarf_add_ranges(unit, entry, tree->scopes.len, &tree->spans);
	if (!is_inlined && tree->spans.len == span_count)
		return NO_SCOPE;

	struct scope scope = {
		.entry_off = entry_off,
		.caller = is_inlined ? outer : NO_SCOPE,
		.call_file = number_in(entry, ATTR_CALL_FILE, UINT32_MAX),
		.call_line = number_in(entry, ATTR_CALL_LINE, 0),
	};

	vec_push(&tree->scopes, scope);
	return tree->scopes.len - 1;
}

void scope_tree_init(struct scope_tree *tree, struct dwarf_unit *unit)
{
	struct cursor entries = unit->entries;
	VEC(size_t) open = { 0 }; /* the scope inside each entry whose children are being read */
	struct dwarf_entry entry;

	*tree = (struct scope_tree){ 0 };
	do {
		uint64_t entry_off = unit->end_off - entries.left;
		size_t outer = open.len ? open.items[open.len - 1] : NO_SCOPE;

		if (!dwarf_read_entry(unit, &entries, &entry))
			break;

		size_t inner = add_entry(tree, unit, &entry, entry_off, outer);

		if (entry.has_children)
			vec_push(&open, inner);
		else if (!entry.tag && open.len)
			open.len--;
	} while (open.len && open.len < MAX_ENTRY_DEPTH);
	vec_free(&open);
	spans_sort(&tree->spans);
}

size_t scope_tree_find(const struct scope_tree *tree, uint64_t vaddr)
{
	struct span_owners owners;

	return spans_find(&tree->spans, vaddr, &owners) ? owners.last : NO_SCOPE;
}

size_t scope_tree_bytes(const struct scope_tree *tree)
{
	return tree->scopes.cap * sizeof(struct scope) + tree->spans.cap * sizeof(struct span);
}

void scope_tree_deinit(struct scope_tree *tree)
{
	vec_free(&tree->scopes);
	vec_free(&tree->spans);
}
