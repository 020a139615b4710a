/* Writers take turns, by a lock on the cache's directory. Each writes its new file under one
 * temporary name, checks it, and renames it into the build's entry; a new entry gets its link
 * last. So a writer that is killed leaves nothing that a reader would take for a whole file.
 *
 * Entries are filed under paths that come from containers, so no path is followed through a link
 * or "..". */
#include "symbol/cache.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "elf/fingerprint.h"

#define INDEX ".build-id"
#define MISSES INDEX "-misses"
#define INCOMING ".incoming"
#define INDEX_TO_ROOT "../../"
#define COPY_STEP (256 * KIB)
#define MAX_NAMES (1 << 20)
#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define DIRECTORY_MODE 0755

enum cache_detail cache_detail_of(struct elf *elf)
{
	struct error ignored;

	if (elf_read_sections(elf, &ignored) < 0 || !elf_find_symbols(elf, SHT_SYMTAB).count)
		return DETAIL_STRIPPED;
	return elf_find_section(elf, ".debug_line") ? DETAIL_LINES : DETAIL_SYMBOLS;
}

static int make_directories(const char *path)
{
	for (size_t len = 1; len <= strlen(path); len++) {
		auto_free char *part = xstrndup(path, len);

		if ((path[len] == '/' || !path[len]) && mkdir(part, DIRECTORY_MODE) < 0 &&
		    errno != EEXIST)
			return -1;
	}
	return 0;
}

int cache_open(struct cache *cache, const char *path, bool creates)
{
	*cache = (struct cache){ .dir = open(path, OPEN_DIRECTORY), .incoming = INCOMING };
	if (cache->dir < 0 && errno == ENOENT && creates && make_directories(path) == 0)
		cache->dir = open(path, OPEN_DIRECTORY);
	if (cache->dir < 0)
		return -1;
	/* With the lock held, all writers can use one temporary name, and so each clears what a
	 * killed one left. NFS cannot lock a directory, so there the name includes the pid. */
	if (flock(cache->dir, LOCK_EX) < 0)
		snprintf(cache->incoming, sizeof(cache->incoming), INCOMING "-%d", getpid());
	unlinkat(cache->dir, cache->incoming, 0);
	return 0;
}

int cache_fail(const char *path, struct error *err)
{
	if (errno == EFBIG)
		return err_set(err, 0, "a directory in the cache %s has too many names", path);
	err_set(err, errno, "cannot use the cache %s", path);
	return err_fix(err, "check its permissions, or choose another with --buildid-dir");
}

int cache_open_for(struct cache *cache, const char *path, bool creates, struct error *err)
{
	cache->dir = -1;
	if (!path)
		return err_set(err, 0, "HOME is not set; name the cache with --buildid-dir DIR");
	if (cache_open(cache, path, creates) < 0 && (creates || errno != ENOENT))
		return cache_fail(path, err);
	return 0;
}

void cache_close(struct cache *cache)
{
	close_fd(&cache->dir);
}

/* The path without ".", ".." and a leading slash, and clear of the cache's own names. */
static char *place_of(const char *path)
{
	auto_buffer struct buffer place = { 0 };

	for (struct cursor rest = cur_of_text(path); rest.left;) {
		struct cursor part = cur_until(&rest, '/');

		if (cur_equals(part, "..")) {
			const char *text = buffer_text(&place);
			const char *slash = strrchr(text, '/');

			place.len = slash ? (size_t)(slash - text) : 0;
		} else if (part.left && !cur_equals(part, ".")) {
			if (place.len)
				buffer_put_byte(&place, '/');
			buffer_put(&place, part.at, part.left);
		}
	}

	struct cursor start = buffer_cursor(&place);
	bool is_taken = !start.left || cur_accept(&start, INDEX) || cur_accept(&start, INCOMING);

	return xasprintf("%s%s", is_taken ? "_" : "", buffer_text(&place));
}

/* Follows no link and no "..", so the result is inside the cache. */
static int open_below(const struct cache *cache, const char *place, bool creates)
{
	auto_close int dir = openat(cache->dir, ".", OPEN_DIRECTORY);

	for (struct cursor rest = cur_of_text(place); dir >= 0 && rest.left;) {
		auto_free char *name = cur_dup(cur_until(&rest, '/'));
		auto_close int parent = take_fd(&dir);

		if (strcmp(name, "..") == 0)
			return fail_with(ENOENT);
		if (creates && mkdirat(parent, name, DIRECTORY_MODE) < 0 && errno != EEXIST)
			return -1;
		if (name[0])
			dir = openat(parent, name, OPEN_DIRECTORY | O_NOFOLLOW);
		else
			dir = take_fd(&parent);
	}
	return take_fd(&dir);
}

static int open_parent(const struct cache *cache, const char *place, bool creates,
                       const char **ret_name)
{
	const char *slash = strrchr(place, '/');
	auto_free char *parent = xstrndup(place, slash ? (size_t)(slash - place) : 0);

	*ret_name = slash ? slash + 1 : place;
	return open_below(cache, parent, creates);
}

static int unlink_below(const struct cache *cache, const char *place, int flags)
{
	const char *name;
	auto_close int parent = open_parent(cache, place, false, &name);

	return parent < 0 ? -1 : unlinkat(parent, name, flags);
}

/* Removes the directory and its parents, as far as they are empty. */
static void prune(const struct cache *cache, const char *place)
{
	auto_free char *rest = xstrdup(place);

	for (char *end = rest + strlen(rest); end; end = strrchr(rest, '/')) {
		*end = '\0';
		unlink_below(cache, rest, AT_REMOVEDIR);
	}
}

static char *link_of(const char *id)
{
	return xasprintf(INDEX "/%.2s/%s", id, id + 2);
}

/* Where the build's link leads, if that is an entry of this build; else the link's own place,
 * where perf also accepts a directory. */
static char *entry_of(const struct cache *cache, const char *id)
{
	auto_free char *link = link_of(id);
	char target[PATH_MAX] = { 0 };

	if (readlinkat(cache->dir, link, target, sizeof(target) - 1) < 0)
		return xstrdup(link);

	struct cursor rest = cur_of_text(target);

	if (!cur_accept(&rest, INDEX_TO_ROOT) || strcmp(strrchr(target, '/') + 1, id) != 0)
		return xstrdup(link);
	return cur_dup(rest);
}

static int remove_entry(const struct cache *cache, const char *entry)
{
	auto_close int dir = open_below(cache, entry, false);
	auto_names name_list names = { 0 };

	/* In perf's older layout the entry is the file itself. */
	if (dir < 0 && unlink_below(cache, entry, 0) < 0 && errno != ENOENT && errno != ENOTDIR)
		return -1;
	if (dir >= 0 && list_directory_at(dir, ".", MAX_NAMES, &names) < 0)
		return -1;
	vec_each(name, &names) {
		if (unlinkat(dir, *name, 0) < 0 && errno != EISDIR)
			return -1;
	}
	prune(cache, entry);
	return 0;
}

int cache_remove(const struct cache *cache, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];

	if (id->len < 2)
		return fail_with(ENOENT);

	auto_free char *link = link_of(build_id_text(id, text));
	auto_free char *entry = entry_of(cache, text);

	if (unlink_below(cache, link, 0) < 0 && errno != EISDIR)
		return -1;
	prune(cache, link);
	return remove_entry(cache, entry);
}

/* A file in an entry. */
struct cached_file {
	int fd; /* -1 if there is none with the entry's build-id */
	struct elf elf;
};

static void cached_file_close(struct cached_file *file)
{
	elf_deinit(&file->elf);
	close_fd(&file->fd);
}

#define auto_cached_file __attribute__((cleanup(cached_file_close)))

static struct cached_file cached_file_open(int dir, const char *name, const struct build_id *id)
{
	struct cached_file file = { .fd = openat(dir, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC) };
	struct build_id found = { 0 };
	struct error ignored;
	struct stat st;

	if (file.fd >= 0 && fstat(file.fd, &st) == 0 &&
	    elf_init(&file.elf, elf_source_of_fd(file.fd, (uint64_t)st.st_size), &ignored) == 0)
		found = elf_id(&file.elf);
	if (!build_id_matches(id, &found))
		cached_file_close(&file);
	return file;
}

static enum cache_detail detail_at(int dir, const char *name, const struct build_id *id)
{
	auto_cached_file struct cached_file file = cached_file_open(dir, name, id);

	return file.fd < 0 ? DETAIL_NO_FILE : cache_detail_of(&file.elf);
}

/* The names in an entry of one program's two files. */
struct slot {
	char program[sizeof("elf.4294967295")];
	char debug[sizeof("debug.4294967295")];
};

static struct slot slot_at(unsigned index)
{
	struct slot slot = { "elf", "debug" };

	if (index) {
		snprintf(slot.program, sizeof(slot.program), "elf.%u", index);
		snprintf(slot.debug, sizeof(slot.debug), "debug.%u", index);
	}
	return slot;
}

static bool holds_another_program(int entry, const char *name, struct elf *elf,
                                  struct evidence *evidence)
{
	struct build_id id = elf_id(elf);
	auto_cached_file struct cached_file file = cached_file_open(entry, name, &id);

	return file.fd >= 0 && evidence_against(evidence, &file.elf);
}

/* The first that is empty, or whose files may be of this program. */
static struct slot find_slot(int entry, struct elf *elf)
{
	auto_evidence struct evidence evidence = evidence_of(elf);
	struct slot slot = slot_at(0);

	for (unsigned next = 1; holds_another_program(entry, slot.program, elf, &evidence) ||
	                        holds_another_program(entry, slot.debug, elf, &evidence);
	     next++)
		slot = slot_at(next);
	return slot;
}

/* The file's name in its entry, or NULL if it would add nothing. */
static const char *choose_name(int entry, const struct slot *slot, struct elf *elf, bool replaces)
{
	struct build_id id = elf_id(elf);
	enum cache_detail detail = cache_detail_of(elf);
	enum cache_detail program = detail_at(entry, slot->program, &id);
	enum cache_detail debug = detail_at(entry, slot->debug, &id);

	if (!elf_holds_code(elf))
		return replaces || detail > debug ? slot->debug : NULL;
	if (replaces || program == DETAIL_NO_FILE)
		return slot->program;
	return detail > program && detail > debug ? slot->debug : NULL;
}

int cache_fail_to_write(struct error *err)
{
	err_set(err, errno, "cannot write to the cache");
	return err_fix(err, "%s, or choose another with --buildid-dir",
	               err->errnum == ENOSPC || err->errnum == EDQUOT ? "free some space"
	                                                              : "check its directories");
}

/* A copy, never a hard link: the original's owner could still change those bytes. */
static int copy_in(const struct cache *cache, struct elf *elf, struct error *err)
{
	auto_buffer struct buffer piece = { 0 };
	struct build_id id = elf_id(elf);
	uint64_t size = elf->source.size;
	struct stat before = { 0 };
	struct stat after = { 0 };

	fstat(elf->source.fd, &before);

	/* The copy is no more public than the original. */
	auto_close int copy =
		openat(cache->dir, cache->incoming, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	               before.st_mode & S_IROTH ? 0644 : 0600);

	if (copy < 0)
		return cache_fail_to_write(err);
	for (uint64_t off = 0; off < size; off += piece.len) {
		if (elf_read_range(elf, off, min_u64(COPY_STEP, size - off), &piece, err) < 0)
			return -1;
		if (write_all(copy, piece.bytes, piece.len) < 0)
			return cache_fail_to_write(err);
	}
	if (fsync(copy) < 0)
		return cache_fail_to_write(err);
	fstat(elf->source.fd, &after);
	if ((uint64_t)after.st_size != size ||
	    memcmp(&before.st_mtim, &after.st_mtim, sizeof(after.st_mtim)) != 0 ||
	    detail_at(cache->dir, cache->incoming, &id) != cache_detail_of(elf))
		return err_set(err, 0, "it changed while it was copied; try again");
	return 0;
}

static int link_entry(const struct cache *cache, const char *link, const char *entry)
{
	auto_free char *target = xasprintf(INDEX_TO_ROOT "%s", entry);
	const char *name;
	auto_close int parent = open_parent(cache, link, true, &name);

	return parent < 0 ? -1 : symlinkat(target, parent, name);
}

static int install_new_entry(const struct cache *cache, const struct build_id *id, const char *path,
                             const char *name, struct error *err)
{
	char text[BUILD_ID_TEXT_SIZE];
	auto_free char *link = link_of(build_id_text(id, text));
	auto_free char *place = place_of(path);
	auto_free char *entry = xasprintf("%s/%s", place, text);

	/* A broken link may be in the way, or an entry in the older layout. */
	cache_remove(cache, id);

	auto_close int dir = open_below(cache, entry, true);

	if (dir >= 0 && renameat(cache->dir, cache->incoming, dir, name) == 0 &&
	    link_entry(cache, link, entry) == 0)
		return 0;
	cache_fail_to_write(err);
	remove_entry(cache, entry);
	prune(cache, link);
	return -1;
}

static int open_entry(const struct cache *cache, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];
	auto_free char *entry = entry_of(cache, build_id_text(id, text));

	return open_below(cache, entry, false);
}

/* Moves the incoming file into the build's entry. */
static int install(const struct cache *cache, const struct build_id *id, const char *path,
                   const char *name, struct error *err)
{
	auto_close int dir = open_entry(cache, id);

	if (dir < 0)
		return install_new_entry(cache, id, path, name, err);
	return renameat(cache->dir, cache->incoming, dir, name) < 0 ? cache_fail_to_write(err) : 0;
}

static int clear_incoming(const struct cache *cache, bool succeeded)
{
	unlinkat(cache->dir, cache->incoming, 0);
	return succeeded ? 0 : -1;
}

int cache_add(const struct cache *cache, struct elf *elf, const char *path, bool replaces,
              struct error *err)
{
	struct build_id id = elf_id(elf);
	auto_close int dir = open_entry(cache, &id);
	struct slot slot = find_slot(dir, elf);
	const char *name = choose_name(dir, &slot, elf, replaces);

	if (!name)
		return 0;
	return clear_incoming(cache, copy_in(cache, elf, err) == 0 &&
	                                     install(cache, &id, path, name, err) == 0);
}

static int write_incoming(const struct cache *cache, struct cursor bytes, struct error *err)
{
	auto_close int fd =
		openat(cache->dir, cache->incoming, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 || write_all(fd, bytes.at, bytes.left) < 0 || fsync(fd) < 0
	               ? cache_fail_to_write(err)
	               : 0;
}

int cache_put(const struct cache *cache, const struct build_id *id, const char *path,
              const char *name, struct cursor bytes, struct error *err)
{
	return clear_incoming(cache, write_incoming(cache, bytes, err) == 0 &&
	                                     install(cache, id, path, name, err) == 0);
}

int cache_put_at(const struct cache *cache, const char *place, const char *name,
                 struct cursor bytes, struct error *err)
{
	if (write_incoming(cache, bytes, err) < 0)
		return clear_incoming(cache, false);

	auto_close int dir = open_below(cache, place, true);

	if (dir >= 0 && renameat(cache->dir, cache->incoming, dir, name) == 0)
		return 0;
	cache_fail_to_write(err);
	return clear_incoming(cache, false);
}

int cache_create_scratch(const char *path, struct error *err)
{
	struct cache cache;

	if (cache_open_for(&cache, path, true, err) < 0)
		return -1;

	/* Not every file system has O_TMPFILE. */
	int fd = openat(cache.dir, cache.incoming, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		cache_fail(path, err);
	clear_incoming(&cache, true);
	cache_close(&cache);
	return fd;
}

/* A time in the future counts as long ago. */
static bool was_written_within(int dir, const char *path, uint64_t seconds)
{
	struct stat st;

	return fstatat(dir, path, &st, 0) == 0 &&
	       clock_ns(CLOCK_REALTIME) - timespec_ns(st.st_mtim) < seconds * NS_PER_S;
}

bool cache_has_miss(const char *path, const char *name)
{
	auto_free char *miss = path ? xasprintf("%s/" MISSES "/%s", path, name) : NULL;

	return miss && was_written_within(AT_FDCWD, miss, CACHE_MISS_SECONDS);
}

void cache_forget_misses(const struct cache *cache, uint64_t seconds)
{
	auto_close int dir = open_below(cache, MISSES, false);
	auto_names name_list names = { 0 };

	list_directory_at(dir, ".", MAX_NAMES, &names);
	vec_each(name, &names) {
		if (!was_written_within(dir, *name, seconds))
			unlinkat(dir, *name, 0);
	}
	prune(cache, MISSES);
}

void cache_add_miss(const char *path, const char *name)
{
	struct cache cache;
	struct error ignored;

	if (cache_open(&cache, path, false) < 0)
		return;
	cache_forget_misses(&cache, CACHE_MISS_SECONDS);
	cache_put_at(&cache, MISSES, name, cur_of_text(""), &ignored);
	cache_close(&cache);
}

int cache_purge(const struct cache *cache, const char *path, name_list *ret_ids)
{
	auto_free char *place = place_of(path);
	auto_close int dir = open_below(cache, place, false);
	auto_names name_list names = { 0 };

	if (dir < 0 || list_directory_at(dir, ".", MAX_NAMES, &names) < 0)
		return errno == ENOENT ? 0 : -1;
	vec_each(name, &names) {
		struct build_id id = build_id_of_text(*name);
		auto_free char *entry = xasprintf("%s/%s", place, *name);

		if (id.len < 2)
			continue;
		/* perf leaves an entry without a link when it meets a build under a second path. */
		if ((cache_remove(cache, &id) < 0 && errno != ENOENT) ||
		    remove_entry(cache, entry) < 0)
			return -1;
		vec_push(ret_ids, xstrdup(*name));
	}
	return 0;
}

int cache_list(const struct cache *cache, name_list *ret_ids)
{
	auto_names name_list heads = { 0 };

	if (list_directory_at(cache->dir, INDEX, MAX_NAMES, &heads) < 0)
		return errno == ENOENT ? 0 : -1;
	vec_each(head, &heads) {
		auto_free char *directory = xasprintf(INDEX "/%s", *head);
		auto_names name_list tails = { 0 };

		if (list_directory_at(cache->dir, directory, MAX_NAMES, &tails) < 0 &&
		    errno != ENOTDIR)
			return -1;
		vec_each(tail, &tails) {
			auto_free char *id = xasprintf("%s%s", *head, *tail);

			if (strlen(*head) == 2 && build_id_of_text(id).len)
				vec_push(ret_ids, xstrdup(id));
		}
	}
	name_list_sort(ret_ids);
	return 0;
}

const char *cache_id_text(const struct cache *cache, const struct build_id *id,
                          char text[BUILD_ID_TEXT_SIZE])
{
	auto_close int dir = open_entry(cache, id);
	auto_cached_file struct cached_file program = cached_file_open(dir, "elf", id);
	auto_cached_file struct cached_file debug = cached_file_open(dir, "debug", id);

	if (program.fd < 0 && debug.fd < 0)
		return build_id_text(id, text);
	return elf_id_text(program.fd >= 0 ? &program.elf : &debug.elf, text);
}

char *cache_original_path(const struct cache *cache, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];
	auto_free char *entry = entry_of(cache, build_id_text(id, text));
	auto_free char *link = link_of(text);
	const char *start = entry + strspn(entry, "/");
	const char *end = strrchr(start, '/');

	if (!end || strcmp(entry, link) == 0)
		return xstrdup("");
	/* perf's "[vdso]" and "[kernel.kallsyms]" are no paths. */
	return xasprintf("%s%.*s", start[0] == '[' ? "" : "/", (int)(end - start), start);
}
