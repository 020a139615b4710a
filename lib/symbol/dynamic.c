#include "symbol/dynamic.h"

#include "base/number.h"

#define MAX_DYNAMIC_ENTRIES 65536
#define MAX_HASH_WORDS (1U << 24)
#define GNU_HASH_HEADER_WORDS 4

static const struct elf_segment *find_dynamic_segment(const struct elf *elf)
{
	vec_each(segment, &elf->segments) {
		if (segment->type == PT_DYNAMIC)
			return segment;
	}
	return NULL;
}

uint64_t dynamic_value(const struct elf *elf, uint64_t tag)
{
	const struct elf_segment *segment = find_dynamic_segment(elf);

	if (!segment)
		return 0;

	size_t row_size = 2 * elf_word_size(elf);
	uint64_t count = min_u64(segment->file_size / row_size, MAX_DYNAMIC_ENTRIES);
	auto_elf_rows struct elf_rows rows = elf_rows_at(elf, segment->off, count, row_size);
	struct error ignored;
	struct cursor row;

	for (size_t i = 0; elf_rows_get(&rows, i, &row, &ignored) == 0; i++) {
		uint64_t found = elf_word(elf, &row);

		if (found == tag)
			return elf_word(elf, &row);
		if (found == DT_NULL)
			break;
	}
	return 0;
}

static bool find_table(const struct elf *elf, uint64_t tag, uint64_t *ret_off)
{
	uint64_t vaddr = dynamic_value(elf, tag);

	return vaddr && elf_off_of_vaddr(elf, vaddr, ret_off) && *ret_off < elf->source.size;
}

/* A hash table does not state its size, so it is taken to run to the end of the file. */
static struct elf_rows words_from(const struct elf *elf, uint64_t off)
{
	uint64_t count = min_u64((elf->source.size - off) / sizeof(uint32_t), MAX_HASH_WORDS);

	return elf_rows_at(elf, off, count, sizeof(uint32_t));
}

static bool read_word(struct elf_rows *words, uint64_t index, uint32_t *ret)
{
	struct error ignored;
	struct cursor row;

	if (elf_rows_get(words, index, &row, &ignored) < 0)
		return false;
	*ret = cur_u32(&row);
	return true;
}

/* There is one chain entry for each symbol, and their number is the second word. */
static uint64_t count_by_hash(const struct elf *elf, uint64_t off)
{
	auto_elf_rows struct elf_rows words = words_from(elf, off);
	uint32_t count;

	return read_word(&words, 1, &count) ? count : 0;
}

/* The last symbol ends the chain that starts highest. Bit 0 marks the end of a chain. */
static uint64_t count_by_gnu_hash(const struct elf *elf, uint64_t off)
{
	auto_elf_rows struct elf_rows words = words_from(elf, off);
	uint32_t bucket_count;
	uint32_t first_hashed;
	uint32_t bloom_size;
	uint32_t word;
	uint64_t last = 0;

	if (!read_word(&words, 0, &bucket_count) || !read_word(&words, 1, &first_hashed) ||
	    !read_word(&words, 2, &bloom_size))
		return 0;

	uint64_t buckets = GNU_HASH_HEADER_WORDS + bloom_size * elf_word_size(elf) / sizeof(word);
	uint64_t chains = buckets + bucket_count;

	for (uint64_t at = buckets; at < chains; at++) {
		if (!read_word(&words, at, &word))
			return 0;
		last = max_u64(last, word);
	}
	if (last < first_hashed)
		return 0;
	for (; read_word(&words, chains + last - first_hashed, &word); last++) {
		if (word & 1)
			return last + 1;
	}
	return 0;
}

struct elf_symbols_place dynamic_find_symbols(const struct elf *elf)
{
	struct elf_symbols_place place = { 0 };
	uint64_t hash_off;

	if (!find_table(elf, DT_SYMTAB, &place.off) ||
	    !find_table(elf, DT_STRTAB, &place.names_off))
		return (struct elf_symbols_place){ 0 };
	place.names_size = dynamic_value(elf, DT_STRSZ);
	if (find_table(elf, DT_HASH, &hash_off))
		place.count = count_by_hash(elf, hash_off);
	else if (find_table(elf, DT_GNU_HASH, &hash_off))
		place.count = count_by_gnu_hash(elf, hash_off);
	return place;
}
