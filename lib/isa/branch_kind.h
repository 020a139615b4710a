/* What kind of branch an instruction is. BTS records do not say. */
#pragma once

#include "base/cursor.h"
#include "model/rows.h"

/* `machine` is EM_X86_64 or EM_AARCH64, and `code` starts at a branch's source. Whatever is neither
 * a call nor a return is BRANCH_JUMP; too few bytes give BRANCH_UNKNOWN. */
enum branch_kind branch_kind_of(unsigned machine, struct cursor code);
