/* Reads the sections and lists their FDEs by address. The table in .eh_frame_hdr is not searched
 * itself, since it has no sizes and may be absent. It gives the order, which spares the sort. */
#include "base/number.h"
#include "base/sort.h"
#include "unwind/cfi.h"
#include "unwind/cfi_record.h"

#define HEADER_VERSION 1
#define HEADER_ROW_BYTES 8

/* What .eh_frame_hdr says. */
struct header {
	struct cfi_section section;
	uint64_t eh_frame_vaddr;
	struct cursor table;
};

struct indexer {
	struct cfi *cfi;
	const struct cfi_section *section;
	struct vaddr_range code;
	struct fde fde;
};

static bool read_bytes(const struct elf *elf, const struct elf_section *place, struct buffer *ret)
{
	struct error ignored;

	if (elf_read_section_up_to(elf, place, CFI_MAX_SECTION_BYTES, ret, &ignored) == 0)
		return true;
	buffer_deinit(ret);
	return false;
}

static void parse_header(struct header *header)
{
	struct cursor cur = buffer_cursor(&header->section.bytes);
	uint8_t version = cur_u8(&cur);
	uint8_t pointer_encoding = cur_u8(&cur);
	uint8_t count_encoding = cur_u8(&cur);
	uint8_t table_encoding = cur_u8(&cur);
	uint64_t eh_frame_vaddr = cfi_read_pointer(&header->section, &cur, pointer_encoding);

	if (cur.failed || version != HEADER_VERSION)
		return;
	header->eh_frame_vaddr = eh_frame_vaddr;

	uint64_t count = cfi_read_pointer(&header->section, &cur, count_encoding);

	if (table_encoding == (POINTER_FROM_SECTION | POINTER_S32) &&
	    count <= cur.left / HEADER_ROW_BYTES)
		header->table = cur_slice(&cur, count * HEADER_ROW_BYTES);
}

static void read_header(const struct elf *elf, struct header *header)
{
	vec_each(segment, &elf->segments) {
		if (segment->type != PT_GNU_EH_FRAME)
			continue;

		struct elf_section place = { .name = ".eh_frame_hdr",
			                     .off = segment->off,
			                     .size = segment->file_size };

		header->section.vaddr = segment->vaddr;
		if (read_bytes(elf, &place, &header->section.bytes))
			parse_header(header);
		return;
	}
}

/* From the first executable byte to the last. */
static struct vaddr_range code_extent(const struct elf *elf)
{
	struct vaddr_range extent = { .start = UINT64_MAX };

	vec_each(segment, &elf->segments) {
		if (segment->type != PT_LOAD || !(segment->flags & PF_X))
			continue;
		extent.start = min_u64(extent.start, segment->vaddr);
		extent.end = max_u64(extent.end, segment->vaddr + segment->memory_size);
	}
	return extent;
}

static void index_fde(struct indexer *indexer, uint64_t offset)
{
	if (!cfi_read_fde(indexer->section, offset, &indexer->fde))
		return;

	struct cfi *cfi = indexer->cfi;
	struct vaddr_range range = indexer->fde.range;
	uint64_t size = range.end - range.start;
	bool is_discarded =
		!range.start || range.end <= indexer->code.start || range.end > indexer->code.end;

	if (is_discarded || size > UINT32_MAX)
		return;
	vec_push(&cfi->entries, (struct cfi_entry){ range.start, (uint32_t)size,
	                                            cfi_position(cfi->section_count - 1, offset) });
}

static void index_by_table(struct indexer *indexer, const struct header *header)
{
	struct cursor table = header->table;
	struct cfi *cfi = indexer->cfi;

	vec_reserve(&cfi->entries, cfi->entries.len + table.left / HEADER_ROW_BYTES);
	while (table.left) {
		cur_u32(&table); /* the FDE has the address too */

		uint64_t fde_vaddr = header->section.vaddr + (uint64_t)(int32_t)cur_u32(&table);

		index_fde(indexer, fde_vaddr - indexer->section->vaddr);
	}
}

static void index_by_scan(struct indexer *indexer)
{
	struct cursor records = buffer_cursor(&indexer->section->bytes);
	uint64_t offset = 0;

	while (cfi_skip_record(&records)) {
		index_fde(indexer, offset);
		offset = cfi_offset_of(indexer->section, &records);
	}
}

/* `header` is NULL for .debug_frame. */
static void add_section(struct cfi *cfi, const struct elf *elf, const struct elf_section *place,
                        const struct header *header)
{
	struct cfi_section section = { .vaddr = place->vaddr,
		                       .machine = elf->machine,
		                       .is_debug_frame = !header };
	struct indexer indexer = { .cfi = cfi, .section = &section, .code = code_extent(elf) };

	if (cfi->section_count == CFI_MAX_SECTIONS || !read_bytes(elf, place, &section.bytes))
		return;
	cfi->sections[cfi->section_count++] = section;
	if (header && header->table.left && header->eh_frame_vaddr == place->vaddr)
		index_by_table(&indexer, header);
	else
		index_by_scan(&indexer);
}

/* Without section headers nothing gives the size of .eh_frame, so the rest of its segment counts.
 */
static struct elf_section rest_of_segment(const struct elf *elf, uint64_t vaddr)
{
	vec_each(segment, &elf->segments) {
		uint64_t skipped = vaddr - segment->vaddr;

		if (segment->type != PT_LOAD || skipped >= segment->file_size)
			continue;
		return (struct elf_section){
			.name = ".eh_frame",
			.vaddr = vaddr,
			.off = segment->off + skipped,
			.size = min_u64(segment->file_size - skipped, CFI_MAX_SECTION_BYTES),
		};
	}
	return (struct elf_section){ 0 };
}

static void add_eh_frame(struct cfi *cfi, const struct elf *elf)
{
	const struct elf_section *named = elf_find_section(elf, ".eh_frame");
	struct elf_section place = { 0 };
	struct header header = { 0 };

	read_header(elf, &header);
	if (named)
		place = *named;
	else if (header.eh_frame_vaddr)
		place = rest_of_segment(elf, header.eh_frame_vaddr);
	if (place.size)
		add_section(cfi, elf, &place, &header);
	buffer_deinit(&header.section.bytes);
}

static int compare_entries(const void *a, const void *b, void *context)
{
	const struct cfi_entry *left = a;
	const struct cfi_entry *right = b;

	(void)context;
	return compare_u64(left->start, right->start);
}

static bool is_sorted(const struct cfi *cfi)
{
	for (size_t i = 1; i < cfi->entries.len; i++) {
		if (cfi->entries.items[i].start < cfi->entries.items[i - 1].start)
			return false;
	}
	return true;
}

/* The sort is stable, so where both sections describe a function, .eh_frame wins. */
static void drop_overlaps(struct cfi *cfi)
{
	uint64_t covered_end = 0;
	size_t kept = 0;

	vec_each(entry, &cfi->entries) {
		if (entry->start < covered_end)
			continue;
		covered_end = entry->start + entry->size;
		cfi->entries.items[kept++] = *entry;
	}
	cfi->entries.len = kept;
}

void cfi_add_elf(struct cfi *cfi, struct elf *elf)
{
	struct error ignored;

	if (!elf->is_64 || (elf->machine != EM_X86_64 && elf->machine != EM_AARCH64))
		return;
	elf_read_sections(elf, &ignored);
	add_eh_frame(cfi, elf);

	const struct elf_section *debug_frame = elf_find_section(elf, ".debug_frame");

	if (debug_frame)
		add_section(cfi, elf, debug_frame, NULL);
	if (!is_sorted(cfi))
		vec_sort(&cfi->entries, compare_entries, NULL);
	drop_overlaps(cfi);
}
