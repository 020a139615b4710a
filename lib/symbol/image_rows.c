#include "symbol/image_rows.h"

row_id symbol_row(struct profile *profile, row_id image, const struct symtab *table,
                  const struct symbol *symbol, uint64_t bias)
{
	if (!symbol)
		return 0;

	struct function_row row = { .start_off = symbol->start - bias,
		                    .size = symbol->size,
		                    .image = image };

	row.name = profile_add_string(profile, symtab_name(table, symbol));
	return profile_add_function(profile, row);
}

row_id image_function_row(struct profile *profile, row_id image, const struct image_tables *tables,
                          uint64_t vaddr, uint64_t bias)
{
	const struct symbol *symbol = symtab_find(&tables->symbols, vaddr);
	struct vaddr_range range;

	if (symbol || !cfi_find_range(&tables->cfi, vaddr, &range))
		return symbol_row(profile, image, &tables->symbols, symbol, bias);
	return profile_add_function(profile, (struct function_row){ .start_off = range.start - bias,
	                                                            .size = range.end - range.start,
	                                                            .image = image });
}

row_id image_line_row(struct profile *profile, const struct image_tables *tables, uint64_t vaddr)
{
	place_list places = { 0 };
	row_id line = 0;

	if (!tables->has_lines)
		return 0;
	if (tables->lines)
		dwarf_lines_find(tables->lines, vaddr, &places);
	if (!places.len)
		go_table_find_places(&tables->go, vaddr, &places);
	for (size_t i = places.len; i-- > 0;) {
		struct line_row row = { .caller = line, .line = places.items[i].line };

		row.function = profile_add_string(profile, places.items[i].function);
		row.file = profile_add_string(profile, places.items[i].file);
		line = profile_add_line(profile, row);
	}
	vec_free(&places);
	return line;
}
