/* The language of any runtime that lists its generated code in a perf map or a jitdump. */
#pragma once

#include "lang/jit/jit_mode.h"
#include "lang/language.h"

struct language *jit_language_create(struct machine *machine, const struct tasks *tasks,
                                     enum jit_mode mode);
