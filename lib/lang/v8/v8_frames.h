/* Steps and names the frames of V8's code, as struct vm_kind says. */
#pragma once

#include "lang/vm/vm.h"

bool v8_step(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
             struct code_info *code);
enum expansion v8_expand(struct vm *vm, const struct vm_frame *frame, vm_calls *ret);
