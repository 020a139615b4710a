/* Finds the account that covers a sample. lib/view/accounts.h makes and uses it. */
#pragma once

#include <stdlib.h>

#include "base/vec.h"
#include "model/rows.h"

/* Accounts that follow each other in time, as indexes into `rows`. */
struct account_series {
	uint32_t first;
	uint32_t end;
	uint32_t hint; /* where the latest sample was found */
};

/* A zeroed index is empty. */
struct account_index {
	VEC(struct account_row) rows;
	/* These two are by container row. */
	struct account_series *of_container; /* its own, or those of the container that it is in */
	struct account_series *of_run;
};

static inline void account_index_deinit(struct account_index *index)
{
	vec_free(&index->rows);
	free(index->of_container);
	free(index->of_run);
	*index = (struct account_index){ 0 };
}
