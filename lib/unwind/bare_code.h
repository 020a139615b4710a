/* Rules for code that has no unwind entries, such as nearly all of musl, worked out from its
 * instructions. Once loaded it is only read. A zeroed one is empty. */
#pragma once

#include "unwind/cfi.h"

struct bare_code {
	struct buffer bytes;
};

/* Copies the executable bytes that `cfi` does not cover, up to a limit. */
void bare_code_load(struct bare_code *code, struct elf *elf, const struct cfi *cfi);
/* `vaddr` is the next instruction to run: the sampled one, or a return address if is_return.
 * `function` is its symbol's extent, or zeros. False unless the rule is proven. */
bool bare_code_find_rule(const struct bare_code *code, uint64_t vaddr, bool is_return,
                         struct vaddr_range function, struct unwind_rule *ret);
size_t bare_code_bytes(const struct bare_code *code);
void bare_code_deinit(struct bare_code *code);
