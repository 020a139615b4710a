/* PHP 7.4 to 8.5, in builds without thread safety. */
#pragma once

#include "lang/chain/interpreter.h"

extern const struct interpreter_kind php_kind;
