/* Look-ups in the index that cfi_index.c builds. */
#include "unwind/cfi.h"

#include "base/number.h"
#include "unwind/cfi_record.h"

/* A shorter gap that ends on this boundary is the padding between two functions. */
#define FUNCTION_ALIGNMENT 16

static uint64_t entry_end(const struct cfi_entry *entry)
{
	return entry->start + entry->size;
}

static size_t first_ending_after(const struct cfi *cfi, uint64_t vaddr)
{
	size_t low = 0;
	size_t high = cfi->entries.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (entry_end(&cfi->entries.items[middle]) <= vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct cfi_entry *find_entry(const struct cfi *cfi, uint64_t vaddr)
{
	size_t index = first_ending_after(cfi, vaddr);

	if (index == cfi->entries.len || cfi->entries.items[index].start > vaddr)
		return NULL;
	return &cfi->entries.items[index];
}

bool cfi_find_range(const struct cfi *cfi, uint64_t vaddr, struct vaddr_range *ret)
{
	const struct cfi_entry *entry = find_entry(cfi, vaddr);

	if (!entry)
		return false;
	*ret = (struct vaddr_range){ entry->start, entry_end(entry) };
	return true;
}

bool cfi_starts_function(const struct cfi *cfi, uint64_t vaddr)
{
	const struct cfi_entry *entry = find_entry(cfi, vaddr);
	struct fde fde = { 0 };

	return entry && entry->start == vaddr &&
	       cfi_read_fde(&cfi->sections[cfi_position_section(entry->position)],
	                    cfi_position_offset(entry->position), &fde) &&
	       !fde.cie.is_signal_frame;
}

bool cfi_find_rule(const struct cfi *cfi, uint64_t vaddr, uint32_t *steps, struct unwind_rule *ret)
{
	const struct cfi_entry *entry = find_entry(cfi, vaddr);
	struct fde fde = { 0 };

	if (!entry)
		return false;

	size_t number = cfi_position_section(entry->position);

	return cfi_read_fde(&cfi->sections[number], cfi_position_offset(entry->position), &fde) &&
	       cfi_interpret(&cfi->sections[number], number, &fde, vaddr, steps, ret);
}

static void add_gap(range_list *gaps, uint64_t start, uint64_t end)
{
	if (start < end && (end - start >= FUNCTION_ALIGNMENT || end % FUNCTION_ALIGNMENT))
		vec_push(gaps, (struct vaddr_range){ start, end });
}

void cfi_list_gaps(const struct cfi *cfi, struct vaddr_range code, range_list *ret)
{
	uint64_t at = code.start;

	for (size_t i = first_ending_after(cfi, at); i < cfi->entries.len && at < code.end; i++) {
		const struct cfi_entry *entry = &cfi->entries.items[i];

		add_gap(ret, at, min_u64(entry->start, code.end));
		at = entry_end(entry);
	}
	add_gap(ret, at, code.end);
}

struct cursor cfi_expression(const struct cfi *cfi, int32_t position)
{
	size_t number = cfi_position_section(position);

	if (number >= cfi->section_count)
		return (struct cursor){ .failed = true };

	struct cursor block = cur_from(buffer_cursor(&cfi->sections[number].bytes),
	                               cfi_position_offset(position));

	return cur_slice(&block, cur_uleb(&block));
}

size_t cfi_bytes(const struct cfi *cfi)
{
	size_t total = cfi->entries.len * sizeof(struct cfi_entry);

	for (size_t i = 0; i < cfi->section_count; i++)
		total += cfi->sections[i].bytes.len;
	return total;
}

void cfi_deinit(struct cfi *cfi)
{
	for (size_t i = 0; i < cfi->section_count; i++)
		buffer_deinit(&cfi->sections[i].bytes);
	vec_free(&cfi->entries);
	*cfi = (struct cfi){ 0 };
}
