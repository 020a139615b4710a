/* An image's tables to the function and line rows of a profile. */
#pragma once

#include "model/profile.h"
#include "symbol/image.h"

/* `bias` leads from the frames' offsets to the table's addresses. A NULL symbol gives 0. */
row_id symbol_row(struct profile *profile, row_id image, const struct symtab *table,
                  const struct symbol *symbol, uint64_t bias);
/* Code without a name is still grouped, by the bounds of its unwind entry. Else 0. */
row_id image_function_row(struct profile *profile, row_id image, const struct image_tables *tables,
                          uint64_t vaddr, uint64_t bias);
/* 0 if the tables have no line for the address. */
row_id image_line_row(struct profile *profile, const struct image_tables *tables, uint64_t vaddr);
