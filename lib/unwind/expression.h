/* DWARF expressions, as far as call frame information uses them, under a limit of steps. */
#pragma once

#include "unwind/state.h"

enum expression_result {
	EXPRESSION_DONE,
	EXPRESSION_OUTSIDE_COPY, /* it reads memory that was not copied; `ret` has the address */
	EXPRESSION_FAILED,
};

/* `first` is pushed before the start, unless it is NULL. Adds the operations run to `steps`. */
enum expression_result expression_evaluate(struct cursor code, const struct registers *registers,
                                           const struct stack_copy *stack, const uint64_t *first,
                                           uint32_t *steps, uint64_t *ret);
