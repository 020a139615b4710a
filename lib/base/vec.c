#include "base/vec.h"

#include <string.h>

#include "base/alloc.h"
#include "base/number.h"

void *vec_grow(void *items, size_t *cap, size_t needed, size_t item_size)
{
	if (items && needed <= *cap)
		return items;
	*cap = max_u64(needed, *cap + *cap / 2 + 4);
	return xreallocarray(items, *cap, item_size);
}

void vec_shift(void *items, size_t *len, size_t at, size_t removed, size_t added, size_t item_size)
{
	char *gap = (char *)items + at * item_size;

	memmove(gap + added * item_size, gap + removed * item_size,
	        (*len - at - removed) * item_size);
	*len = *len - removed + added;
}
