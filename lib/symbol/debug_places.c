#include "symbol/debug_places.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"

#define DEBUGINFOD_CACHE "/.cache/debuginfod_client"
#define TRACKED_DIRECTORIES 64

static char *absolute(const char *path)
{
	auto_free char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);

	return here ? xasprintf("%s/%s", here, path) : xstrdup(path);
}

static char *below_variable(const char *variable, const char *rest)
{
	const char *value = getenv(variable);
	auto_free char *base = value && *value ? absolute(value) : NULL;

	return base ? xasprintf("%s%s", base, rest) : NULL;
}

static char *debuginfod_cache(void)
{
	char *path = below_variable("DEBUGINFOD_CACHE_PATH", "");

	if (path)
		return path;
	/* Its clients keep using their older place for as long as it exists. */
	path = below_variable("HOME", "/.debuginfod_client_cache");
	if (path && access(path, F_OK) == 0)
		return path;
	free(path);
	path = below_variable("XDG_CACHE_HOME", "/debuginfod_client");
	if (!path)
		path = below_variable("HOME", DEBUGINFOD_CACHE);
	return path ? path : xstrdup(DEBUGINFOD_CACHE);
}

int directories_check(const word_list *paths, const char *option, const char *content,
                      struct error *err)
{
	vec_each(path, paths) {
		auto_close int dir = open(*path, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (dir < 0) {
			err_set(err, errno, "cannot open %s", *path);
			return err_fix(err, "give %s the directory that holds %s", option, content);
		}
	}
	return 0;
}

static int refuse_package(const char *path, struct error *err)
{
	struct cursor name = cur_of_text(path);
	bool is_rpm = cur_ends_with(name, ".rpm");
	auto_buffer struct buffer word = { 0 };

	if (!(is_rpm || cur_ends_with(name, ".deb") || cur_ends_with(name, ".ddeb")) ||
	    access(path, F_OK) < 0 || is_directory(path))
		return 0;
	escape_for_shell(&word, path);
	err_set(err, 0, "%s is a package", path);
	return err_fix(err, "give --debug-dir unpacked after: %s %s %s",
	               is_rpm ? "mkdir -p unpacked; rpm2cpio" : "dpkg-deb -x", buffer_text(&word),
	               is_rpm ? "| cpio -idD unpacked" : "unpacked");
}

int debug_settings_resolve(const struct debug_settings *settings, struct debug_places *ret,
                           struct error *err)
{
	vec_each(path, &settings->debug_dirs) {
		if (refuse_package(*path, err) < 0)
			return -1;
	}
	if (directories_check(&settings->debug_dirs, "--debug-dir", "the debug files", err) < 0)
		return -1;
	*ret = (struct debug_places){
		.cache = settings->buildid_dir ? absolute(settings->buildid_dir)
		                               : below_variable("HOME", "/.debug"),
		.debuginfod = debuginfod_cache(),
		.reader = settings->reader,
	};
	vec_each(path, &settings->debug_dirs)
		vec_push(&ret->directories, absolute(*path));
	return 0;
}

void debug_places_deinit(struct debug_places *places)
{
	free(places->cache);
	free(places->debuginfod);
	name_list_deinit(&places->directories);
}

void debug_places_note_search(const struct debug_places *places, size_t directory, bool had_file)
{
	if (!places->reader || directory >= TRACKED_DIRECTORIES)
		return;
	places->reader->searched_directories |= UINT64_C(1) << directory;
	places->reader->fruitful_directories |= (uint64_t)had_file << directory;
}
