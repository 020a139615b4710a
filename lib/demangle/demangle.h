/* Mangled names to readable ones, within bounds of depth, time and output. Each function appends
 * to `out` and returns true, or leaves it as it was: a name that is not understood stays mangled.
 */
#pragma once

#include "base/buffer.h"

/* Any scheme. It keeps a suffix such as "@plt". */
bool demangle(const char *name, struct buffer *out);
/* As c++filt -p: without the function's own parameters. */
bool demangle_cxx(struct cursor name, struct buffer *out);
/* The legacy scheme and v0, without hashes. */
bool demangle_rust(struct cursor name, struct buffer *out);
/* As perf: Module.function_NUMBER. */
bool demangle_ocaml(struct cursor name, struct buffer *out);
