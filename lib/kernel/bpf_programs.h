/* The compiled BPF programs of the running kernel, from the bpf system call, which takes
 * CAP_SYS_ADMIN. For any thread. */
#pragma once

#include <stdint.h>

#include "base/cursor.h"
#include "base/vec.h"

#define BPF_NAME_PREFIX "bpf_prog_"

struct bpf_function {
	uint64_t start_pc;
	uint32_t len;
	char *name; /* as the kernel forms it: bpf_prog_TAG_NAME */
};

typedef VEC(struct bpf_function) bpf_function_list;

/* Both append; nothing if the kernel refuses, or the program is gone. */
void bpf_functions_of(uint32_t program_id, bpf_function_list *ret);
void bpf_functions_of_all(bpf_function_list *ret);
void bpf_function_list_deinit(bpf_function_list *functions);
/* The name lies in `btf`; it is "" unless that type is a function. */
const char *btf_function_name(struct cursor btf, uint32_t type_id);
