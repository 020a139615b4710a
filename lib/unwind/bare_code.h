/* Rules for code that has no unwind entries, such as nearly all of musl, worked out from its
 * instructions. Once loaded it is only read. A zeroed one is empty. */
#pragma once

#include "unwind/cfi.h"

struct bare_piece {
	struct vaddr_range range;
	size_t position; /* of its first byte in bare_code.bytes */
};

struct bare_code {
	const struct instruction_set *instruction_set;
	VEC(struct bare_piece) pieces; /* in order of address */
	struct buffer bytes;
	struct buffer marks; /* two bits for each byte: enum start_mark */
	struct vaddr_range entry_code;
	bool is_partial; /* some bare code was left out */
};

/* Copies the executable bytes that `cfi` does not cover, up to a limit. */
void bare_code_load(struct bare_code *code, struct elf *elf, const struct cfi *cfi);
/* `vaddr` is the next instruction to run: the sampled one, or a return address if is_return.
 * `function` is its symbol's extent, or zeros. False unless the rule is proven. */
bool bare_code_find_rule(const struct bare_code *code, uint64_t vaddr, bool is_return,
                         struct vaddr_range function, struct unwind_rule *ret);
size_t bare_code_bytes(const struct bare_code *code);
void bare_code_deinit(struct bare_code *code);
