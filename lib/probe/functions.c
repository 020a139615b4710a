#include "probe/functions.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "demangle/demangle.h"

#define MAX_VERSIONS 1024
#define MAX_VERSION_LEN 255
#define MAX_NAME_BYTES (512 * MIB)

static void add_function(struct functions *functions, struct function function, const char *name)
{
	auto_buffer struct buffer readable = { 0 };

	function.name = xstrdup(name);
	function.readable =
		demangle(name, &readable) ? xstrdup(buffer_text(&readable)) : function.name;
	vec_push(&functions->all, function);
}

static void free_function(struct function *function)
{
	if (function->readable != function->name)
		free(function->readable);
	free(function->name);
	free(function->version);
}

static bool add_debug_file(void *context, struct elf *elf, const char *where)
{
	struct symtab_builder *builder = context;
	struct error ignored;

	(void)where;
	symtab_add_elf(builder, elf, &ignored);
	return builder->is_full;
}

static void add_debug_names(struct symtab_builder *builder, struct program *program,
                            const struct debug_places *places)
{
	struct debug_query query = { .places = places,
		                     .home = &program->home,
		                     .container_root = program->target.dir,
		                     .path = program->path,
		                     .build_id = elf_id(&program->elf),
		                     .program = &program->elf };
	auto_free char *debuglink = debuglink_read(&program->elf, &query.debuglink_crc);

	query.debuglink = debuglink;
	debug_files_search(&query, add_debug_file, builder);
}

static void add_go_names(struct functions *functions)
{
	struct go_function go;

	for (uint32_t i = 0; i < functions->go.function_count; i++) {
		if (go_table_function_at(&functions->go, i, &go))
			add_function(functions,
			             (struct function){ .vaddr = go.range.start,
			                                .size = go.range.end - go.range.start },
			             go.name);
	}
}

/* The finished table tells which names are mere labels inside a function, and how far a function
 * without a size reaches. */
static int add_symbols(struct functions *functions, struct symtab_builder *builder,
                       struct error *err)
{
	struct symtab *table = &functions->symbols;
	size_t kept = 0;

	vec_each(entry, &builder->entries) {
		const char *name = (const char *)builder->names.bytes + entry->symbol.name_at;
		struct function function = { .vaddr = entry->symbol.start,
			                     .size = entry->is_open_ended ? 0 : entry->symbol.size,
			                     .is_ifunc = entry->is_resolver,
			                     .is_label = entry->is_label };

		if (name[0] && !strstr(name, "@plt"))
			add_function(functions, function, name);
	}
	if (symtab_finish(builder, table, err) < 0)
		return -1;
	vec_each(function, &functions->all) {
		const struct symbol *symbol = symtab_find(table, function->vaddr);

		if (symbol && symbol->start == function->vaddr) {
			function->is_best_name =
				!strcmp(symtab_name(table, symbol), function->name);
			if (!function->size)
				function->size = symbol->size;
		}
		if (function->size)
			functions->all.items[kept++] = *function;
		else
			free_function(function);
	}
	functions->all.len = kept;
	return 0;
}

/* The name of the version with that index in .gnu.version_d, or NULL. */
static char *version_name(struct cursor definitions, struct cursor strings, uint16_t index)
{
	for (int i = 0; i < MAX_VERSIONS && definitions.left; i++) {
		struct cursor row = cur_from(definitions, offsetof(Elf64_Verdef, vd_ndx));
		uint16_t found = cur_u16(&row);

		row = cur_from(definitions, offsetof(Elf64_Verdef, vd_aux));

		struct cursor names = cur_from(definitions, cur_u32(&row));
		struct cursor name = cur_from(strings, cur_u32(&names));
		uint32_t next = cur_u32(&row);

		if (found == index)
			return xstrndup(cur_string(&name), MAX_VERSION_LEN);
		if (!next)
			break;
		definitions = cur_from(definitions, next);
	}
	return NULL;
}

/* Damage here costs only the versions. */
static void add_versions(struct functions *functions, const struct elf *elf)
{
	const struct elf_section *index_section = elf_find_section(elf, ".gnu.version");
	const struct elf_section *definition_section = elf_find_section(elf, ".gnu.version_d");
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	auto_buffer struct buffer indexes = { 0 };
	auto_buffer struct buffer definitions = { 0 };
	struct elf_symbol symbol;
	struct error ignored;
	uint64_t name_bytes = 0;

	if (!index_section || !definition_section ||
	    elf_read_section_up_to(elf, index_section, MIB, &indexes, &ignored) < 0 ||
	    elf_read_section_up_to(elf, definition_section, MIB, &definitions, &ignored) < 0 ||
	    elf_symbols_init(&symbols, elf, elf_find_symbols(elf, SHT_DYNSYM), &ignored) < 0)
		return;

	struct cursor rest = buffer_cursor(&indexes);

	for (uint64_t i = 0; rest.left && name_bytes < MAX_NAME_BYTES &&
	                     elf_symbols_get(&symbols, i, &symbol, &ignored) == 0;
	     i++) {
		uint16_t word = cur_u16(&rest);
		uint16_t index = word & ~VERSION_HIDDEN;
		struct function function = { .vaddr = symbol.vaddr,
			                     .size = symbol.size,
			                     .is_old_version = word & VERSION_HIDDEN,
			                     .is_ifunc = symbol.type == STT_GNU_IFUNC };

		if (!symbol.section || index <= VER_NDX_GLOBAL ||
		    (symbol.type != STT_FUNC && !function.is_ifunc))
			continue;
		function.version = version_name(buffer_cursor(&definitions),
		                                buffer_cursor(&symbols.names), index);
		name_bytes += strlen(symbol.name);
		add_function(functions, function, symbol.name);
	}
}

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct function *a = left;
	const struct function *b = right;
	int order = strcmp(a->readable, b->readable);

	(void)context;
	return order ? order : compare_u64(a->vaddr, b->vaddr);
}

bool is_cold_name(const char *name)
{
	const char *cold = strstr(name, ".cold");

	return cold && strchr(".", cold[strlen(".cold")]);
}

int functions_read(struct functions *functions, struct program *program,
                   const struct debug_places *places, struct error *err)
{
	auto_symtab_builder struct symtab_builder builder = { 0 };

	*functions = (struct functions){ 0 };
	if (symtab_add_elf(&builder, &program->elf, err) < 0)
		return err_wrap(err, "%s", program->path);
	if (!builder.is_full)
		add_debug_names(&builder, program, places);
	go_table_load(&functions->go, &program->elf);
	if (!builder.is_full)
		add_go_names(functions);
	if (add_symbols(functions, &builder, err) < 0)
		return err_wrap(err, "%s", program->path);
	add_versions(functions, &program->elf);
	if (functions->all.len)
		vec_sort(&functions->all, compare_functions, NULL);
	return 0;
}

void functions_deinit(struct functions *functions)
{
	vec_each(function, &functions->all)
		free_function(function);
	vec_free(&functions->all);
	symtab_deinit(&functions->symbols);
	go_table_deinit(&functions->go);
}
