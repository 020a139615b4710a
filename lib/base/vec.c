#include "base/vec.h"

#include <string.h>

#include "base/alloc.h"
#include "base/number.h"

/* musl moves a smaller block each time that it grows, onto pages that it has to fault in anew. From
 * this size on a block is a mapping, which keeps its pages, and pays nothing for unused ones. */
#define MAPPING_BYTES (128 * KIB)
#ifdef __GLIBC__
/* In the sanitizers' builds, spare room would hide an overrun. */
#define LIKELY_TO_GROW_BYTES MAPPING_BYTES
#else
#define LIKELY_TO_GROW_BYTES (8 * KIB)
#endif

typedef VEC(char) __attribute__((may_alias)) any_vec;

void *vec_grow(void *items, size_t *cap, size_t needed, size_t item_size)
{
	if (items && needed <= *cap)
		return items;
	*cap = max_u64(needed, *cap + *cap / 2 + 4);
	if (items && !alloc_is_in_arena(items) && *cap >= LIKELY_TO_GROW_BYTES / item_size &&
	    *cap < MAPPING_BYTES / item_size)
		return xreallocarray(items, MAPPING_BYTES, 1);
	return xreallocarray(items, *cap, item_size);
}

void vec_grow_by_one(void *vec, size_t item_size)
{
	any_vec *any = vec;

	any->items = vec_grow(any->items, &any->cap, any->len + 1, item_size);
}

void *vec_append(void *vec, size_t item_size)
{
	any_vec *any = vec;

	if (any->len == any->cap)
		vec_grow_by_one(vec, item_size);
	return any->items + any->len++ * item_size;
}

void vec_release(void *vec)
{
	any_vec *any = vec;

	free(any->items);
	*any = (any_vec){ 0 };
}

void vec_shift(void *items, size_t *len, size_t at, size_t removed, size_t added, size_t item_size)
{
	if (!items)
		return;

	char *gap = (char *)items + at * item_size;

	memmove(gap + added * item_size, gap + removed * item_size,
	        (*len - at - removed) * item_size);
	*len = *len - removed + added;
}
