/* Steps and names the frames of a JVM's generated code, as struct vm_kind says. */
#pragma once

#include "lang/vm/vm.h"

bool hotspot_step(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                  struct code_info *code);
enum expansion hotspot_expand(struct vm *vm, const struct vm_frame *frame, vm_calls *ret);
