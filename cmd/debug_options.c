#include "cmd/debug_options.h"

#define FIELD(name) offsetof(struct debug_settings, name)

const struct option debug_options[] = {
	{ 0, "buildid-dir", "DIR", OPTION_TEXT, FIELD(buildid_dir),
	  "The build-id cache (default ~/.debug)" },
	{ 0, "debug-dir", "DIR", OPTION_WORDS, FIELD(debug_dirs),
	  "Look for debug files here too; repeatable" },
	{ 0 },
};
