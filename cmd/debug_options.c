#include "cmd/debug_options.h"

#include <fcntl.h>

#define FIELD(name) offsetof(struct debug_settings, name)

const struct option debug_options[] = {
	{ 0, "buildid-dir", "DIR", OPTION_TEXT, FIELD(buildid_dir),
	  "The build-id cache (default ~/.debug)" },
	{ 0, "debug-dir", "DIR", OPTION_WORDS, FIELD(debug_dirs),
	  "Look for debug files here too; repeatable" },
	{ 0 },
};

int debug_settings_resolve(const struct debug_settings *settings, struct debug_places *ret,
                           struct error *err)
{
	vec_each(path, &settings->debug_dirs) {
		auto_close int dir = open(*path, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (dir < 0) {
			err_set(err, errno, "cannot open %s", *path);
			return err_fix(err,
			               "give --debug-dir the directory that holds the debug files");
		}
	}
	debug_places_init(ret, settings->buildid_dir, settings->debug_dirs.items,
	                  settings->debug_dirs.len);
	return 0;
}
