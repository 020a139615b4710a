/* CPython 3.8 to 3.14, in builds that have the GIL. */
#pragma once

#include "lang/chain/interpreter.h"

extern const struct interpreter_kind python_kind;
