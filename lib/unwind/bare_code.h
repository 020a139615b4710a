/* Rules for code that has no unwind entries, such as nearly all of musl, worked out from its
 * instructions. */
#pragma once

#include "unwind/bare_text.h"

/* `vaddr` is the next instruction to run: the sampled one, or a return address if is_return.
 * `function` is its symbol's extent, or zeros. False unless the rule is proven. Either way it
 * adds to `steps` the instructions that it followed and the addresses that it tried as a start. */
bool bare_code_find_rule(const struct bare_code *code, uint64_t vaddr, bool is_return,
                         struct vaddr_range function, uint32_t *steps, struct unwind_rule *ret);
