/* The kernel's function names, from text in the form of /proc/kallsyms. */
#pragma once

#include "symbol/symtab.h"

struct kernel_module {
	char *name;               /* with its brackets: "[ext4]" */
	uint64_t start_pc;        /* its lowest function, until modules_identify */
	struct build_id build_id; /* from modules_identify */
	struct symtab table;
};

struct kallsyms {
	uint64_t text_pc; /* _text, else _stext; 0 if the addresses were hidden */
	uint64_t stext_pc;
	struct symtab core;
	VEC(struct kernel_module) modules;
};

/* Reads in pieces, so the text is never in memory whole. Hidden addresses are no error: they leave
 * everything empty. */
int kallsyms_read(struct kallsyms *kallsyms, int fd, struct error *err);
/* As symtab_find. *ret_module is NULL for the core kernel. */
const struct symbol *kallsyms_find(const struct kallsyms *kallsyms, uint64_t pc,
                                   const struct kernel_module **ret_module);
void kallsyms_deinit(struct kallsyms *kallsyms);
