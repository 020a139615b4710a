/* DWARF names such a file by the path that it had when the program was built, and files get moved
 * with more or less of that path. So each tail of the path is tried, from the whole of it down to
 * the file's name: in each --debug-dir, beside the file with the DWARF, beside the program, and in
 * /usr/lib/debug. A path proves nothing. A file is taken only if it has the id that the DWARF
 * gives. */
#include "image/dwarf_parts.h"

#include <sys/stat.h>

#include "image/table_costs.h"

#define MAX_SPLIT_FILES 32768
#define MAX_TAILS 16
/* Of all files that are looked into, since any number of units can name one that is not theirs. */
#define MAX_READ_BYTES (2048 * MIB)

struct search {
	struct image_tables *tables;
	const struct debug_query *query;
	bool only_opens;
	bool (*add)(struct dwarf_lines *lines, struct elf *elf);
	uint64_t read_bytes;
};

static bool take_file(void *context, struct elf *elf, const char *where)
{
	struct search *search = context;
	struct error ignored;

	if (search->only_opens || elf_read_sections(elf, &ignored) < 0)
		return false;

	uint64_t cost = cost_of_lines(elf);

	search->read_bytes +=
		cost + elf->sections.len * sizeof(Elf64_Shdr) + elf->section_names.len;

	bool is_taken = search->read_bytes < MAX_READ_BYTES &&
	                image_reserve(search->tables, cost) &&
	                search->add(search->tables->lines, elf);

	if (search->query->log)
		buffer_printf(search->query->log, "  %s %s\n",
		              is_taken ? "more DWARF from" : "no DWARF that fits in", where);
	return is_taken;
}

static bool try_path(struct search *search, struct cursor directory, const char *name)
{
	const struct debug_query *query = search->query;
	auto_free char *path = xasprintf("%.*s/%s", CUR_ARGS(directory), name);
	auto_close int fd = ns_open_file(
		query->home, query->places ? query->home->root : query->container_root, path);
	struct error ignored;
	struct stat st;
	struct elf elf;

	if (fd < 0 || search->read_bytes >= MAX_READ_BYTES || fstat(fd, &st) < 0 ||
	    elf_init(&elf, elf_source_of_fd(fd, (uint64_t)st.st_size), &ignored) < 0)
		return false;

	bool is_taken = take_file(search, &elf, path);

	elf_deinit(&elf);
	return is_taken;
}

static bool try_tails(struct search *search, struct cursor directory, const char *path)
{
	for (int tails = 1;; tails++) {
		const char *slash = tails < MAX_TAILS ? strchr(path, '/') : strrchr(path, '/');

		if (*path != '/' && try_path(search, directory, path))
			return true;
		if (!slash)
			return false;
		path = slash + 1;
	}
}

static struct cursor directory_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return cur_make(path, slash ? (size_t)(slash - path) : 0);
}

static bool try_places(struct search *search, const char *path)
{
	const struct debug_query *query = search->query;
	const char *lines_path = search->tables->lines_path;

	for (size_t i = 0; query->places && i < query->places->directories.len; i++) {
		bool is_found =
			try_tails(search, cur_of_text(query->places->directories.items[i]), path);

		debug_places_note_search(query->places, i, is_found);
		if (is_found)
			return true;
	}
	return (*path == '/' && try_path(search, cur_of_text(""), path + 1)) ||
	       (lines_path && try_tails(search, directory_of(lines_path), path)) ||
	       try_tails(search, directory_of(query->path), path) ||
	       try_tails(search, cur_of_text(SYSTEM_DEBUG_DIRECTORY), path);
}

static void mark_missing(struct image_tables *tables, const char *path)
{
	if (!tables->missing_dwarf_count++)
		tables->missing_dwarf = xstrdup(path);
}

static void find_shared_file(struct search *search)
{
	const struct debug_query *query = search->query;
	struct debug_query by_id = { .places = query->places,
		                     .home = query->home,
		                     .container_root = query->places ? -1 : query->container_root,
		                     .debuglink = "",
		                     .log = query->log };
	const char *lacking = dwarf_lines_lacking_shared(search->tables->lines, &by_id.build_id);
	auto_free char *path = lacking ? xstrdup(lacking) : NULL;

	by_id.path = path;
	search->add = dwarf_lines_add_shared;
	if (path && !try_places(search, path) && !debug_files_search(&by_id, take_file, search))
		mark_missing(search->tables, path);
}

/* Returns the paths of the .dwo files that are lacking, and matter. */
static name_list lacking_split_files(const struct dwarf_lines *lines, const wanted_list *wanted)
{
	size_t count = dwarf_lines_unit_count(lines);
	auto_free bool *is_wanted = xcalloc(count + 1, sizeof(*is_wanted));
	name_list paths = { 0 };

	for (size_t i = 0; wanted && i < wanted->len; i++)
		is_wanted[dwarf_lines_unit_at(lines, wanted->items[i].address)] = true;
	for (size_t unit = 0; unit < count && paths.len < MAX_SPLIT_FILES; unit++) {
		char *path =
			!wanted || is_wanted[unit] ? dwarf_lines_lacking_split(lines, unit) : NULL;

		if (path)
			vec_push(&paths, path);
	}
	return paths;
}

/* A package can hold all units, so it is tried only for what the much smaller files leave. */
static void find_split_files(struct search *search, const wanted_list *wanted)
{
	struct dwarf_lines *lines = search->tables->lines;
	auto_names name_list paths = lacking_split_files(lines, wanted);
	auto_free char *package = xasprintf("%s.dwp", search->query->path);
	bool has_all = true;

	search->add = dwarf_lines_add_split;
	vec_each(path, &paths)
		has_all &= try_places(search, *path);
	if (!has_all)
		try_places(search, package);

	auto_names name_list missing = lacking_split_files(lines, wanted);

	vec_each(path, &missing)
		mark_missing(search->tables, *path);
}

void image_add_dwarf_parts(struct image_tables *tables, struct parts_request request)
{
	struct search search = { .tables = tables,
		                 .query = request.query,
		                 .only_opens = request.only_opens };

	if (!tables->lines)
		return;
	free(tables->missing_dwarf);
	tables->missing_dwarf = NULL;
	tables->missing_dwarf_count = 0;
	find_shared_file(&search);
	find_split_files(&search, request.wanted);
}
