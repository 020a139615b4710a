#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "cmd/debug_options.h"
#include "cmd/input_options.h"
#include "kernel/cache_kernel.h"
#include "lang/go/go_file.h"
#include "model/builds.h"
#include "probe/define.h"
#include "probe/kept.h"

struct buildid_cache_settings {
	struct debug_settings debug;
	word_list add;
	word_list remove;
	word_list purge;
	word_list update;
	word_list missing;
	word_list kcores;
	uint64_t target_pid;
	bool purges_all;
	bool lists;
	bool is_forced;
	bool is_verbose;
};

#define FIELD(name) offsetof(struct buildid_cache_settings, name)

static const struct option buildid_cache_options[] = {
	{ 'a', "add", "FILE,...", OPTION_LIST, FIELD(add), "Copy programs or debug files in" },
	{ 'u', "update", "FILE,...", OPTION_LIST, FIELD(update), "Add, and replace what is there" },
	{ 'r', "remove", "FILE,...", OPTION_LIST, FIELD(remove),
	  "Remove these files' builds; a build-id will do" },
	{ 'p', "purge", "FILE,...", OPTION_LIST, FIELD(purge),
	  "Remove every build that had this path" },
	{ 'P', "purge-all", NULL, OPTION_FLAG, FIELD(purges_all), "Remove everything" },
	{ 'l', "list", NULL, OPTION_FLAG, FIELD(lists), "List the cached builds" },
	{ 'M', "missing", "RECORDING", OPTION_WORDS, FIELD(missing),
	  "List the builds that still need a debug file" },
	{ 'k', "kcore", "FILE", OPTION_WORDS, FIELD(kcores),
	  "Keep the running kernel's code from a kcore" },
	{ 0, "target-ns", "PID", OPTION_COUNT, FIELD(target_pid),
	  "Read the files as this process sees them" },
	{ 'f', "force", NULL, OPTION_FLAG, FIELD(is_forced), "Make --add replace what is there" },
	{ 'v', "verbose", NULL, OPTION_FLAG, FIELD(is_verbose), "Print a line for each file" },
	{ 0 },
};

struct cache_run {
	const struct buildid_cache_settings *settings;
	struct debug_places places;
	struct ns_home home;
	struct ns_root target;
	struct cache cache;
};

typedef int (*file_action)(const struct cache_run *run, const char *path, struct error *err);

static void put_build(struct buffer *line, const char *id, const char *path)
{
	escape_for_terminal(line, id);
	buffer_put_byte(line, ' ');
	escape_for_terminal(line, path);
}

static int tell(const struct cache_run *run, const char *verb, const char *id, const char *path,
                int result)
{
	auto_buffer struct buffer build = { 0 };

	put_build(&build, id, path);
	if (run->settings->is_verbose)
		fprintf(stderr, "%s %s: %s\n", verb, buffer_text(&build), result ? "FAIL" : "Ok");
	return result;
}

/* The path that an entry is filed under. The file may be gone. */
static char *full_path(const struct cache_run *run, const char *path)
{
	if (run->target.dir >= 0)
		return xasprintf("%s%s", path[0] == '/' ? "" : "/", path);

	char *real = realpath(path, NULL);
	auto_free char *here = real || path[0] == '/' ? NULL : realpath(".", NULL);

	return real ? real : xasprintf("%s/%s", here ? here : "", path);
}

/* Gives the descriptor that the elf borrows. */
static int open_build(const struct cache_run *run, const char *path, struct elf *ret,
                      struct error *err)
{
	int root = run->target.dir >= 0 ? run->target.dir : run->home.root;
	auto_free char *full = full_path(run, path);
	auto_close int fd = ns_open_file(&run->home, root, full);
	struct stat st;

	if (fd < 0 && errno == ENOEXEC)
		return err_set(err, 0, "it is not a regular file; name a program or a debug file");
	if (fd < 0 || fstat(fd, &st) < 0) {
		err_set(err, errno, "cannot open it");
		return err_fix(err, run->target.dir >= 0
		                            ? "give the path as the target process sees it"
		                            : "for a container's file, add --target-ns PID");
	}
	if (elf_init(ret, elf_source_of_fd(fd, (uint64_t)st.st_size), err) < 0)
		return err_fix(err, "name a program or a debug file");
	if (elf_id(ret).len >= 2 && elf_read_sections(ret, err) == 0)
		return take_fd(&fd);
	if (elf_id(ret).len < 2)
		err_set(err, 0, "it has no build-id; %s", go_file_advise_on_id(ret));
	else
		err_fix(err, "get a whole copy of it");
	elf_deinit(ret);
	return -1;
}

static struct debug_query query_for(const struct cache_run *run, const char *path,
                                    struct build_id id, const char *debuglink)
{
	return (struct debug_query){
		.places = &run->places,
		.home = &run->home,
		.container_root = run->target.dir,
		.path = path,
		.build_id = id,
		.debuglink = debuglink,
	};
}

struct companion {
	const struct cache *cache;
	const char *path;
	struct error *err;
	int result;
};

static bool add_companion(void *context, struct elf *elf, const char *where)
{
	struct companion *companion = context;

	if (cache_detail_of(elf) < DETAIL_SYMBOLS)
		return false;
	if (cache_add(companion->cache, elf, companion->path, false, companion->err) < 0)
		companion->result = err_wrap(companion->err, "its debug file %s", where);
	return true;
}

/* A stripped program brings its debug file along, if there is one to be found. */
static int add_build(const struct cache_run *run, struct elf *elf, const char *path, bool replaces,
                     struct error *err)
{
	uint32_t crc;
	auto_free char *debuglink = debuglink_read(elf, &crc);
	struct debug_query query = query_for(run, path, elf_id(elf), debuglink);
	struct companion companion = { &run->cache, path, err, 0 };

	query.program = elf;
	if (cache_add(&run->cache, elf, path, replaces, err) < 0)
		return -1;
	if (cache_detail_of(elf) == DETAIL_STRIPPED)
		debug_files_search(&query, add_companion, &companion);
	return companion.result;
}

static int add_markers(const struct cache_run *run, struct program *program, struct error *err)
{
	auto_probes probe_list markers = { 0 };

	if (elf_holds_code(&program->elf))
		define_on_all_markers(program, &markers);
	return kept_add(&run->cache, program, &markers, err);
}

typedef int (*kernel_action)(const struct cache *cache, const char *path, struct build_id *ret_id,
                             struct error *err);

static int store_kernel_file(const struct cache_run *run, const char *path, kernel_action store,
                             struct error *err)
{
	struct build_id id = { 0 };
	char text[BUILD_ID_TEXT_SIZE];
	int result = store(&run->cache, path, &id, err);

	return tell(run, "Adding", build_id_text(&id, text), path, result);
}

static int add_kcore(const struct cache_run *run, const char *path, struct error *err)
{
	return store_kernel_file(run, path, cache_add_kcore, err);
}

static int store_file(const struct cache_run *run, const char *path, bool is_update,
                      struct error *err)
{
	if (cache_is_kallsyms_path(path))
		return store_kernel_file(run, path, cache_add_kallsyms, err);

	struct elf elf;
	auto_close int fd = open_build(run, path, &elf, err);
	auto_free char *full = full_path(run, path);
	char id[BUILD_ID_TEXT_SIZE];

	if (fd < 0)
		return -1;

	int result = add_build(run, &elf, full, is_update || run->settings->is_forced, err);
	struct program program = { .target = run->target, .path = full, .fd = fd, .elf = elf };

	/* Definitions of probes are kept under GNU build-ids only. */
	if (result == 0 && elf.build_id.len)
		result = add_markers(run, &program, err);
	elf_id_text(&elf, id);
	elf_deinit(&program.elf);
	return tell(run, is_update ? "Updating" : "Adding", id, path, result);
}

static int add_file(const struct cache_run *run, const char *path, struct error *err)
{
	return store_file(run, path, false, err);
}

static int update_file(const struct cache_run *run, const char *path, struct error *err)
{
	return store_file(run, path, true, err);
}

static int fail_as_not_cached(struct error *err)
{
	return err_set(err, 0, "it is not in the cache; see prof buildid-cache --list");
}

static int remove_build(const struct cache_run *run, struct build_id id, const char *path,
                        struct error *err)
{
	char text[BUILD_ID_TEXT_SIZE];
	int result = 0;

	cache_id_text(&run->cache, &id, text);
	if (run->cache.dir < 0)
		result = fail_as_not_cached(err);
	else if (cache_remove(&run->cache, &id) < 0)
		result = errno == ENOENT ? fail_as_not_cached(err)
		                         : cache_fail(run->places.cache, err);
	return tell(run, "Removing", text, path, result);
}

static int remove_file(const struct cache_run *run, const char *path, struct error *err)
{
	struct build_id id = build_id_of_any_text(path);
	struct elf elf;
	auto_close int fd = open_build(run, path, &elf, err);

	if (fd >= 0) {
		id = elf_id(&elf);
		elf_deinit(&elf);
	}
	return id.len ? remove_build(run, id, path, err) : -1;
}

static int purge_file(const struct cache_run *run, const char *path, struct error *err)
{
	auto_free char *full = full_path(run, path);
	auto_names name_list ids = { 0 };

	if (run->cache.dir >= 0 && cache_purge(&run->cache, full, &ids) < 0)
		return cache_fail(run->places.cache, err);
	vec_each(id, &ids)
		tell(run, "Removing", *id, path, 0);
	/* A build has one entry, filed under the path of the first file that was added. That may be
	 * another path, such as its debug file's, so the build-id is tried too. */
	return ids.len ? 0 : remove_file(run, path, err);
}

/* Goes on past a file that fails, and reports the first. */
static int each_file(const struct cache_run *run, const word_list *paths, file_action action,
                     const char *doing, struct error *err)
{
	size_t failures = 0;

	vec_each(path, paths) {
		struct error later;

		if (action(run, *path, failures ? &later : err) < 0 && !failures++)
			err_wrap(err, "%s %s", doing, *path);
	}
	if (failures > 1)
		err_wrap(err, "%zu files failed, first", failures);
	return failures ? -1 : 0;
}

static int list_entry(const struct cache_run *run, const char *id, struct error *err)
{
	struct build_id build = build_id_of_text(id);
	auto_free char *path = cache_original_path(&run->cache, &build);
	auto_buffer struct buffer line = { 0 };
	char text[BUILD_ID_TEXT_SIZE];

	(void)err;
	put_build(&line, cache_id_text(&run->cache, &build, text), path);
	puts(buffer_text(&line));
	return 0;
}

static int remove_entry(const struct cache_run *run, const char *id, struct error *err)
{
	struct build_id build = build_id_of_text(id);
	auto_free char *path = cache_original_path(&run->cache, &build);

	return remove_build(run, build, path, err);
}

static int each_entry(const struct cache_run *run, file_action action, struct error *err)
{
	auto_names name_list ids = { 0 };

	if (run->cache.dir >= 0 && cache_list(&run->cache, &ids) < 0)
		return cache_fail(run->places.cache, err);
	vec_each(id, &ids) {
		if (action(run, *id, err) < 0)
			return -1;
	}
	return 0;
}

static bool has_symbols(void *context, struct elf *elf, const char *where)
{
	(void)context;
	(void)where;
	return cache_detail_of(elf) >= DETAIL_SYMBOLS;
}

static void list_if_missing(const struct cache_run *run, const struct profile *profile,
                            const struct image_row *image)
{
	const char *id = profile_string(profile, image_id(image));
	struct debug_query query =
		query_for(run, profile_string(profile, image->path), build_id_of_any_text(id),
	                  profile_string(profile, image->debuglink));
	struct evidence evidence = { .fingerprint = { image->layout_sum, image->code_sum,
		                                      image->dwarf_sum } };
	auto_buffer struct buffer line = { 0 };

	query.evidence = &evidence;
	query.tries_own_path = true;
	query.fetches = image->build_id ? FETCH_DEBUG_FILE : FETCH_NOTHING;
	if (!query.build_id.len || debug_files_search(&query, has_symbols, NULL))
		return;
	put_build(&line, id, query.path);
	puts(buffer_text(&line));
}

/* Once for each build that has an address without a name, and no debug file within reach. */
static int list_missing(struct cache_run *run, struct error *err)
{
	const struct input_settings settings = { 0 };
	const struct naming_settings naming = { .debug = run->settings->debug };
	struct input input;

	if (input_init(&input, &settings, NULL, &run->settings->missing, err) < 0)
		return -1;
	/* The servers are within reach, as for any reader. A download needs the cache's lock. */
	cache_close(&run->cache);
	run->places.reader = debug_settings_for_reader(&naming.debug).reader;

	const struct profile *profile = &input.profile;
	struct row_set seen;

	row_set_init(&seen, sizeof(uint32_t[3]));
	for (row_id id = 1; id < profile_count(profile, TABLE_FRAME); id++) {
		const struct frame_row *frame = profile_frame(profile, id);
		const struct image_row *image = profile_image(profile, frame->image);
		const uint32_t program[] = { image_id(image), image->layout_sum, image->code_sum };
		size_t seen_count = seen.len;

		if (image->kind != IMAGE_FILE || image->gap == GAP_NONE ||
		    profile_function(profile, frame->function)->name)
			continue;
		if (row_set_add(&seen, program) == seen_count)
			list_if_missing(run, profile, image);
	}
	row_set_deinit(&seen);
	input_note_searches(&input, &naming);
	input_warn_if_incomplete(&input);
	input_deinit(&input);
	return 0;
}

static int open_target(struct cache_run *run, struct error *err)
{
	uint64_t pid = run->settings->target_pid;

	if (!pid)
		return 0;

	auto_close int process = program_open_target(&run->home, pid, &run->target, err);

	return process < 0 ? -1 : 0;
}

static int open_cache(struct cache_run *run, struct error *err)
{
	bool creates =
		run->settings->add.len || run->settings->update.len || run->settings->kcores.len;

	return cache_open_for(&run->cache, run->places.cache, creates, err);
}

static bool uses_cache(const struct buildid_cache_settings *settings)
{
	return settings->add.len || settings->update.len || settings->remove.len ||
	       settings->purge.len || settings->kcores.len || settings->purges_all ||
	       settings->lists;
}

static int purge_all(const struct cache_run *run, struct error *err)
{
	cache_forget_misses(&run->cache, 0);
	return each_entry(run, remove_entry, err);
}

static int run_actions(struct cache_run *run, struct error *err)
{
	const struct buildid_cache_settings *settings = run->settings;

	if (open_target(run, err) < 0 || (uses_cache(settings) && open_cache(run, err) < 0) ||
	    (settings->purges_all && purge_all(run, err) < 0) ||
	    each_file(run, &settings->purge, purge_file, "purging", err) < 0 ||
	    each_file(run, &settings->remove, remove_file, "removing", err) < 0 ||
	    each_file(run, &settings->add, add_file, "adding", err) < 0 ||
	    each_file(run, &settings->update, update_file, "updating", err) < 0 ||
	    each_file(run, &settings->kcores, add_kcore, "adding", err) < 0 ||
	    (settings->lists && each_entry(run, list_entry, err) < 0))
		return -1;
	return settings->missing.len ? list_missing(run, err) : 0;
}

static int run_buildid_cache(void *data, const word_list *operands, struct error *err)
{
	struct cache_run run = { .settings = data, .target = NS_NO_ROOT, .cache.dir = -1 };

	if (operands->len)
		return err_usage(err, "%s follows no action; write --add FILE,FILE",
		                 operands->items[0]);
	if (!uses_cache(run.settings) && !run.settings->missing.len)
		return err_usage(err,
		                 "buildid-cache needs an action, such as --add FILE or --list");
	if (debug_settings_resolve(&run.settings->debug, &run.places, err) < 0)
		return -1;
	ns_home_init(&run.home);

	int result = run_actions(&run, err);

	cache_close(&run.cache);
	ns_root_deinit(&run.target);
	ns_home_deinit(&run.home);
	debug_places_deinit(&run.places);
	return result;
}

static const struct option_group buildid_cache_groups[] = {
	{ buildid_cache_options, 0 },
	{ debug_options, FIELD(debug) },
	{ 0 },
};

const struct command cmd_buildid_cache = {
	.name = "buildid-cache",
	.summary = "Keep programs and debug files by build-id, for later reports",
	.usage = "[OPTION...] ACTION",
	.examples = "prof buildid-cache -v --add server.debug\n"
		    "prof buildid-cache --target-ns 4711 --add /usr/bin/server\n"
		    "prof buildid-cache --missing out\n",
	.groups = buildid_cache_groups,
	.settings_size = sizeof(struct buildid_cache_settings),
	.run = run_buildid_cache,
};
