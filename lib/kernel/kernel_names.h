/* The kernel's names, read in a job at the first sample that needs them.
 *
 * The core never changes. Modules come and go without any event, so a sample outside the core waits
 * for a look at their list that began after it; two successive lists are kept, and an address is
 * named only if they do not disagree. BPF programs come from a list and from events. Times are on
 * the events' clock. Main thread only. */
#pragma once

#include "kernel/kallsyms.h"
#include "kernel/kernel_code.h"
#include "machine/machine.h"
#include "machine/pending.h"
#include "model/rows.h"

struct module_set {
	struct kallsyms symbols; /* without the core */
	uint64_t digest;         /* of /proc/modules */
	uint64_t serial;
	uint64_t checked_time; /* it was found current after samples of this time */
};

/* A question to the machine, and its answer. */
struct kernel_reading {
	uint32_t program_id; /* if not 0, only the functions of this BPF program are wanted */
	bool lists_programs;
	bool is_first;
	uint64_t digest; /* of the list of modules; the symbols are read only if that has changed */

	bool has_symbols;
	bool is_final;             /* the modules will never change */
	bool is_unproven;          /* no names are here, though a perf.data shows its addresses */
	uint64_t recorded_text_pc; /* 0 if that does not tell */
	struct build_id build_id;
	struct kallsyms symbols;
	bpf_function_list programs;
};

struct kernel {
	struct machine *machine;
	bool is_read;
	bool is_restricted; /* it hides its addresses */
	bool is_unproven;   /* as in the reading, like the next */
	uint64_t recorded_text_pc;
	/* The owner's to set, where the modules are not this boot's. May return NULL. */
	const struct kernel_module *(*find_recorded_module)(struct machine *machine, uint64_t pc);
	struct build_id build_id;
	struct symtab core;
	uint64_t text_pc;
	uint64_t end_pc;
	struct module_set modules;
	struct module_set former_modules;

	bool has_code_reports; /* the owner's to set: every KSYMBOL record of the machine arrives */
	bool is_code_listed;
	struct code_log code;
	uint64_t code_trusted_from;
	size_t name_look_ups; /* under way */
	struct pending program_names;

	struct pending check;
	uint64_t wanted_time;
	uint64_t next_check_at; /* on the machine's clock */
};

/* The object that an address belongs to. It borrows from the kernel. */
struct kernel_place {
	enum image_kind kind;
	enum image_gap gap;
	const char *path;
	const struct build_id *build_id;
	uint64_t base_pc;
	uint64_t bias; /* what is shown as the address of `base_pc` */
	const struct symtab *table;
	const struct bpf_function *function; /* in place of a table */
	uint64_t serial; /* places with the same one name a pc alike; 0 promises nothing */
};

struct pending *kernel_fetch(struct kernel *kernel, uint64_t pc, uint64_t time);
struct kernel_place kernel_place_of(const struct kernel *kernel, uint64_t pc, uint64_t time);
/* Takes an EVENT_KERNEL_CODE or an EVENT_BPF_LOAD. */
void kernel_add_event(struct kernel *kernel, const struct event *event);
/* Such events may have been lost, up to this time. */
void kernel_distrust_code(struct kernel *kernel, uint64_t time);
void kernel_deinit(struct kernel *kernel);
