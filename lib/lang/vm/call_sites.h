/* Most of a sample's frames are calls that earlier samples had too. This keeps what a VM's `step`
 * and `expand` gave for each, until any fact that they could have used is in doubt. A zeroed one is
 * empty. */
#pragma once

#include "lang/vm/vm.h"

struct call_sites {
	struct site_slots *slots; /* NULL until the first is kept */
	vm_calls calls;
	uint64_t version; /* of the facts */
};

/* As a VM's `step`. */
void call_sites_step(struct call_sites *sites, struct vm *vm, const struct vm_walk *walk,
                     struct walk_frame *frame, struct code_info *code);
/* As a VM's `expand`. The calls are valid until the next use. */
enum expansion call_sites_expand(struct call_sites *sites, struct vm *vm,
                                 const struct vm_frame *frame, const struct vm_call **ret_calls,
                                 size_t *ret_count);
void call_sites_deinit(struct call_sites *sites);
