/* Go's .gopclntab, which survives stripping. Once loaded it is only read. A zeroed one is empty.
 * Addresses are link-time ones. */
#pragma once

#include "dwarf/lines.h"
#include "lang/go/go_layout.h"
#include "unwind/walk.h"

struct go_function {
	struct vaddr_range range;
	const char *name; /* lives as long as the table */
};

/* Leaves the table empty if the file has none, or a damaged one. Quick for other files. */
void go_table_load(struct go_table *table, struct elf *elf);
bool go_table_function_at(const struct go_table *table, uint32_t index, struct go_function *ret);
bool go_table_find_function(const struct go_table *table, uint64_t vaddr, struct go_function *ret);
/* False outside Go code, and in a function that switches stacks. */
bool go_table_find_rule(const struct go_table *table, uint64_t vaddr, struct unwind_rule *ret);
/* Whose frame the frame pointer points at while this instruction runs. */
enum framing go_table_find_framing(const struct go_table *table, uint64_t vaddr);
/* Reads the inlined calls, which lie outside the table. They are found from Go 1.18 on. */
void go_table_load_inlines(struct go_table *table, struct elf *elf);
/* Replaces the list's content; it is empty if the address has no line. Without the inlined calls,
 * inlined code gives its line with no function, then the real function with no line. Before Go
 * 1.16 no function is given. The strings live as long as the table. */
void go_table_find_places(const struct go_table *table, uint64_t vaddr, place_list *ret);
size_t go_table_bytes(const struct go_table *table);
void go_table_deinit(struct go_table *table);
