/* What a process's mappings tell about its JIT, and what to advise if its code has no names. */
#pragma once

#include "track/jit_attach.h"
#include "track/maps.h"

enum jit_runtime {
	JIT_OTHER,
	JIT_NODE,
	JIT_HOTSPOT,
	JIT_OPENJ9,
	JIT_DOTNET,
	JIT_ERLANG,
	JIT_WASMTIME,
	JIT_PYTHON,
};

/* Anonymous memory, or a memfd that was not read as an ELF file. Takes NULL. */
bool jit_may_own(const struct mapping *mapping);
enum jit_runtime jit_runtime_of(const struct maps *maps);
/* The path of a mapped jit-PID.dump, or NULL. */
const char *jit_dump_path(const struct maps *maps);
/* A note for the recording, which the caller frees. `attach` is NULL if none was tried. */
char *jit_advice(enum jit_runtime runtime, const enum attach_result *attach);
