/* Rules for code that has no unwind entries, such as nearly all of musl, worked out from its
 * instructions. */
#pragma once

#include "unwind/bare_text.h"

/* `vaddr` is the next instruction to run: the sampled one, or a return address if is_return.
 * `function` is its symbol's extent, or zeros. False unless the rule is proven. Either way it
 * adds to `steps` the instructions that it followed and the addresses that it tried as a start. */
bool bare_code_find_rule(const struct bare_code *code, uint64_t vaddr, bool is_return,
                         struct vaddr_range function, uint32_t *steps, struct unwind_rule *ret);
/* Whether the bare code that ends at the address may end in a call. */
bool bare_code_may_follow_call(const struct bare_code *code, uint64_t vaddr);
/* Whether the address is called or taken, and is not a signal's trampoline or another idiom. */
bool bare_code_may_start_function(const struct bare_code *code, uint64_t vaddr);
