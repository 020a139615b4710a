/* A search tries paths in a fixed order: the directories of --debug-dir, the build-id cache,
 * debuginfod's cache, the host's /usr/lib/debug and the places that the debug link names, the
 * program's own path, and the container's copy of it, /usr/lib/debug and debug link. Last, a reader
 * asks the debuginfod servers for the kinds of file that it has not met on the way.
 *
 * A path proves nothing. Each file is opened and must have the wanted build-id, or the debug
 * link's CRC, and must fit what else is known of the program, before the visitor sees it. The
 * visitor borrows the file, and says whether to go on. */
#include "symbol/debug_files.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "symbol/cache.h"

#define CRC_STEP (256 * KIB)
#define MAX_CRC_BYTES (4096 * MIB)
#define MAX_DIRECTORY_FILES 4096

/* What a search has met so far. */
struct findings {
	unsigned files; /* with the build-id, usable or not */
	bool has[DEBUGINFOD_KINDS];
	bool client_missed[DEBUGINFOD_KINDS]; /* elfutils' client, and lately */
	bool is_done;
};

struct search {
	const struct debug_query *query;
	debug_visitor visit;
	void *context;
	int root; /* that paths are tried in */
	char id[BUILD_ID_TEXT_SIZE];
	const char *directory; /* of the mapped file, without the last slash */
	const char *base_name;
	bool is_quiet;
	struct findings *findings;
};

char *debuglink_read(struct elf *elf, uint32_t *ret_crc)
{
	auto_buffer struct buffer bytes = { 0 };
	struct error ignored;

	*ret_crc = 0;
	if (elf_read_sections(elf, &ignored) < 0)
		return xstrdup("");

	const struct elf_section *section = elf_find_section(elf, ".gnu_debuglink");

	if (!section || section->size > KIB || elf_read_section(elf, section, &bytes, &ignored) < 0)
		return xstrdup("");

	struct cursor link = buffer_cursor(&bytes);
	const char *name = cur_string(&link);

	cur_take(&link, link.left % sizeof(uint32_t));
	*ret_crc = cur_u32(&link);
	return xstrdup(link.failed || strchr(name, '/') ? "" : name);
}

bool debug_file_crc(const struct elf *elf, uint32_t *ret)
{
	auto_buffer struct buffer piece = { 0 };
	uint64_t size = elf->source.size;
	uLong crc = 0;
	struct error ignored;

	if (size > MAX_CRC_BYTES)
		return false;
	for (uint64_t off = 0; off < size; off += piece.len) {
		if (elf_read_range(elf, off, min_u64(CRC_STEP, size - off), &piece, &ignored) < 0)
			return false;
		crc = crc32(crc, piece.bytes, (uInt)piece.len);
	}
	*ret = (uint32_t)crc;
	return true;
}

static bool is_of_this_build(const struct debug_query *query, const struct elf *elf)
{
	struct build_id id = elf_id(elf);
	uint32_t crc;

	if (query->build_id.len)
		return build_id_matches(&query->build_id, &id);
	return query->debuglink[0] && debug_file_crc(elf, &crc) && crc == query->debuglink_crc;
}

static bool reject(const struct search *search, const char *where, const char *why)
{
	if (search->query->log && !search->is_quiet)
		buffer_printf(search->query->log, "  tried %s: %s\n", where, why);
	return false;
}

/* perf's cache holds hard links to programs. */
static bool is_same_inode(const struct elf *first, const struct elf *second)
{
	struct stat a;
	struct stat b;

	return !first->source.memory && !second->source.memory &&
	       fstat(first->source.fd, &a) == 0 && fstat(second->source.fd, &b) == 0 &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Most searches find no file, so the program is not read until there is one to compare. */
static const char *objection_to(const struct debug_query *query, struct elf *elf)
{
	if (query->program)
		return is_same_inode(query->program, elf) ? NULL
		                                          : evidence_between(query->program, elf);
	return query->evidence ? evidence_against(query->evidence, elf) : NULL;
}

/* Whether the file is the program's own. */
static bool admit(const struct search *search, struct elf *elf, const char *where)
{
	const struct debug_query *query = search->query;

	if (!is_of_this_build(query, elf))
		return reject(search, where, "another build");

	const char *objection = objection_to(query, elf);

	search->findings->files++;
	if (!objection)
		return true;
	if (query->log)
		buffer_printf(query->log, "  refused %s: it has the build-id, but %s\n", where,
		              objection);
	if (query->refused && !*query->refused)
		*query->refused = xasprintf("%s has %s", where, objection);
	return false;
}

static bool offer(const struct search *search, struct elf *elf, const char *where)
{
	struct findings *findings = search->findings;

	findings->is_done = search->visit(search->context, elf, where);
	if (findings->is_done)
		return true;
	findings->has[DEBUGINFOD_EXECUTABLE] |= elf_holds_code(elf);
	findings->has[DEBUGINFOD_DEBUGINFO] |= cache_detail_of(elf) == DETAIL_LINES;
	return reject(search, where, "the right build, without all that is needed");
}

/* The operator's paths resolve as they would for any program, also through /proc's links. */
static int open_candidate(const struct search *search, const char *path)
{
	struct stat st;

	if (search->root != search->query->home->root)
		return ns_open_file(search->query->home, search->root, path);
	if (stat(path, &st) < 0)
		return -1;
	return S_ISREG(st.st_mode) ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
	                           : fail_with(ENOEXEC);
}

static bool try_file(const struct search *search, const char *path)
{
	auto_free char *where = xasprintf(
		"%s%s", path, search->root == search->query->home->root ? "" : IN_CONTAINER_SUFFIX);
	auto_close int fd = open_candidate(search, path);
	struct error ignored;
	struct stat st;
	struct elf elf;

	if (fd < 0 || fstat(fd, &st) < 0)
		return reject(search, where,
		              errno == ENOEXEC ? "not a regular file" : strerror(errno));
	if (elf_init(&elf, elf_source_of_fd(fd, (uint64_t)st.st_size), &ignored) < 0)
		return reject(search, where, "not an ELF file");

	bool is_done = admit(search, &elf, where) && offer(search, &elf, where);

	elf_deinit(&elf);
	return is_done;
}

PRINTF_LIKE(2) static bool try_path(const struct search *search, const char *format, ...)
{
	char path[4096];
	va_list args;

	va_start(args, format);
	int len = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	return len > 0 && (size_t)len < sizeof(path) && try_file(search, path);
}

static bool try_by_id(const struct search *search, const char *tree, const char *suffix)
{
	return tree && search->query->build_id.len > 1 &&
	       try_path(search, "%s/.build-id/%.2s/%s%s", tree, search->id, search->id + 2, suffix);
}

/* A tree laid out like /usr/lib/debug. */
static bool try_tree(const struct search *search, const char *tree)
{
	const char *link = search->query->debuglink;

	return try_by_id(search, tree, ".debug") ||
	       (link[0] && try_path(search, "%s%s/%s", tree, search->directory, link)) ||
	       try_path(search, "%s%s/%s.debug", tree, search->directory, search->base_name) ||
	       try_path(search, "%s%s/%s", tree, search->directory, search->base_name);
}

static bool try_system_places(const struct search *search)
{
	const char *link = search->query->debuglink;

	return try_tree(search, SYSTEM_DEBUG_DIRECTORY) ||
	       (link[0] && (try_path(search, "%s/%s", search->directory, link) ||
	                    try_path(search, "%s/.debug/%s", search->directory, link)));
}

static bool try_namesakes(struct search search, const char *directory)
{
	search.is_quiet = true;
	return try_path(&search, "%s/%s.debug", directory, search.base_name) ||
	       try_path(&search, "%s/%s", directory, search.base_name);
}

/* People also just drop a debug file into a directory, under any name. */
static bool try_every_file(struct search search, const char *directory)
{
	auto_names name_list names = { 0 };

	if (!search.query->build_id.len)
		return false;
	/* Of programs that cannot be told apart, the one with the right name is the likeliest. */
	if (try_namesakes(search, directory))
		return true;
	search.is_quiet = true;
	list_directory_at(AT_FDCWD, directory, MAX_DIRECTORY_FILES, &names);
	vec_each(name, &names) {
		struct cursor stem = cur_of_text(*name);

		cur_accept_suffix(&stem, ".debug");
		if (!cur_equals(stem, search.base_name) &&
		    try_path(&search, "%s/%s", directory, *name))
			return true;
	}
	search.is_quiet = false;
	return reject(&search, directory, "no file in it is the one");
}

/* A package's link may lead to where its target would be if the package were installed. */
static bool try_uninstalled_link(const struct search *search, const char *tree)
{
	if (search->query->build_id.len < 2)
		return false;

	auto_free char *link =
		xasprintf("%s/.build-id/%.2s/%s.debug", tree, search->id, search->id + 2);
	auto_free char *target = read_link_at(AT_FDCWD, link);
	const char *installed = strstr(target, SYSTEM_DEBUG_DIRECTORY "/");

	return installed && access(link, F_OK) < 0 &&
	       try_path(search, "%s%s", tree, installed + strlen(SYSTEM_DEBUG_DIRECTORY));
}

/* The files that dwz makes need have no link by build-id. Debian's lie one directory deeper than
 * Fedora's. */
static bool try_shared_files(const struct search *search, const char *tree)
{
	auto_free char *directory = xasprintf("%s/.dwz", tree);
	auto_names name_list names = { 0 };

	if (search->query->build_id.len)
		list_directory_at(AT_FDCWD, directory, MAX_DIRECTORY_FILES, &names);
	vec_each(name, &names) {
		auto_free char *path = xasprintf("%s/%s", directory, *name);

		if (is_directory(path) ? try_every_file(*search, path) : try_file(search, path))
			return true;
	}
	return false;
}

static bool try_given_tree(const struct search *search, const char *tree)
{
	return is_directory(tree) &&
	       (try_tree(search, tree) || try_uninstalled_link(search, tree) ||
	        try_shared_files(search, tree));
}

/* It may be a tree, the root of an unpacked package, or a heap of files. */
static bool try_given_directory(const struct search *search, const char *directory)
{
	auto_free char *packaged = xasprintf("%s" SYSTEM_DEBUG_DIRECTORY, directory);
	const char *link = search->query->debuglink;

	if (search->query->takes_only_namesakes)
		return try_namesakes(*search, directory);
	return try_given_tree(search, directory) || try_given_tree(search, packaged) ||
	       (link[0] && try_path(search, "%s/%s", directory, link)) ||
	       try_every_file(*search, directory);
}

static bool try_given_directories(const struct search *search)
{
	const struct debug_places *places = search->query->places;

	for (size_t i = 0; i < places->directories.len; i++) {
		unsigned files_before = search->findings->files;
		bool is_done = try_given_directory(search, places->directories.items[i]);

		debug_places_note_search(places, i, search->findings->files > files_before);
		if (is_done)
			return true;
	}
	return false;
}

/* An entry keeps further programs with its build-id under numbered names. */
static bool try_further_programs(const struct search *search, const char *cache)
{
	auto_names name_list names = { 0 };

	if (!cache || search->query->build_id.len < 2)
		return false;

	auto_free char *entry =
		xasprintf("%s/.build-id/%.2s/%s", cache, search->id, search->id + 2);

	list_directory_at(AT_FDCWD, entry, MAX_DIRECTORY_FILES, &names);
	name_list_sort(&names);
	vec_each(name, &names) {
		struct cursor rest = cur_of_text(*name);

		if ((cur_accept(&rest, "debug.") || cur_accept(&rest, "elf.")) &&
		    try_path(search, "%s/%s", entry, *name))
			return true;
	}
	return false;
}

/* elfutils notes a failed look-up with an empty file, or formerly with one of mode 000. */
static bool try_client_cache(const struct search *search, enum debuginfod_kind kind)
{
	const char *cache = search->query->places->debuginfod;

	if (!cache || !search->id[0])
		return false;

	auto_free char *path =
		xasprintf("%s/%s/%s", cache, search->id, debuginfod_kind_names[kind]);
	struct stat st;

	if (stat(path, &st) < 0 || (st.st_size && (st.st_mode & ~S_IFMT)))
		return try_file(search, path);
	search->findings->client_missed[kind] =
		clock_ns(CLOCK_REALTIME) - timespec_ns(st.st_mtim) < CACHE_MISS_SECONDS * NS_PER_S;
	return reject(search, path, "debuginfod's client found none");
}

static bool try_caches(const struct search *search)
{
	const struct debug_places *places = search->query->places;

	/* In perf's older layout the link leads to the file itself. */
	return try_by_id(search, places->cache, "/debug") ||
	       try_by_id(search, places->cache, "/elf") || try_by_id(search, places->cache, "") ||
	       try_further_programs(search, places->cache) ||
	       try_client_cache(search, DEBUGINFOD_DEBUGINFO) ||
	       try_client_cache(search, DEBUGINFOD_EXECUTABLE);
}

struct fetching {
	const struct search *search;
	enum debuginfod_kind kind;
};

static enum debuginfod_verdict judge_download(void *context, struct elf *elf, const char *where)
{
	const struct fetching *fetching = context;
	const struct search *search = fetching->search;

	if (!admit(search, elf, where))
		return DEBUGINFOD_REFUSED;
	return offer(search, elf, where) || search->findings->has[fetching->kind]
	               ? DEBUGINFOD_ENOUGH
	               : DEBUGINFOD_INCOMPLETE;
}

static bool try_fetching(const struct search *search, enum debuginfod_kind kind)
{
	const struct debug_query *query = search->query;
	struct debuginfod *client = &query->places->reader->debuginfod;
	struct fetching fetching = { search, kind };
	struct debuginfod_query wanted = { .file = { query->build_id, kind },
		                           .path = query->path,
		                           .cache = query->places->cache,
		                           .judge = judge_download,
		                           .context = &fetching,
		                           .log = query->log };

	/* Advice to run elfutils' client is of no use just after that has failed. */
	if (!search->findings->has[kind] && !debuginfod_fetch(client, &wanted) &&
	    !search->findings->client_missed[kind])
		vec_push(&query->places->reader->lacking, wanted.file);
	return search->findings->is_done;
}

static bool try_servers(const struct search *search)
{
	const struct debug_query *query = search->query;
	enum debug_fetch fetches = query->fetches;

	/* For "[vdso]" a server would have to unpack a whole kernel, and be given up as slow. */
	if (!query->places || !query->places->reader || query->build_id.len < 2 ||
	    fetches == FETCH_NOTHING || query->path[0] == '[')
		return false;
	if (fetches != FETCH_DEBUG_FILE && try_fetching(search, DEBUGINFOD_EXECUTABLE))
		return true;
	if (fetches == FETCH_BOTH && search->findings->has[DEBUGINFOD_EXECUTABLE])
		fetches = FETCH_DEBUG_FILE;
	return fetches == FETCH_DEBUG_FILE && try_fetching(search, DEBUGINFOD_DEBUGINFO);
}

bool debug_files_search(const struct debug_query *query, debug_visitor visit, void *context)
{
	const char *slash = query->path[0] == '/' ? strrchr(query->path, '/') : NULL;
	auto_free char *directory =
		xstrndup(query->path, slash ? (size_t)(slash - query->path) : 0);
	struct search on_host = {
		.query = query,
		.visit = visit,
		.context = context,
		.root = query->home->root,
		.directory = directory,
		.base_name = slash ? slash + 1 : query->path,
		.findings = &(struct findings){ 0 },
	};

	if (!query->build_id.len && !query->debuglink[0])
		return reject(&on_host, "nothing", "it has neither a build-id nor a debug link");
	build_id_text(&query->build_id, on_host.id);
	if (query->takes_only_namesakes)
		return try_given_directories(&on_host);

	struct search in_container = on_host;

	in_container.root = query->container_root;
	if (query->places && (try_given_directories(&on_host) || try_caches(&on_host) ||
	                      try_system_places(&on_host)))
		return true;

	bool tries_own_path = query->tries_own_path && slash;

	if (query->places && tries_own_path && try_file(&on_host, query->path))
		return true;
	if (query->container_root >= 0 &&
	    ((tries_own_path && try_file(&in_container, query->path)) ||
	     try_system_places(&in_container)))
		return true;
	return try_servers(&on_host);
}

bool debug_files_fetch(const struct debug_query *query, debug_visitor visit, void *context)
{
	struct search search = { .query = query,
		                 .visit = visit,
		                 .context = context,
		                 .findings = &(struct findings){ 0 } };

	return try_servers(&search);
}

bool debug_files_try(const struct debug_query *query, const char *path, debug_visitor visit,
                     void *context)
{
	struct search search = {
		.query = query,
		.visit = visit,
		.context = context,
		.root = query->home->root,
		.findings = &(struct findings){ 0 },
	};

	return try_file(&search, path);
}
