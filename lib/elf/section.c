/* A section's content, inflated if the linker or objcopy compressed it. */
#include <zlib.h>

#include "base/number.h"
#include "elf_mini.h"

#define COMPRESSED_BY_ZSTD 2 /* older <elf.h> files lack ELFCOMPRESS_ZSTD */

/* Debug information shrinks by 3 to 30 times. Only a small section may claim more than this. */
#define MAX_RATIO 256
#define ANY_RATIO_BYTES (4 * MIB)

static int read_header(const struct elf *elf, struct cursor *packed, uint64_t *ret_size,
                       struct error *err)
{
	uint32_t method = (uint32_t)elf_word(elf, packed); /* ELF64 pads it */

	*ret_size = elf_word(elf, packed);
	elf_word(elf, packed); /* the alignment */
	if (packed->failed)
		return err_set(err, 0, "its compression header is cut short");
	if (method == COMPRESSED_BY_ZSTD) {
		err_set(err, 0, "it is compressed with zstd, and prof reads only zlib");
		return err_fix(err, "convert it: objcopy --compress-debug-sections=zlib FILE");
	}
	if (method != ELFCOMPRESS_ZLIB)
		return err_set(err, 0, "it is compressed by unknown method %u", method);
	return 0;
}

static int read_zdebug_header(struct cursor *packed, uint64_t *ret_size, struct error *err)
{
	bool has_magic = cur_accept(packed, "ZLIB");

	*ret_size = __builtin_bswap64(cur_u64(packed));
	if (!has_magic || packed->failed)
		return err_set(err, 0, "it has no ZLIB header");
	return 0;
}

static int check_size(uint64_t size, uint64_t max_bytes, struct error *err)
{
	if (size > max_bytes)
		return err_set(err, 0, "it is larger than %llu MiB", max_bytes / MIB);
	return 0;
}

static int inflate_exactly(struct cursor packed, uint64_t size, struct buffer *ret,
                           struct error *err)
{
	uLongf inflated = size;

	if (size > ANY_RATIO_BYTES && size / MAX_RATIO > packed.left)
		return err_set(err, 0, "it claims to inflate more than %d times", MAX_RATIO);
	/* One spare byte lets buffer_text add a final NUL without copying the section. */
	if (uncompress(buffer_room(ret, size + 1), &inflated, packed.at, packed.left) != Z_OK ||
	    inflated != size)
		return err_set(err, 0, "its compressed bytes are damaged");
	ret->len = size;
	return 0;
}

static bool is_compressed(const struct elf_section *section)
{
	struct cursor name = cur_of_text(section->name);

	return section->flags & SHF_COMPRESSED || cur_accept(&name, ".zdebug_");
}

static int read_either_header(const struct elf *elf, const struct elf_section *section,
                              struct cursor *packed, uint64_t *ret_size, struct error *err)
{
	return section->flags & SHF_COMPRESSED ? read_header(elf, packed, ret_size, err)
	                                       : read_zdebug_header(packed, ret_size, err);
}

static int read_content(const struct elf *elf, const struct elf_section *section,
                        uint64_t max_bytes, struct buffer *ret, struct error *err)
{
	auto_buffer struct buffer stored = { 0 };
	uint64_t size;

	if (check_size(section->size, max_bytes, err) < 0)
		return -1;
	if (!is_compressed(section))
		return elf_read_range(elf, section->off, section->size, ret, err);
	if (elf_read_range(elf, section->off, section->size, &stored, err) < 0)
		return -1;

	struct cursor packed = buffer_cursor(&stored);

	if (read_either_header(elf, section, &packed, &size, err) < 0 ||
	    check_size(size, max_bytes, err) < 0)
		return -1;
	return inflate_exactly(packed, size, ret, err);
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

static bool inflate_start(struct cursor packed, size_t len, struct buffer *ret)
{
	z_stream stream = { .next_in = (Bytef *)packed.at, .avail_in = (uInt)packed.left };

	ret->len = 0;
	if (inflateInit(&stream) != Z_OK)
		return false;
	stream.next_out = buffer_room(ret, len + 1);
	stream.avail_out = (uInt)len;
	inflate(&stream, Z_SYNC_FLUSH);
	ret->len = stream.total_out;
	inflateEnd(&stream);
	return ret->len == len;
}

bool elf_read_section_start(const struct elf *elf, const struct elf_section *section, size_t len,
                            struct buffer *ret, uint64_t *ret_size)
{
	auto_buffer struct buffer stored = { 0 };
	struct error ignored;

	*ret_size = section->size;
	if (!is_compressed(section))
		return elf_read_range(elf, section->off, min_u64(len, section->size), ret,
		                      &ignored) == 0;
	/* Bytes that do not shrink grow by a little. */
	if (elf_read_range(elf, section->off, min_u64(2 * len + KIB, section->size), &stored,
	                   &ignored) < 0)
		return false;

	struct cursor packed = buffer_cursor(&stored);

	return read_either_header(elf, section, &packed, ret_size, &ignored) == 0 &&
	       inflate_start(packed, min_u64(len, *ret_size), ret);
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
