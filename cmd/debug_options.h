/* The options that say where debug files are. */
#pragma once

#include "cmd/command.h"
#include "symbol/debug_files.h"

struct debug_settings {
	const char *buildid_dir;
	word_list debug_dirs;
};

extern const struct option debug_options[];

/* On failure there is nothing to release. */
int debug_settings_resolve(const struct debug_settings *settings, struct debug_places *ret,
                           struct error *err);
