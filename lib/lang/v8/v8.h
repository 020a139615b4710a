/* V8, as Node 18 to 24 builds it: without compressed pointers. */
#pragma once

#include "lang/vm/vm.h"

extern const struct interpreter_kind v8_kind;
