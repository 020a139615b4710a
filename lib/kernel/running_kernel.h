/* What /sys and /proc say of the kernel that prof runs on. */
#pragma once

#include "kernel/kallsyms.h"

/* No id if /sys is not there. */
struct build_id kernel_build_id(void);
/* From a file that holds a bare run of notes, as the kernel and each module have. */
struct build_id build_id_in_notes_file(const char *path);
/* Reads /proc/modules. The digest that it returns changes when a module comes, goes or starts. */
uint64_t modules_read_list(struct buffer *ret);
/* Gives each module its build-id, and the start of its text if the list shows that. */
void modules_identify(struct kallsyms *kallsyms, struct cursor list);
