#include "dwarf/spans.h"

#include "base/number.h"
#include "base/sort.h"

static int compare_starts(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct span *)a)->start, ((const struct span *)b)->start);
}

void spans_sort(span_list *spans)
{
	uint64_t reach = 0;

	vec_sort(spans, compare_starts, NULL);
	vec_each(span, spans) {
		reach = max_u64(reach, span->end);
		span->reach = reach;
	}
}

bool spans_find(const span_list *spans, uint64_t vaddr, struct span_owners *ret)
{
	size_t low = vec_count_up_to(spans, start, vaddr);

	*ret = (struct span_owners){ .first = SIZE_MAX };
	while (low-- > 0 && spans->items[low].reach > vaddr) {
		const struct span *span = &spans->items[low];

		if (span->end > vaddr) {
			ret->first = min_u64(ret->first, span->owner);
			ret->last = max_u64(ret->last, span->owner);
		}
	}
	return ret->first != SIZE_MAX;
}
