/* The language of any runtime that lists its generated code in a perf map or a jitdump. */
#pragma once

#include "lang/language.h"

/* `may_attach`: ask each sampled HotSpot JVM to write its map. */
struct language *jit_language_create(struct machine *machine, bool may_attach);
