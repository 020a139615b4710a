#include "load/offline/module_files.h"

#include "base/alloc.h"
#include "codec/xz.h"
#include "codec/zstd.h"
#include "store/stream.h"

#define MAX_MODULE_BYTES (256 * MIB)

/* The kernel spells each dash of the file's name as an underscore. */
static char *name_of_path(const char *path)
{
	const char *file = base_name(path);
	char *name =
		path[0] == '[' ? xstrdup(path) : xasprintf("[%.*s]", (int)strcspn(file, "."), file);

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

/* The loader puts the first section of code at the module's start. Where the later ones go depends
 * on the kernel. Returns the count of sections if that first one is not .text. */
static size_t find_leading_text(const struct elf *elf)
{
	vec_each(section, &elf->sections) {
		if (!(section->flags & SHF_EXECINSTR) || !section->size)
			continue;
		if (strcmp(section->name, ".text") != 0)
			break;
		return (size_t)(section - elf->sections.items);
	}
	return elf->sections.len;
}

static bool read_functions(void *context, struct elf *elf, const char *where)
{
	struct kernel_module *module = context;
	auto_symtab_builder struct symtab_builder builder = { 0 };
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	struct elf_symbol symbol;
	struct error ignored;

	(void)where;
	if (!build_id_matches(&elf->build_id, &module->build_id) ||
	    elf_read_sections(elf, &ignored) < 0 ||
	    elf_symbols_init(&symbols, elf, elf_find_symbols(elf, SHT_SYMTAB), &ignored) < 0)
		return false;

	size_t text = find_leading_text(elf);

	for (uint64_t i = 0;
	     i < symbols.rows.count && elf_symbols_get(&symbols, i, &symbol, &ignored) == 0; i++) {
		struct symbol_candidate candidate = {
			.start = module->start_pc + symbol.vaddr,
			.size = symbol.size,
			.rank = symbol.binding == STB_LOCAL ? SYMBOL_LOCAL : SYMBOL_GLOBAL,
		};

		if (symbol.type == STT_FUNC && symbol.section == text)
			symtab_add(&builder, candidate, cur_of_text(symbol.name));
	}
	return builder.entries.len && symtab_finish(&builder, &module->table, &ignored) == 0;
}

static void unpack_zstd(struct cursor packed, struct buffer *ret)
{
	struct zstd *zstd = zstd_create();
	struct cursor block;
	struct error ignored;

	while (ret->len < MAX_MODULE_BYTES && zstd_next(zstd, &packed, &block, &ignored) > 0)
		buffer_put(ret, block.at, block.left);
	zstd_destroy(zstd);
}

/* The stream undoes gzip by itself. */
static bool try_compressed(struct kernel_module *module, const struct ns_home *home,
                           const char *path)
{
	auto_close int fd = path ? ns_open_file(home, home->root, path) : -1;
	auto_buffer struct buffer unpacked = { 0 };
	struct stream stream = { .fd = fd };
	struct cursor bytes = stream_peek(&stream, MAX_MODULE_BYTES);
	struct error ignored;
	struct elf elf;

	if (xz_decode(bytes, MAX_MODULE_BYTES, &unpacked, &ignored) < 0)
		unpack_zstd(bytes, &unpacked);
	if (unpacked.len)
		bytes = buffer_cursor(&unpacked);
	if (elf_init(&elf, elf_source_of_memory(bytes.at, bytes.left), &ignored) == 0) {
		read_functions(module, &elf, path);
		elf_deinit(&elf);
	}
	stream_deinit(&stream);
	return module->table.symbols.len > 0;
}

char *perf_cache_path(const struct debug_query *query, uint8_t len, const char *name)
{
	struct build_id id = query->build_id;
	char text[BUILD_ID_TEXT_SIZE];

	if (!query->places->cache || id.len < 2)
		return NULL;
	id.len = len;
	build_id_text(&id, text);
	return xasprintf("%s/.build-id/%.2s/%s/%s", query->places->cache, text, text + 2, name);
}

void module_files_read(struct kernel_module *module, const struct debug_query *query)
{
	auto_free char *cached = perf_cache_path(query, query->build_id.len, "elf");
	struct debug_query local = *query;

	local.fetches = FETCH_NOTHING;
	module->name = name_of_path(query->path);
	if (module->build_id.len && !debug_files_search(&local, read_functions, module) &&
	    !try_compressed(module, query->home, cached) &&
	    !try_compressed(module, query->home, query->path))
		debug_files_fetch(query, read_functions, module);
}
