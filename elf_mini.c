/* An ELF file has two tables: segments, which the loader maps, and sections, which tools read
 * and which may be missing. elf_init reads the header, the segments and the build-id. The
 * sections wait for elf_read_sections, and a section's content for whoever asks for it.
 *
 * Every read goes through the file's elf_source into memory of our own. A struct elf owns its
 * tables, and borrows the descriptor or the bytes behind the source. */
#include "elf_mini.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"

#define MAX_NOTE_BYTES (64 * KIB)
#define MAX_NOTE_AREAS 64
#define MAX_SECTIONS (1U << 20)
#define MAX_ROWS (1U << 26)
#define WINDOW_ROWS 256
/* To read a table of this size whole takes as long as a hundred small reads. */
#define SMALL_TABLE_BYTES (384 * KIB)
#define USUAL_NAME 255
#define MAX_LAZY_NAME 4096
#define MAX_MARKER_BYTES (4 * MIB)
#define NOTE_STAPSDT 3
#define NOTE_GO_BUILD_ID 4

#define SIZE_OF(elf, record) ((elf)->is_64 ? sizeof(Elf64_##record) : sizeof(Elf32_##record))

static bool is_inside(const struct elf_source *source, uint64_t off, uint64_t size)
{
	return off <= source->size && size <= source->size - off;
}

static int read_fd(const struct elf_source *source, void *dst, size_t len, uint64_t offset)
{
	return pread_all(source->fd, dst, len, offset);
}

static int read_memory(const struct elf_source *source, void *dst, size_t len, uint64_t offset)
{
	if (!is_inside(source, offset, len))
		return -1;
	memcpy(dst, (const uint8_t *)source->memory + offset, len);
	return 0;
}

struct elf_source elf_source_of_fd(int fd, uint64_t size)
{
	return (struct elf_source){ .read_at = read_fd, .fd = fd, .size = size };
}

struct elf_source elf_source_of_memory(const void *bytes, size_t len)
{
	return (struct elf_source){
		.read_at = read_memory, .memory = bytes, .fd = -1, .size = len
	};
}

int elf_read_range(const struct elf *elf, uint64_t off, uint64_t size, struct buffer *ret,
                   struct error *err)
{
	ret->len = 0;
	if (!is_inside(&elf->source, off, size))
		return err_set(err, 0, "it ends beyond the file");
	if (size > ELF_MAX_READ_BYTES)
		return err_set(err, 0, "it is larger than %llu MiB", ELF_MAX_READ_BYTES / MIB);

	/* A string table gets a final NUL from buffer_text. One spare byte saves that from copying
	 * the table. */
	uint8_t *room = buffer_room(ret, size + 1);

	alloc_prefault(room, size);
	errno = 0;
	if (size && elf->source.read_at(&elf->source, room, size, off) < 0)
		return err_set(err, errno, "it cannot be read");
	ret->len = size;
	return 0;
}

struct elf_rows elf_rows_at(const struct elf *elf, uint64_t off, uint64_t count, size_t row_size)
{
	return (struct elf_rows){ .elf = elf, .off = off, .count = count, .row_size = row_size };
}

/* Takes NULL. */
static const struct elf_section *if_compressed(const struct elf_section *section)
{
	return section && elf_is_compressed(section) ? section : NULL;
}

static int move_window(struct elf_rows *rows, uint64_t index, struct error *err)
{
	uint64_t bytes = rows->count * rows->row_size;
	uint64_t count = bytes <= SMALL_TABLE_BYTES ? rows->count : WINDOW_ROWS;

	if (rows->count > MAX_ROWS)
		return err_set(err, 0, "it has more than %u entries", MAX_ROWS);
	if (rows->compressed)
		return elf_read_section(rows->elf, rows->compressed, &rows->window, err);
	if (!is_inside(&rows->elf->source, rows->off, bytes))
		return err_set(err, 0, "it ends beyond the file");
	rows->window_first = index - index % count;
	return elf_read_range(rows->elf, rows->off + rows->window_first * rows->row_size,
	                      min_u64(count, rows->count - rows->window_first) * rows->row_size,
	                      &rows->window, err);
}

static bool is_in_window(const struct elf_rows *rows, uint64_t index)
{
	return index >= rows->window_first &&
	       (index - rows->window_first + 1) * rows->row_size <= rows->window.len;
}

int elf_rows_get(struct elf_rows *rows, uint64_t index, struct cursor *ret, struct error *err)
{
	*ret = (struct cursor){ 0 };
	if (index >= rows->count)
		return err_set(err, 0, "it has no entry %llu", (unsigned long long)index);
	if (!is_in_window(rows, index)) {
		if (move_window(rows, index, err) < 0)
			return -1;
		/* A compressed section's size was read twice, and the file may have changed. */
		if (!is_in_window(rows, index))
			return err_set(err, 0, "it ends beyond the file");
	}
	*ret = (struct cursor){ .at = rows->window.bytes +
		                      (index - rows->window_first) * rows->row_size,
		                .left = (uint32_t)rows->row_size };
	return 0;
}

void elf_rows_deinit(struct elf_rows *rows)
{
	buffer_deinit(&rows->window);
}

static void skip_padding(struct cursor *notes, uint64_t used, uint64_t align)
{
	cur_take(notes, min_u64(-used % align, notes->left));
}

bool elf_next_note(struct cursor *notes, uint64_t align, struct elf_note *ret)
{
	uint64_t step = align == 8 ? 8 : 4;
	uint32_t owner_size = cur_u32(notes);
	uint32_t content_size = cur_u32(notes);

	ret->type = cur_u32(notes);

	struct cursor owner = cur_slice(notes, owner_size);

	ret->owner = cur_until(&owner, '\0');
	skip_padding(notes, sizeof(Elf64_Nhdr) + owner_size, step);
	ret->content = cur_slice(notes, content_size);
	skip_padding(notes, content_size, step);
	return !notes->failed;
}

struct build_id elf_build_id_in_notes(struct cursor notes, uint64_t align)
{
	struct elf_note note;

	while (elf_next_note(&notes, align, &note)) {
		if (note.type == NT_GNU_BUILD_ID && cur_equals(note.owner, "GNU"))
			return build_id_of_bytes(note.content);
	}
	return (struct build_id){ 0 };
}

static void look_for_go_id(struct elf *elf, struct cursor notes, uint64_t align)
{
	struct elf_note note;

	while (elf_next_note(&notes, align, &note)) {
		if (note.type == NOTE_GO_BUILD_ID && cur_equals(note.owner, "Go") &&
		    build_id_of_go(note.content).len)
			cur_copy_text(note.content, elf->go_id, sizeof(elf->go_id));
	}
}

static void look_for_build_id(struct elf *elf, const struct elf_section *area)
{
	auto_buffer struct buffer notes = { 0 };
	/* A compressed section has the alignment of its header. */
	uint64_t align = elf_is_compressed(area) ? sizeof(uint32_t) : area->align;

	if (elf->build_id.len || !elf_read_section_start(elf, area, MAX_NOTE_BYTES, &notes))
		return;
	elf->build_id = elf_build_id_in_notes(buffer_cursor(&notes), align);
	look_for_go_id(elf, buffer_cursor(&notes), align);
}

/* Go's linker leaves the note out of PT_NOTE, and a debug file's segments may point nowhere. */
static void find_build_id(struct elf *elf)
{
	struct error ignored;
	size_t areas = 0;

	vec_each(segment, &elf->segments) {
		if (segment->type == PT_NOTE && areas++ < MAX_NOTE_AREAS)
			look_for_build_id(elf, &(struct elf_section){ .name = "",
			                                              .off = segment->off,
			                                              .size = segment->file_size,
			                                              .align = segment->align });
	}
	if (elf->build_id.len || elf_read_sections(elf, &ignored) < 0)
		return;
	vec_each(section, &elf->sections) {
		if (section->type == SHT_NOTE && areas++ < MAX_NOTE_AREAS)
			look_for_build_id(elf, section);
	}
}

static struct elf_segment parse_segment(const struct elf *elf, struct cursor row)
{
	struct elf_segment segment = { .type = cur_u32(&row) };

	if (elf->is_64)
		segment.flags = cur_u32(&row);
	segment.off = elf_word(elf, &row);
	segment.vaddr = elf_word(elf, &row);
	elf_word(elf, &row); /* the physical address */
	segment.file_size = elf_word(elf, &row);
	segment.memory_size = elf_word(elf, &row);
	if (!elf->is_64)
		segment.flags = cur_u32(&row);
	segment.align = elf_word(elf, &row);
	return segment;
}

static int read_segments(struct elf *elf, uint64_t off, uint16_t count, struct error *err)
{
	auto_elf_rows struct elf_rows rows = elf_rows_at(elf, off, count, SIZE_OF(elf, Phdr));
	struct cursor row;

	for (size_t i = 0; i < count; i++) {
		if (elf_rows_get(&rows, i, &row, err) < 0)
			return err_wrap(err, "the program header table");
		vec_push(&elf->segments, parse_segment(elf, row));
	}
	return 0;
}

static int parse_identity(struct elf *elf, struct cursor ident, struct error *err)
{
	if (!cur_accept(&ident, ELFMAG))
		return err_set(err, 0, "not an ELF file");

	uint8_t class = cur_u8(&ident);

	if ((class != ELFCLASS32 && class != ELFCLASS64) || cur_u8(&ident) != ELFDATA2LSB)
		return err_set(err, 0, "not a little-endian ELF32 or ELF64 file");
	elf->is_64 = class == ELFCLASS64;
	return 0;
}

static int parse_header(struct elf *elf, struct cursor header, struct error *err)
{
	if (parse_identity(elf, cur_slice(&header, EI_NIDENT), err) < 0)
		return -1;
	elf->type = cur_u16(&header);
	elf->machine = cur_u16(&header);
	cur_u32(&header); /* the version */
	elf->entry_vaddr = elf_word(elf, &header);

	uint64_t segments_off = elf_word(elf, &header);

	elf->sections_off = elf_word(elf, &header);
	cur_u32(&header); /* flags */
	cur_u16(&header); /* this header's size */

	uint16_t segment_size = cur_u16(&header);
	uint16_t segment_count = cur_u16(&header);

	if (cur_u16(&header) != SIZE_OF(elf, Shdr))
		elf->sections_off = 0;
	elf->section_count = cur_u16(&header);
	elf->section_names_index = cur_u16(&header);
	if (header.failed)
		return err_set(err, 0, "the ELF header is cut short");
	if (segment_count && segment_size != SIZE_OF(elf, Phdr))
		return err_set(err, 0, "the program headers have the wrong size");
	return read_segments(elf, segments_off, segment_count, err);
}

int elf_init(struct elf *elf, struct elf_source source, struct error *err)
{
	auto_buffer struct buffer header = { 0 };

	*elf = (struct elf){ .source = source };
	if (elf_read_range(elf, 0, min_u64(source.size, sizeof(Elf64_Ehdr)), &header, err) < 0)
		return err_wrap(err, "the ELF header");
	if (parse_header(elf, cur_make(header.bytes, header.len), err) < 0) {
		elf_deinit(elf);
		return -1;
	}
	find_build_id(elf);
	if (elf->build_id.len)
		elf->go_id[0] = '\0';
	return 0;
}

struct build_id elf_id(const struct elf *elf)
{
	return elf->build_id.len ? elf->build_id : build_id_of_go(cur_of_text(elf->go_id));
}

const char *elf_id_text(const struct elf *elf, char text[BUILD_ID_TEXT_SIZE])
{
	if (elf->build_id.len)
		return build_id_text(&elf->build_id, text);
	return memcpy(text, elf->go_id, sizeof(elf->go_id));
}

void elf_deinit(struct elf *elf)
{
	vec_free(&elf->segments);
	vec_free(&elf->sections);
	buffer_deinit(&elf->section_names);
}

/* The table must have been ended by buffer_text. */
static const char *string_at(const struct buffer *strings, uint32_t at)
{
	return at < strings->len ? (const char *)strings->bytes + at : "";
}

static int read_section_header(struct elf_rows *rows, uint64_t index, struct elf_section *ret,
                               struct error *err)
{
	const struct elf *elf = rows->elf;
	struct cursor row;
	int status = elf_rows_get(rows, index, &row, err);

	ret->name = string_at(&elf->section_names, cur_u32(&row));
	ret->type = cur_u32(&row);
	ret->flags = elf_word(elf, &row);
	ret->vaddr = elf_word(elf, &row);
	ret->off = elf_word(elf, &row);
	ret->size = elf_word(elf, &row);
	ret->link = cur_u32(&row);
	ret->info = cur_u32(&row);
	ret->align = elf_word(elf, &row);
	return status;
}

/* Numbers too large for the ELF header's 16 bits are kept in section 0. */
static int read_extended_numbers(struct elf *elf, struct error *err)
{
	auto_elf_rows struct elf_rows rows =
		elf_rows_at(elf, elf->sections_off, 1, SIZE_OF(elf, Shdr));
	struct elf_section first;

	if (read_section_header(&rows, 0, &first, err) < 0)
		return -1;
	if (!elf->section_count && first.size > MAX_SECTIONS)
		return err_set(err, 0, "it has more than %u entries", MAX_SECTIONS);
	if (!elf->section_count)
		elf->section_count = (uint32_t)first.size;
	if (elf->section_names_index == SHN_XINDEX)
		elf->section_names_index = first.link;
	return 0;
}

static int read_section_table(struct elf *elf, struct error *err)
{
	auto_elf_rows struct elf_rows rows =
		elf_rows_at(elf, elf->sections_off, elf->section_count, SIZE_OF(elf, Shdr));
	struct elf_section section;

	if (elf->section_names_index) {
		elf->section_names.len = 0; /* its own name must not lie in what is replaced */
		if (read_section_header(&rows, elf->section_names_index, &section, err) < 0 ||
		    elf_read_section(elf, &section, &elf->section_names, err) < 0)
			return -1;
		buffer_text(&elf->section_names);
	}
	for (size_t i = 0; i < rows.count; i++) {
		if (read_section_header(&rows, i, &section, err) < 0)
			return -1;
		vec_push(&elf->sections, section);
	}
	return 0;
}

int elf_read_sections(struct elf *elf, struct error *err)
{
	if (elf->sections.len || !elf->sections_off)
		return 0;
	if (read_extended_numbers(elf, err) < 0 || read_section_table(elf, err) < 0) {
		vec_free(&elf->sections);
		return err_wrap(err, "the section header table");
	}
	return 0;
}

/* It does not measure the section's name: a million sections can share one of a gigabyte. */
static bool is_named(const struct elf_section *section, const char *name)
{
	if (strncmp(section->name, ".zdebug_", strlen(".zdebug_")) == 0)
		return name[0] == '.' && strcmp(section->name + strlen(".z"), name + 1) == 0;
	return strcmp(section->name, name) == 0;
}

const struct elf_section *elf_find_section(const struct elf *elf, const char *name)
{
	vec_each(section, &elf->sections) {
		if (section->type != SHT_NOBITS && section->size && is_named(section, name))
			return section;
	}
	return NULL;
}

bool elf_off_of_vaddr(const struct elf *elf, uint64_t vaddr, uint64_t *ret_off)
{
	vec_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && vaddr - segment->vaddr < segment->file_size) {
			*ret_off = vaddr - segment->vaddr + segment->off;
			return true;
		}
	}
	return false;
}

/* A note holds the address that .stapsdt.base had at link time, which shows how far a prelinker
 * has moved the file since. */
static struct elf_marker parse_marker(const struct elf *elf, const struct elf_section *base,
                                      struct cursor *content)
{
	struct elf_marker marker = { .vaddr = elf_word(elf, content) };
	uint64_t linked_base = elf_word(elf, content);
	uint64_t shift = base && linked_base ? base->vaddr - linked_base : 0;

	marker.vaddr += shift;
	marker.semaphore_vaddr = elf_word(elf, content);
	if (marker.semaphore_vaddr)
		marker.semaphore_vaddr += shift;
	marker.provider = cur_string(content);
	marker.name = cur_string(content);
	marker.operands = cur_string(content);
	return marker;
}

int elf_read_markers(const struct elf *elf, struct elf_markers *ret, struct error *err)
{
	const struct elf_section *section = elf_find_section(elf, ".note.stapsdt");
	const struct elf_section *base = elf_find_section(elf, ".stapsdt.base");
	struct elf_note note;

	*ret = (struct elf_markers){ 0 };
	if (!section)
		return 0;
	if (elf_read_section_up_to(elf, section, MAX_MARKER_BYTES, &ret->notes, err) < 0)
		return -1;
	for (struct cursor notes = buffer_cursor(&ret->notes); notes.left;) {
		bool is_whole = elf_next_note(&notes, sizeof(uint32_t), &note);

		if (note.type == NOTE_STAPSDT && cur_equals(note.owner, "stapsdt"))
			vec_push(&ret->sites, parse_marker(elf, base, &note.content));
		if (!is_whole || note.content.failed)
			return err_set(err, 0, ".note.stapsdt is damaged");
	}
	return 0;
}

void elf_markers_deinit(struct elf_markers *markers)
{
	vec_free(&markers->sites);
	buffer_deinit(&markers->notes);
}

struct elf_symbols_place elf_find_symbols(const struct elf *elf, uint32_t type)
{
	const struct elf_section *sections = elf->sections.items;
	struct elf_symbols_place place = { 0 };
	size_t index = 0;

	while (index < elf->sections.len && sections[index].type != type)
		index++;
	if (index == elf->sections.len || sections[index].link >= elf->sections.len)
		return place;

	const struct elf_section *names = &sections[sections[index].link];

	if (names->type != SHT_STRTAB)
		return place;
	place.section = &sections[index];
	place.names = names;
	place.off = place.section->off;
	place.count = elf_section_size(elf, place.section) / SIZE_OF(elf, Sym);
	place.names_off = names->off;
	place.names_size = names->size;
	vec_each(section, &elf->sections) {
		if (section->type == SHT_SYMTAB_SHNDX && section->link == index)
			place.wide_indexes = section;
	}
	return place;
}

void elf_symbols_init_lazily(struct elf_symbols *symbols, const struct elf *elf,
                             struct elf_symbols_place place)
{
	*symbols = (struct elf_symbols){
		.place = place,
		.is_lazy = true,
		.rows = elf_rows_at(elf, place.off, place.count, SIZE_OF(elf, Sym)),
	};
	symbols->rows.compressed = if_compressed(place.section);
	if (!place.wide_indexes)
		return;
	symbols->wide_indexes =
		elf_rows_at(elf, place.wide_indexes->off, place.count, sizeof(uint32_t));
	symbols->wide_indexes.compressed = if_compressed(place.wide_indexes);
}

int elf_symbols_read_names(struct elf_symbols *symbols, struct error *err)
{
	const struct elf *elf = symbols->rows.elf;
	const struct elf_symbols_place *place = &symbols->place;
	int status = if_compressed(place->names)
	                     ? elf_read_section(elf, place->names, &symbols->names, err)
	                     : elf_read_range(elf, place->names_off, place->names_size,
	                                      &symbols->names, err);

	symbols->is_lazy = false;
	buffer_text(&symbols->names);
	return status < 0 ? err_wrap(err, "the string table") : 0;
}

/* NULL unless all of the name is in what was read last. */
static const char *name_in_window(const struct elf_symbols *symbols, uint32_t at)
{
	struct cursor rest =
		cur_from(buffer_cursor(&symbols->names), (uint64_t)at - symbols->window_at);
	struct cursor text = cur_make(rest.at, min_u64(rest.left, MAX_LAZY_NAME + 1));
	const char *name = cur_string(&text);

	return text.failed ? NULL : name;
}

static const char *read_one_name(struct elf_symbols *symbols, uint32_t at, size_t max_len)
{
	const struct elf_symbols_place *place = &symbols->place;
	bool is_small = place->names_size <= SMALL_TABLE_BYTES;
	struct error ignored;

	if (at >= place->names_size || (is_small && symbols->names.len))
		return NULL;
	symbols->window_at = is_small ? 0 : at;
	elf_read_range(symbols->rows.elf, place->names_off + symbols->window_at,
	               is_small ? place->names_size : min_u64(place->names_size - at, max_len + 1),
	               &symbols->names, &ignored);
	return name_in_window(symbols, at);
}

static const char *symbol_name(struct elf_symbols *symbols, uint32_t at)
{
	struct error ignored;

	if (symbols->is_lazy && if_compressed(symbols->place.names))
		elf_symbols_read_names(symbols, &ignored);
	if (!symbols->is_lazy)
		return string_at(&symbols->names, at);

	const char *name = name_in_window(symbols, at);

	if (!name)
		name = read_one_name(symbols, at, USUAL_NAME);
	if (!name)
		name = read_one_name(symbols, at, MAX_LAZY_NAME);
	return name ? name : "";
}

int elf_symbols_init(struct elf_symbols *symbols, const struct elf *elf,
                     struct elf_symbols_place place, struct error *err)
{
	elf_symbols_init_lazily(symbols, elf, place);
	return elf_symbols_read_names(symbols, err);
}

/* On Arm and MIPS, bit 0 of a function's value is no part of its address. It says that the code is
 * of the compact instruction set: Thumb, microMIPS or MIPS16. */
static bool has_mode_bit(const struct elf *elf, uint8_t type)
{
	return (elf->machine == EM_ARM || elf->machine == EM_MIPS) &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC);
}

/* The row's size tells its class. */
static Elf64_Sym parse_symbol(struct cursor row)
{
	Elf64_Sym wide;
	Elf32_Sym narrow = { 0 };

	if (row.left == sizeof(wide)) {
		__builtin_memcpy(&wide, row.at, sizeof(wide));
		return wide;
	}
	if (row.left == sizeof(narrow))
		__builtin_memcpy(&narrow, row.at, sizeof(narrow));
	return (Elf64_Sym){ narrow.st_name,  narrow.st_info,  narrow.st_other,
		            narrow.st_shndx, narrow.st_value, narrow.st_size };
}

int elf_symbols_get_unnamed(struct elf_symbols *symbols, uint64_t index, struct elf_symbol *ret,
                            struct error *err)
{
	struct cursor row;

	if (elf_rows_get(&symbols->rows, index, &row, err) < 0)
		return err_wrap(err, "the symbol table");

	Elf64_Sym raw = parse_symbol(row);

	*ret = (struct elf_symbol){ .name = "",
		                    .vaddr = raw.st_value,
		                    .size = raw.st_size,
		                    .name_at = raw.st_name,
		                    .section = raw.st_shndx,
		                    .type = ELF64_ST_TYPE(raw.st_info),
		                    .binding = ELF64_ST_BIND(raw.st_info) };
	if (has_mode_bit(symbols->rows.elf, ret->type))
		ret->vaddr &= ~1ULL;
	if (ret->section == SHN_XINDEX) {
		if (elf_rows_get(&symbols->wide_indexes, index, &row, err) < 0)
			return err_wrap(err, "the table of section indexes");
		ret->section = cur_u32(&row);
	} else if (ret->section >= SHN_LORESERVE) {
		ret->section = 0;
	}
	return 0;
}

int elf_symbols_get(struct elf_symbols *symbols, uint64_t index, struct elf_symbol *ret,
                    struct error *err)
{
	if (elf_symbols_get_unnamed(symbols, index, ret, err) < 0)
		return -1;
	ret->name = symbol_name(symbols, ret->name_at);
	return 0;
}

void elf_symbols_deinit(struct elf_symbols *symbols)
{
	elf_rows_deinit(&symbols->rows);
	elf_rows_deinit(&symbols->wide_indexes);
	buffer_deinit(&symbols->names);
}
