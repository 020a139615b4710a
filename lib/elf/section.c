/* A section's content, inflated if the linker or objcopy compressed it with zlib or zstd. */
#include <zlib.h>

#include "base/number.h"
#include "codec/zstd.h"
#include "elf_mini.h"

#define COMPRESSED_BY_ZSTD 2 /* older <elf.h> files lack ELFCOMPRESS_ZSTD */

/* Debug information shrinks by 3 to 30 times. Only a small section may claim more than this. */
#define MAX_RATIO 256
#define ANY_RATIO_BYTES (4 * MIB)
/* zstd gives nothing of a block, of up to 128 KiB, until it has all of it. */
#define READ_AHEAD_BYTES (129 * KIB)

/* What the header of a compressed section says. */
struct packing {
	uint32_t method;
	uint64_t size;
	uint64_t packed_off;
	uint64_t packed_size;
};

bool elf_is_compressed(const struct elf_section *section)
{
	return section->flags & SHF_COMPRESSED ||
	       strncmp(section->name, ".zdebug_", strlen(".zdebug_")) == 0;
}

static int check_size(uint64_t size, uint64_t max_bytes, struct error *err)
{
	if (size > max_bytes)
		return err_set(err, 0, "it is larger than %llu MiB", max_bytes / MIB);
	return 0;
}

static int read_packing(const struct elf *elf, const struct elf_section *section,
                        struct packing *ret, struct error *err)
{
	auto_buffer struct buffer bytes = { 0 };

	if (elf_read_range(elf, section->off, min_u64(section->size, sizeof(Elf64_Chdr)), &bytes,
	                   err) < 0)
		return -1;

	struct cursor header = buffer_cursor(&bytes);

	if (section->flags & SHF_COMPRESSED) {
		ret->method = (uint32_t)elf_word(elf, &header); /* ELF64 pads it */
		ret->size = elf_word(elf, &header);
		elf_word(elf, &header); /* the alignment */
	} else {
		ret->method = cur_accept(&header, "ZLIB") ? ELFCOMPRESS_ZLIB : 0;
		ret->size = __builtin_bswap64(cur_u64(&header));
	}
	ret->packed_off = section->off + (bytes.len - header.left);
	ret->packed_size = section->size - (bytes.len - header.left);
	if (header.failed)
		return err_set(err, 0, "its compression header is cut short");
	if (ret->method != ELFCOMPRESS_ZLIB && ret->method != COMPRESSED_BY_ZSTD)
		return err_set(err, 0, "it is compressed by unknown method %u", ret->method);
	if (check_size(ret->size, ELF_MAX_READ_BYTES, err) < 0)
		return -1;
	if (ret->size > ANY_RATIO_BYTES && ret->size / MAX_RATIO > ret->packed_size)
		return err_set(err, 0, "it claims to inflate more than %d times", MAX_RATIO);
	return 0;
}

uint64_t elf_section_size(const struct elf *elf, const struct elf_section *section)
{
	struct packing packing;
	struct error ignored;

	return elf_is_compressed(section) && read_packing(elf, section, &packing, &ignored) == 0
	               ? packing.size
	               : section->size;
}

uint64_t elf_section_cost(const struct elf *elf, const struct elf_section *section, unsigned times)
{
	uint64_t size = elf_section_size(elf, section);

	if (section->size > elf->source.size || size > ELF_MAX_READ_BYTES)
		return 0;
	return size * times + (elf_is_compressed(section) ? section->size : 0);
}

/* Both fill the buffer, which has the room, up to `len` bytes. They return whether the stream ended
 * in good order, and had no more than that. */
static bool unpack_zlib(struct cursor packed, size_t len, struct buffer *ret)
{
	uLongf inflated = len;
	int status = uncompress(ret->bytes, &inflated, packed.at, packed.left);

	ret->len = inflated;
	return status == Z_OK;
}

static bool unpack_zstd(struct cursor packed, size_t len, struct buffer *ret, struct error *err)
{
	struct zstd *zstd = zstd_create();
	struct cursor block;
	size_t total = 0;
	int status = 1;

	while (total <= len && (status = zstd_next(zstd, &packed, &block, err)) > 0) {
		buffer_put(ret, block.at, min_u64(block.left, len - total));
		total += block.left;
	}

	bool has_ended = status == 0 && zstd_place(zstd) == ZSTD_BETWEEN_FRAMES;

	zstd_destroy(zstd);
	return has_ended;
}

/* The first `len` bytes. If that is all of them, the stream's end and checksum are checked too. */
static int unpack(const struct elf *elf, const struct packing *packing, size_t len,
                  struct buffer *ret, struct error *err)
{
	auto_buffer struct buffer stored = { 0 };
	bool is_whole = len == packing->size;
	/* Bytes that do not shrink grow by a little. */
	uint64_t needed = min_u64(2 * len + READ_AHEAD_BYTES, packing->packed_size);

	if (elf_read_range(elf, packing->packed_off, needed, &stored, err) < 0)
		return -1;
	/* One spare byte lets buffer_text add a final NUL without copying the section. */
	buffer_room(ret, len + 1);
	err_set(err, 0, "its compressed bytes are damaged"); /* unless zstd knows better */

	bool has_ended = packing->method == ELFCOMPRESS_ZLIB
	                         ? unpack_zlib(buffer_cursor(&stored), len, ret)
	                         : unpack_zstd(buffer_cursor(&stored), len, ret, err);

	if (ret->len == len && (has_ended || !is_whole))
		return 0;
	ret->len = 0;
	return -1;
}

static int read_content(const struct elf *elf, const struct elf_section *section,
                        uint64_t max_bytes, struct buffer *ret, struct error *err)
{
	struct packing packing = { 0 };

	if (elf_is_compressed(section) && read_packing(elf, section, &packing, err) < 0)
		return -1;
	if (check_size(max_u64(section->size, packing.size), max_bytes, err) < 0)
		return -1;
	return packing.method ? unpack(elf, &packing, packing.size, ret, err)
	                      : elf_read_range(elf, section->off, section->size, ret, err);
}

int elf_read_section_up_to(const struct elf *elf, const struct elf_section *section,
                           uint64_t max_bytes, struct buffer *ret, struct error *err)
{
	ret->len = 0;
	if (section->type == SHT_NOBITS || !section->size)
		return elf_read_range(elf, 0, 0, ret, err);
	if (read_content(elf, section, max_bytes, ret, err) < 0)
		return err_wrap(err, "section %s", section->name);
	return 0;
}

int elf_read_section(const struct elf *elf, const struct elf_section *section, struct buffer *ret,
                     struct error *err)
{
	return elf_read_section_up_to(elf, section, ELF_MAX_READ_BYTES, ret, err);
}

bool elf_read_section_start(const struct elf *elf, const struct elf_section *section, size_t len,
                            struct buffer *ret)
{
	struct packing packing;
	struct error ignored;

	ret->len = 0;
	if (!elf_is_compressed(section))
		return elf_read_range(elf, section->off, min_u64(len, section->size), ret,
		                      &ignored) == 0;
	return read_packing(elf, section, &packing, &ignored) == 0 &&
	       unpack(elf, &packing, min_u64(len, packing.size), ret, &ignored) == 0;
}

bool elf_holds_code(struct elf *elf)
{
	struct error ignored;

	elf_read_sections(elf, &ignored);
	vec_each(section, &elf->sections) {
		if (section->type == SHT_NOBITS && (section->flags & SHF_EXECINSTR))
			return false;
	}
	return true;
}
