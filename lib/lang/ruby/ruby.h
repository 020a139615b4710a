/* Ruby 3.1 to 3.4, for the threads of its main ractor. */
#pragma once

#include "lang/chain/interpreter.h"

extern const struct interpreter_kind ruby_kind;
