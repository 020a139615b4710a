/* The options that say where debug files are. */
#pragma once

#include "cmd/command.h"
#include "symbol/debug_files.h"

extern const struct option debug_options[];
