/* The running kernel's names, read on the loader at the first sample that needs them. Nothing
 * reports the loading of a module, so a sample outside the core waits for a later look at their
 * list. Times are on the events' clock. Capture thread only. */
#pragma once

#include "base/worker.h"
#include "event/event.h"
#include "symbol/kallsyms.h"
#include "track/images.h"
#include "track/kernel_code.h"

struct module_set {
	struct kallsyms symbols; /* without the core */
	uint64_t digest;         /* of /proc/modules */
	uint64_t serial;
	uint64_t checked_time; /* it was found current after samples of this time */
};

struct kernel {
	bool is_read;
	enum image_gap gap;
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

	bool is_checking;
	uint64_t wanted_time;
	uint64_t checked_at; /* on the monotonic clock */
};

/* The object that an address belongs to. It borrows from the kernel. */
struct kernel_place {
	enum image_kind kind;
	enum image_gap gap;
	const char *path;
	const struct build_id *build_id;
	uint64_t base_pc;
	const struct symtab *table;
	const struct bpf_function *function; /* in place of a table */
	uint64_t serial; /* places with the same one name a pc alike; 0 promises nothing */
};

/* Starts any reading that this address needs. Returns whether it is over. */
bool kernel_fetch(struct kernel *kernel, struct worker *loader, uint64_t pc, uint64_t time);
struct kernel_place kernel_place_of(const struct kernel *kernel, uint64_t pc, uint64_t time);
/* Takes an EVENT_KERNEL_CODE or an EVENT_BPF_LOAD. */
void kernel_add_event(struct kernel *kernel, struct worker *side_band, const struct event *event);
/* Such events may have been lost, up to this time. */
void kernel_distrust_code(struct kernel *kernel, uint64_t time);
void kernel_deinit(struct kernel *kernel);
