/* A query's rows for a terminal. */
#pragma once

#include "view/query.h"
#include "view/report/grid.h"

typedef VEC(const struct query_row *) row_list;

/* The first `count` rows of at least that share. With --children it passes over callers that only
 * hand their time on to another row, as _start and main do. The caller frees the list. */
row_list screen_rows_choose(const struct query *query, const struct query_table *table,
                            double percent_limit, size_t count);
/* Fills an empty grid. An address is given its object and its nearest named caller. */
void screen_rows_fill(struct grid *grid, const struct query *query,
                      const struct query_row *const *rows, size_t count, bool shows_samples);
