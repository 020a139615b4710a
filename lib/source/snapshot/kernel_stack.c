#include "source/snapshot/kernel_stack.h"

#include "base/hash.h"

/* No function starts there. A map cannot hold 0. */
#define NOT_FOUND 1

static uint64_t search_table(const struct symtab *table, struct cursor name, uint64_t offset)
{
	vec_each(symbol, &table->symbols) {
		if (offset <= symbol->size && cur_equals(name, symtab_name(table, symbol)))
			return symbol->start + offset;
	}
	return NOT_FOUND;
}

/* "[<0>] NAME+0xOFFSET/0xSIZE [MODULE]", where the offset is that of a return address. wchan has
 * only the name. Of two functions with one name, either gives that name back. */
static uint64_t search_line(const struct kernel *kernel, struct cursor line)
{
	if (cur_peek(&line) == '[')
		cur_word(&line);

	struct cursor place = cur_word(&line);
	struct cursor module_name = cur_word(&line);
	struct cursor name = cur_until(&place, '+');
	uint64_t offset = cur_accept(&place, "0x") ? cur_number(&place, 16) : 1;

	vec_each(module, &kernel->modules.symbols.modules) {
		if (cur_equals(module_name, module->name))
			return search_table(&module->table, name, offset);
	}
	return module_name.left ? NOT_FOUND : search_table(&kernel->core, name, offset);
}

void kernel_stack_resolve(const struct kernel *kernel, struct map *cache, struct cursor text,
                          struct buffer *ret)
{
	while (text.left) {
		struct cursor line = cur_until(&text, '\n');
		uint64_t key = hash_bytes(line.at, line.left);
		uint64_t pc = (uintptr_t)map_get(cache, key);

		if (!pc)
			pc = search_line(kernel, line);
		map_put(cache, key, (void *)pc);
		if (pc == NOT_FOUND)
			return;
		/* A chain begins with an address that is looked up as it is. */
		buffer_put_uint(ret, pc - !ret->len, sizeof(pc));
	}
}
