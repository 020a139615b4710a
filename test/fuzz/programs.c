/* Targets whose input is an ELF file, or a packed section of one. */
#include "base/alloc.h"
#include "base/number.h"
#include "codec/xz.h"
#include "codec/zstd.h"
#include "fuzz.h"
#include "image/load_tables.h"
#include "isa/branch_kind.h"
#include "probe/events.h"
#include "probe/returns.h"

#define MAX_UNPACKED_BYTES MIB
#define MAX_DWARF_FILES 3
#define MAX_TIMED_PROBES 8
#define MAX_GO_FUNCTIONS 64
#define GO_ADDRESSES_PER_FUNCTION 6

static void name_address(void *context, uint64_t vaddr)
{
	const struct symtab *symbols = context;
	const struct symbol *symbol = symtab_find(symbols, vaddr);

	if (!symbol)
		return;
	REQUIRE(vaddr - symbol->start < symbol->size);
	touch_text(symtab_name(symbols, symbol));
}

static void load_image(int fd, const struct elf *elf)
{
	struct file_identity identity;
	struct image_tables tables;

	REQUIRE(image_identify(fd, &identity) == 0);
	image_load_file(&tables, fd, &identity,
	                (struct image_request){ .wants_lines = true, .wants_code = true });
	each_code_address(elf, name_address, &tables.symbols);
	vec_each(segment, &tables.code)
		branch_kind_of(tables.machine, image_code_at(&tables, segment->off));
	image_tables_bytes(&tables);
	image_tables_deinit(&tables);
}

static void define_some_probes(int fd, struct elf *elf)
{
	static const char *const specs[] = { "*e*", "main+4", "exported%return", "sdt_*:*" };
	struct probe_context context = { .places = &(struct debug_places){ 0 },
		                         .show_note = touch_text };
	struct program program = { .path = "/program", .fd = fd, .target = NS_NO_ROOT };
	auto_probes probe_list probes = { 0 };
	struct error ignored;

	if (elf_read_sections(elf, &ignored) < 0)
		return;
	program.elf = *elf;
	for (size_t i = 0; i < COUNT_OF(specs); i++)
		define_probes(&context, &program, specs[i], &probes, &ignored);
	returns_place(&context, &program, probes.items, probes.len, &ignored);
	context.times_calls = true;
	returns_place(&context, &program, probes.items, min_u64(probes.len, MAX_TIMED_PROBES),
	              &ignored);
	vec_each(probe, &probes)
		probe_fits_file(probe, fd);
}

void fuzz_elf(struct cursor input)
{
	struct elf elf;

	elf_build_id_in_notes(input, sizeof(uint32_t));
	if (!open_elf(input, &elf))
		return;

	int fd = scratch_fill(input);

	load_image(fd, &elf);
	evidence_between(&elf, &elf);
	define_some_probes(fd, &elf);
	elf_deinit(&elf);
}

static void touch_places(place_list *places)
{
	vec_each(place, places) {
		REQUIRE(place->function && place->file);
		touch_text(place->function);
		touch_text(place->file);
	}
	vec_free(places);
}

static void find_dwarf_places(void *lines, uint64_t vaddr)
{
	place_list places = { 0 };

	dwarf_lines_find(lines, vaddr, &places);
	touch_places(&places);
}

/* Other files of the DWARF follow the program in the input. It can also hold split units itself. */
static void add_other_files(struct dwarf_lines *lines, struct cursor input)
{
	struct error ignored;
	struct build_id id;
	struct elf elf;

	touch_text(dwarf_lines_lacking_shared(lines, &id));
	for (size_t unit = 0; unit < dwarf_lines_unit_count(lines); unit++)
		free(dwarf_lines_lacking_split(lines, unit));
	for (int files = 0; files < MAX_DWARF_FILES && open_elf(input, &elf); files++) {
		const uint8_t *next = memmem(input.at + 1, input.left - 1, ELFMAG, SELFMAG);

		elf_read_sections(&elf, &ignored);
		dwarf_lines_add_shared(lines, &elf);
		dwarf_lines_add_split(lines, &elf);
		elf_deinit(&elf);
		input = cur_from(input, next ? (size_t)(next - input.at) : input.left);
	}
}

void fuzz_dwarf(struct cursor input)
{
	struct dwarf_lines *lines = NULL;
	struct error ignored;
	struct elf elf;

	if (!open_elf(input, &elf))
		return;
	if (dwarf_lines_load(&elf, &lines, &ignored) == 0 && lines) {
		add_other_files(lines, input);
		each_code_address(&elf, find_dwarf_places, lines);
		dwarf_lines_bytes(lines);
	}
	dwarf_lines_destroy(lines);
	elf_deinit(&elf);
}

static void look_into_go_function(const struct go_table *table, struct vaddr_range range)
{
	uint64_t step = (range.end - range.start) / GO_ADDRESSES_PER_FUNCTION;

	for (uint64_t i = 0; i < GO_ADDRESSES_PER_FUNCTION; i++) {
		uint64_t vaddr = range.start + i * step;
		place_list places = { 0 };
		struct go_function function;
		struct unwind_rule rule;

		if (go_table_find_function(table, vaddr, &function))
			touch_text(function.name);
		go_table_find_rule(table, vaddr, &rule);
		go_table_find_places(table, vaddr, &places);
		touch_places(&places);
	}
}

void fuzz_go(struct cursor input)
{
	struct go_table table = { 0 };
	struct go_function function;
	struct elf elf;

	if (!open_elf(input, &elf))
		return;
	go_table_load(&table, &elf);
	go_table_load_inlines(&table, &elf);
	for (uint32_t i = 0; i < MAX_GO_FUNCTIONS; i++) {
		if (go_table_function_at(&table, i, &function))
			look_into_go_function(&table, function.range);
	}
	go_table_bytes(&table);
	go_table_deinit(&table);
	elf_deinit(&elf);
}

void fuzz_xz(struct cursor input)
{
	auto_buffer struct buffer content = { 0 };
	struct error ignored;
	int status = xz_decode(input, MAX_UNPACKED_BYTES, &content, &ignored);

	REQUIRE(content.len <= (status < 0 ? 0 : MAX_UNPACKED_BYTES));
}

static int unpack_in_pieces(struct cursor input, size_t piece_bytes, struct buffer *ret)
{
	struct zstd *zstd = zstd_create();
	struct cursor piece = { 0 };
	struct cursor block;
	struct error ignored;
	int status = 0;

	while (status >= 0 && (status || input.left) && ret->len < MAX_UNPACKED_BYTES) {
		if (!status)
			piece = cur_slice(&input, min_u64(input.left, piece_bytes));
		status = zstd_next(zstd, &piece, &block, &ignored);
		if (status > 0)
			buffer_put(ret, block.at, block.left);
	}
	zstd_destroy(zstd);
	return status;
}

void fuzz_zstd(struct cursor input)
{
	auto_buffer struct buffer at_once = { 0 };
	auto_buffer struct buffer in_pieces = { 0 };

	REQUIRE(unpack_in_pieces(input, SIZE_MAX, &at_once) ==
	        unpack_in_pieces(input, input.left % 7 + 1, &in_pieces));
	REQUIRE(at_once.len == in_pieces.len &&
	        memcmp(buffer_text(&at_once), buffer_text(&in_pieces), at_once.len) == 0);
}
