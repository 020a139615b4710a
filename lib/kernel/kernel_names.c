#include "kernel/kernel_names.h"

#include "base/alloc.h"
#include "base/number.h"

#define CHECK_INTERVAL_NS (100 * NS_PER_MS)
/* How long after it was last seen a module still counts as the owner of its addresses. */
#define MODULE_TRUST_NS NS_PER_S
/* Past this, the log starts again from a new list. */
#define MAX_SIGHTINGS 65536
#define CORE_SERIAL 1
#define RECORDED_MODULE_SERIAL 2

struct reading_job {
	struct job job;
	struct kernel *kernel;
	uint64_t time;
	struct kernel_reading reading;
};

static void reading_run(struct job *job)
{
	job->machine->read_kernel(job->machine, &((struct reading_job *)job)->reading);
}

static void reading_release(struct job *job)
{
	kallsyms_deinit(&((struct reading_job *)job)->reading.symbols);
	bpf_function_list_deinit(&((struct reading_job *)job)->reading.programs);
}

static void take_core(struct kernel *kernel, struct kernel_reading *reading)
{
	kernel->is_read = true;
	kernel->build_id = reading->build_id;
	kernel->text_pc = reading->symbols.text_pc;
	kernel->is_unproven = reading->is_unproven;
	kernel->recorded_text_pc = reading->recorded_text_pc;
	kernel->is_restricted = !kernel->text_pc && !kernel->is_unproven;
	kernel->core = reading->symbols.core;
	reading->symbols.core = (struct symtab){ 0 };
	vec_each(symbol, &kernel->core.symbols)
		kernel->end_pc = max_u64(kernel->end_pc, symbol->start + symbol->size);
}

static void take_modules(struct kernel *kernel, struct kernel_reading *reading)
{
	kallsyms_deinit(&kernel->former_modules.symbols);
	kernel->former_modules = kernel->modules;
	symtab_deinit(&reading->symbols.core);
	kernel->modules.symbols = reading->symbols;
	kernel->modules.digest = reading->digest;
	kernel->modules.serial = max_u64(kernel->modules.serial, CORE_SERIAL) + 1;
	reading->symbols = (struct kallsyms){ 0 };
}

static void check_finish(struct job *job, bool stalled)
{
	struct reading_job *check = (struct reading_job *)job;
	struct kernel_reading *reading = &check->reading;
	struct kernel *kernel = check->kernel;

	if (stalled) {
		kernel->is_code_listed &= !reading->lists_programs;
		pending_fail(&kernel->check, machine_now(job->machine));
		return;
	}
	if (!kernel->is_read)
		take_core(kernel, reading);
	/* After a loss in the meantime, the list may be out of date already. */
	vec_each(function, &reading->programs) {
		if (kernel->is_code_listed)
			code_log_add(&kernel->code, (struct sighting){ .function = *function });
	}
	if (reading->has_symbols)
		take_modules(kernel, reading);
	kernel->modules.checked_time = reading->is_final ? UINT64_MAX : check->time;
	pending_answer(&kernel->check);
}

static void check_if_due(struct kernel *kernel)
{
	static const struct job_class class = { "read kernel", SLOW_JOB_NS,  false,
		                                reading_run,   check_finish, reading_release };
	uint64_t now = machine_now(kernel->machine);
	struct reading_job check = {
		.job = { .class = &class, .priority = PRIORITY_SLOW, .subject = SUBJECT_KERNEL },
		.kernel = kernel,
		.time = kernel->wanted_time,
		.reading = { .lists_programs = kernel->has_code_reports && !kernel->is_code_listed,
		             .is_first = !kernel->is_read,
		             .digest = kernel->modules.digest },
	};

	if (pending_is_asked(&kernel->check) || pending_is_resting(&kernel->check, now) ||
	    now < kernel->next_check_at)
		return;
	pending_ask(&kernel->check);
	kernel->is_code_listed = true;
	kernel->next_check_at = now + CHECK_INTERVAL_NS;
	machine_submit(kernel->machine, xmemdup(&check, sizeof(check)));
}

static bool is_in_core(const struct kernel *kernel, uint64_t pc)
{
	return kernel->is_restricted || (pc >= kernel->text_pc && pc < kernel->end_pc);
}

static bool was_checked_after(const struct kernel *kernel, uint64_t time)
{
	return kernel->is_read && time <= kernel->modules.checked_time;
}

struct pending *kernel_fetch(struct kernel *kernel, uint64_t pc, uint64_t time)
{
	if (is_in_core(kernel, pc))
		return NULL;
	if (!was_checked_after(kernel, time)) {
		kernel->wanted_time = max_u64(kernel->wanted_time, time);
		check_if_due(kernel);
	}
	if (was_checked_after(kernel, time))
		return kernel->name_look_ups ? &kernel->program_names : NULL;
	return kernel->check.state == PENDING_FAILED ? NULL : &kernel->check;
}

static const struct kernel_module *module_at(const struct module_set *set, uint64_t pc,
                                             uint64_t time)
{
	const struct kernel_module *module = NULL;

	if (time <= set->checked_time + MODULE_TRUST_NS)
		kallsyms_find(&set->symbols, pc, &module);
	return module;
}

static void place_in_module(const struct kernel_module *module, uint64_t serial,
                            struct kernel_place *place)
{
	place->path = module->name;
	place->build_id = &module->build_id;
	place->base_pc = module->start_pc;
	place->table = &module->table;
	place->serial = serial;
}

/* A module that was loaded or unloaded about that time is in one of the two sets only. */
static void place_in_live_module(const struct kernel *kernel, uint64_t pc, uint64_t time,
                                 struct kernel_place *place)
{
	const struct kernel_module *current = module_at(&kernel->modules, pc, time);
	const struct kernel_module *former = module_at(&kernel->former_modules, pc, time);
	const struct kernel_module *module = current ? current : former;

	if (!module || (former && (former->start_pc != module->start_pc ||
	                           strcmp(former->name, module->name) != 0)))
		return;
	place_in_module(module, current ? kernel->modules.serial : kernel->former_modules.serial,
	                place);
}

/* Without names it is not known where the core ends, so it gets all that nothing else claims. */
static struct kernel_place place_in_core(const struct kernel *kernel)
{
	struct kernel_place place = {
		.kind = IMAGE_KERNEL,
		.gap = kernel->text_pc ? GAP_NONE : GAP_RESTRICTED,
		.path = KERNEL_PATH,
		.build_id = &kernel->build_id,
		.base_pc = kernel->text_pc,
		.table = &kernel->core,
		.serial = CORE_SERIAL,
	};

	if (kernel->is_unproven) {
		place.gap = GAP_UNPROVEN;
		place.base_pc = place.bias = kernel->recorded_text_pc;
	}
	return place;
}

static void place_as_recorded(const struct kernel *kernel, uint64_t pc, struct kernel_place *place)
{
	const struct kernel_module *module = kernel->find_recorded_module(kernel->machine, pc);

	if (module) {
		place_in_module(module, RECORDED_MODULE_SERIAL, place);
		place->gap = module->table.symbols.len ? GAP_NONE : GAP_UNPROVEN;
	} else if (kernel->is_unproven) {
		*place = place_in_core(kernel);
	}
}

struct kernel_place kernel_place_of(const struct kernel *kernel, uint64_t pc, uint64_t time)
{
	if (is_in_core(kernel, pc))
		return place_in_core(kernel);

	/* An unknown address is dropped: even its distance from _text would give the slide away. */
	struct kernel_place place = { .kind = IMAGE_MODULE, .path = "[unknown]", .base_pc = pc };

	if (time >= kernel->code_trusted_from)
		place.function = code_log_find(&kernel->code, pc, time);
	if (place.function) {
		place.path = place.function->name;
		place.base_pc = place.function->start_pc;
	} else if (kernel->find_recorded_module) {
		place_as_recorded(kernel, pc, &place);
	} else if (!kernel->is_read ||
	           (kernel->check.state == PENDING_FAILED && !was_checked_after(kernel, time))) {
		place.gap = GAP_STALLED;
	} else {
		place_in_live_module(kernel, pc, time, &place);
	}
	return place;
}

static void name_finish(struct job *job, bool stalled)
{
	struct reading_job *look_up = (struct reading_job *)job;
	struct kernel *kernel = look_up->kernel;

	if (--kernel->name_look_ups == 0)
		pending_answer(&kernel->program_names);
	if (stalled)
		return;
	vec_each(function, &look_up->reading.programs)
		code_log_rename(&kernel->code, function);
}

/* Some kernels call every function of a program but the first "F". BTF has the names, for as long
 * as the program lives. */
static void look_up_names(struct kernel *kernel, uint32_t program_id)
{
	static const struct job_class class = { "name program", QUICK_JOB_NS, false,
		                                reading_run,    name_finish,  reading_release };
	struct reading_job look_up = { .job = { .class = &class, .subject = SUBJECT_KERNEL },
		                       .kernel = kernel,
		                       .reading.program_id = program_id };

	kernel->name_look_ups++;
	pending_ask(&kernel->program_names);
	machine_submit(kernel->machine, xmemdup(&look_up, sizeof(look_up)));
}

void kernel_add_event(struct kernel *kernel, const struct event *event)
{
	if (kernel->is_restricted)
		return;
	if (event->type == EVENT_BPF_LOAD) {
		look_up_names(kernel, event->bpf_program_id);
		return;
	}

	struct sighting sighting = {
		.function = { event->code.start_pc, event->code.len, (char *)event->code.name },
		.kind = event->code.is_unloaded ? SIGHTING_UNLOADED : SIGHTING_LOADED,
		.time = event->time,
	};

	if (kernel->code.sightings.len >= MAX_SIGHTINGS)
		kernel_distrust_code(kernel, event->time);
	code_log_add(&kernel->code, sighting);
}

void kernel_distrust_code(struct kernel *kernel, uint64_t time)
{
	code_log_deinit(&kernel->code);
	kernel->is_code_listed = false;
	kernel->code_trusted_from = max_u64(kernel->code_trusted_from, time);
}

void kernel_deinit(struct kernel *kernel)
{
	symtab_deinit(&kernel->core);
	kallsyms_deinit(&kernel->modules.symbols);
	kallsyms_deinit(&kernel->former_modules.symbols);
	code_log_deinit(&kernel->code);
}
