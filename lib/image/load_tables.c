#include "image/load_tables.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/budget.h"
#include "base/clock.h"
#include "base/hash.h"
#include "image/dwarf_parts.h"
#include "image/find_interpreter.h"
#include "image/line_source.h"
#include "image/table_costs.h"

#define MAX_CODE_BYTES (256 * MIB)

struct loading {
	struct image_tables *tables;
	struct symtab_builder names;
	bool wants_lines;
	bool needs_segments;
	bool is_running; /* so its stacks are still to be walked */
	bool has_exported_names;
	struct buffer *log;
	uint64_t debug_stamp;
};

static bool reserve_or_mark(struct image_tables *tables, uint64_t bytes)
{
	if (image_reserve(tables, bytes))
		return true;
	tables->gap = GAP_OVER_BUDGET;
	return false;
}

/* Reading took more than is kept. */
static void return_surplus(struct image_tables *tables)
{
	uint64_t kept = image_tables_bytes(tables);

	if (kept >= tables->reserved_bytes)
		return;
	budget_return_tables(tables->reserved_bytes - kept);
	tables->reserved_bytes = kept;
}

static void take_code(struct loading *loading, struct elf *elf)
{
	struct image_tables *tables = loading->tables;

	vec_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X))
			vec_push(&tables->code, *segment);
	}
	go_table_load(&tables->go, elf);
	if (loading->wants_lines)
		go_table_load_inlines(&tables->go, elf);
}

static void take_lines(struct loading *loading, struct elf *elf)
{
	struct image_tables *tables = loading->tables;
	enum line_source source = line_source_of(elf);
	struct error err;

	if (loading->wants_lines && !tables->lines && image_reserve(tables, cost_of_lines(elf)) &&
	    dwarf_lines_load(elf, &tables->lines, &err) < 0) {
		source = LINES_UNREADABLE;
		if (loading->log)
			buffer_printf(loading->log, "  %s\n", err.text);
	}
	if (tables->lines)
		tables->marks.line_source = LINES_DWARF;
	else if (source > tables->marks.line_source)
		tables->marks.line_source = source;
}

static bool has_all(const struct loading *loading)
{
	const struct image_tables *tables = loading->tables;

	return loading->names.is_full && (!loading->needs_segments || tables->code.len) &&
	       (!loading->wants_lines || tables->lines || tables->go.function_count);
}

/* That of a file is odd, and that of a container's root is even. */
static uint64_t stamp_of(int fd)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return 0;

	uint64_t hash = hash_mix(hash_mix(0, st.st_ino), timespec_ns(st.st_ctim));

	return S_ISDIR(st.st_mode) ? hash_mix(hash, st.st_dev) << 2 | 2
	                           : hash_mix(hash, (uint64_t)st.st_size) | 1;
}

/* No other container shares the image, so any file of this one may name it. */
static bool is_private(uint64_t stamp)
{
	return stamp && stamp % 2 == 0;
}

/* A search also finds copies of the program, whose exported names are there already. */
static bool may_add_names(const struct loading *loading, const struct elf *elf)
{
	return !loading->names.is_full &&
	       (!loading->has_exported_names || elf_find_symbols(elf, SHT_SYMTAB).count ||
	        elf_find_section(elf, ".gnu_debugdata"));
}

static bool take_debug_file(void *context, struct elf *elf, const char *where)
{
	struct loading *loading = context;
	struct image_tables *tables = loading->tables;
	bool had_lines = tables->lines;
	struct error ignored;

	elf_read_sections(elf, &ignored);
	if (!tables->code.len && elf_holds_code(elf))
		take_code(loading, elf);
	if (may_add_names(loading, elf) &&
	    reserve_or_mark(tables, cost_of_names(elf) + cost_of_rules(elf))) {
		symtab_add_elf(&loading->names, elf, &ignored);
		if (loading->names.is_full && !tables->origin)
			tables->origin = xstrdup(where);
		if (loading->names.is_full && loading->is_running)
			cfi_add_elf(&tables->cfi, elf);
	}
	take_lines(loading, elf);
	if (tables->lines && !had_lines)
		tables->lines_path = xstrdup(where);
	return has_all(loading);
}

static bool take_container_file(void *context, struct elf *elf, const char *where)
{
	const struct loading *loading = context;

	return (is_private(loading->debug_stamp) ||
	        stamp_of(elf->source.fd) == loading->debug_stamp) &&
	       take_debug_file(context, elf, where);
}

/* The operator's files go first. Of a container's, the recorder takes only the one that it stamped;
 * a reader gives a container only if it trusts that for this image, and asks servers after it. */
static void search(struct loading *loading, struct debug_query query)
{
	int container_root = query.container_root;

	if (loading->is_running)
		query.container_root = -1;
	query.refused = &loading->tables->refused;
	if (has_all(loading) || debug_files_search(&query, take_debug_file, loading) ||
	    container_root < 0 || !loading->debug_stamp)
		return;
	query.places = NULL;
	query.container_root = container_root;
	debug_files_search(&query, take_container_file, loading);
}

static void add_dwarf_parts(struct loading *loading, struct debug_query query)
{
	struct parts_request request = { .query = &query };

	image_add_dwarf_parts(loading->tables, request);
	query.places = NULL;
	if (query.container_root >= 0 && is_private(loading->debug_stamp))
		image_add_dwarf_parts(loading->tables, request);
}

static void add_go_names(struct loading *loading)
{
	const struct go_table *go = &loading->tables->go;
	struct go_function function;

	for (uint32_t i = 0; i < go->function_count; i++) {
		if (!go_table_function_at(go, i, &function))
			continue;

		struct symbol_candidate candidate = { .start = function.range.start,
			                              .size = function.range.end -
			                                      function.range.start };

		symtab_add(&loading->names, candidate, cur_of_text(function.name));
	}
}

static void finish(struct loading *loading)
{
	struct image_tables *tables = loading->tables;
	struct error ignored;

	if (!loading->names.is_full && tables->go.function_count) {
		add_go_names(loading);
		tables->origin = xstrdup(GO_TABLE_ORIGIN);
	}
	tables->has_lines = loading->wants_lines;
	tables->lines_bytes = tables->lines ? dwarf_lines_bytes(tables->lines) : 0;
	if (symtab_finish(&loading->names, &tables->symbols, &ignored) < 0)
		tables->gap = GAP_MALFORMED;
	else if (tables->symbols.is_full)
		tables->gap = GAP_NONE;
	else if (!tables->gap)
		tables->gap = GAP_STRIPPED;
}

static void take_program(struct loading *loading, struct elf *elf, struct debug_query query)
{
	struct image_tables *tables = loading->tables;
	struct error ignored;

	/* Rules go first: without them the callers in other files are lost too. */
	elf_read_sections(elf, &ignored);
	if (!reserve_or_mark(tables, cost_of_rules(elf)))
		return;
	if (reserve_or_mark(tables, cost_of_names(elf)) &&
	    symtab_add_elf(&loading->names, elf, &ignored) < 0) {
		symtab_builder_deinit(&loading->names);
		tables->gap = GAP_MALFORMED;
	}
	loading->has_exported_names = loading->names.entries.len;
	take_code(loading, elf);
	take_lines(loading, elf);
	cfi_add_elf(&tables->cfi, elf);
	tables->debuglink = debuglink_read(elf, &tables->debuglink_crc);
	tables->marks.fingerprint = fingerprint_of(elf);
	memcpy(tables->marks.go_id, elf->go_id, sizeof(elf->go_id));
	query.build_id = elf_id(elf);
	query.program = elf;
	query.debuglink = tables->debuglink;
	query.debuglink_crc = tables->debuglink_crc;
	if (query.places) {
		search(loading, query);
		add_dwarf_parts(loading, query);
	}
	if (!tables->go.function_count)
		bare_code_load(&tables->bare, elf, &tables->cfi);
	finish(loading);
	tables->marks.names_sum = tables->symbols.is_full ? symtab_checksum(&tables->symbols) : 0;
	image_find_fiber_start(tables, elf);
	image_find_interpreter(tables, elf);
}

static void keep_code_bytes(struct image_tables *tables, const struct elf *elf)
{
	const struct elf_segment *first = tables->code.items;
	const struct elf_segment *last = first + tables->code.len - 1;
	uint64_t size = last->off + last->file_size - first->off;
	struct error ignored;

	tables->machine = elf->machine;
	if (size > MAX_CODE_BYTES || !image_reserve(tables, size) ||
	    elf_read_range(elf, first->off, size, &tables->code_bytes, &ignored) < 0)
		buffer_deinit(&tables->code_bytes);
}

static struct build_id load_source(struct image_tables *tables, struct elf_source source,
                                   const struct image_request *request, uint64_t debug_stamp)
{
	struct loading loading = { .tables = tables,
		                   .wants_lines = request->wants_lines,
		                   .is_running = true,
		                   .debug_stamp = debug_stamp };
	struct elf elf;
	struct error ignored;

	*tables = (struct image_tables){ 0 };
	if (elf_init(&elf, source, &ignored) < 0) {
		tables->gap = GAP_MALFORMED;
		return (struct build_id){ 0 };
	}

	struct build_id build_id = elf.build_id;

	take_program(&loading, &elf, request->debug);
	if (request->wants_code && tables->code.len)
		keep_code_bytes(tables, &elf);
	return_surplus(tables);
	elf_deinit(&elf);
	return build_id;
}

/* Not the change time: deleting or renaming a file moves that too. */
static bool was_rewritten(int fd, const struct file_identity *identity)
{
	struct stat st;

	return fstat(fd, &st) < 0 || (uint64_t)st.st_size != identity->size ||
	       timespec_ns(st.st_mtim) != identity->modified_ns;
}

void image_load_file(struct image_tables *tables, int fd, const struct file_identity *identity,
                     struct image_request request)
{
	struct build_id found = load_source(tables, elf_source_of_fd(fd, identity->size), &request,
	                                    identity->debug_stamp);

	if (was_rewritten(fd, identity) ||
	    memcmp(&found, &identity->build_id, sizeof(found)) != 0) {
		image_tables_deinit(tables);
		tables->gap = GAP_GONE;
	}
}

static struct elf_source vdso_source(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;

	return elf_source_of_memory(header, size);
}

struct build_id vdso_build_id(void)
{
	struct build_id id = { 0 };
	struct error ignored;
	struct elf elf;

	if (elf_init(&elf, vdso_source(), &ignored) == 0) {
		id = elf.build_id;
		elf_deinit(&elf);
	}
	return id;
}

bool image_load_vdso(struct image_tables *tables, const struct build_id *id)
{
	struct build_id ours = vdso_build_id();

	if (memcmp(id, &ours, sizeof(ours)) != 0)
		return false;
	load_source(tables, vdso_source(), &(struct image_request){ .wants_code = true }, 0);
	/* The kernel patches this code as it boots, so no file has the same. */
	tables->marks.fingerprint.code = 0;
	return true;
}

void image_load_by_search(struct image_tables *tables, const struct image_request *request,
                          bool needs_segments)
{
	struct loading loading = { .tables = tables,
		                   .wants_lines = request->wants_lines,
		                   .needs_segments = needs_segments,
		                   .log = request->debug.log };

	*tables = (struct image_tables){ 0 };
	loading.names.wanted = request->wanted;
	search(&loading, request->debug);
	image_add_dwarf_parts(tables, (struct parts_request){ .query = &request->debug,
	                                                      .wanted = request->wanted });
	finish(&loading);
}

struct stamping {
	bool needs_more_files;
	uint64_t stamp;
};

static bool take_stamp(void *context, struct elf *elf, const char *where)
{
	struct stamping *stamping = context;
	struct error ignored;

	(void)where;
	if (elf_read_sections(elf, &ignored) < 0 || !elf_find_section(elf, ".symtab"))
		return false;
	stamping->stamp = stamp_of(elf->source.fd);
	stamping->needs_more_files |= dwarf_may_go_on_elsewhere(elf);
	return true;
}

uint64_t image_debug_stamp(int fd, const struct file_identity *identity, const struct ns_home *home,
                           int root, const char *path, bool wants_lines)
{
	struct debug_query query = { .home = home, .container_root = root, .path = path };
	struct stamping stamping = { 0 };
	struct error ignored;
	struct elf elf;

	if (elf_init(&elf, elf_source_of_fd(fd, identity->size), &ignored) < 0)
		return 0;

	auto_free char *debuglink = debuglink_read(&elf, &query.debuglink_crc);

	query.build_id = elf_id(&elf);
	query.debuglink = debuglink;
	if (debuglink[0] || !elf_find_section(&elf, ".symtab"))
		debug_files_search(&query, take_stamp, &stamping);
	stamping.needs_more_files |= dwarf_may_go_on_elsewhere(&elf);
	elf_deinit(&elf);
	return wants_lines && stamping.needs_more_files ? stamp_of(root) : stamping.stamp;
}
