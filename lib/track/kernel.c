#include "track/kernel.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "symbol/running_kernel.h"

#define CHECK_INTERVAL_NS (100 * NS_PER_MS)
/* How long after it was last seen a module still counts as the owner of its addresses. */
#define MODULE_TRUST_NS NS_PER_S
/* Past this, the log starts again from a new list. */
#define MAX_SIGHTINGS 65536
#define CORE_SERIAL 1

struct check_job {
	struct job job;
	struct kernel *kernel;
	uint64_t time;
	uint64_t digest;
	bool must_read;
	bool lists_code;
	bool has_read;
	struct build_id build_id;
	struct kallsyms symbols;
	bpf_function_list programs;
};

struct name_job {
	struct job job;
	struct kernel *kernel;
	uint32_t program_id;
	bpf_function_list functions;
};

/* The list is read before the symbols, so that a change in between shows at the next check. */
static void check_run(struct job *job)
{
	struct check_job *check = (struct check_job *)job;
	auto_buffer struct buffer list = { 0 };
	uint64_t digest = modules_read_list(&list);
	struct error ignored;

	if (check->lists_code)
		bpf_functions_of_all(&check->programs);
	if (digest == check->digest && !check->must_read)
		return;

	auto_close int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && kallsyms_read(&check->symbols, fd, &ignored) == 0)
		modules_identify(&check->symbols, buffer_cursor(&list));
	check->build_id = kernel_build_id();
	check->digest = digest;
	check->has_read = true;
}

static void take_core(struct kernel *kernel, struct check_job *check)
{
	kernel->build_id = check->build_id;
	kernel->text_pc = check->symbols.text_pc;
	if (!kernel->text_pc) {
		kernel->gap = GAP_RESTRICTED;
		return;
	}
	kernel->core = check->symbols.core;
	check->symbols.core = (struct symtab){ 0 };
	vec_each(symbol, &kernel->core.symbols)
		kernel->end_pc = max_u64(kernel->end_pc, symbol->start + symbol->size);
}

static void take_code(struct kernel *kernel, const struct check_job *check)
{
	vec_each(function, &check->programs)
		code_log_add(&kernel->code, (struct sighting){ .function = *function });
}

static void take_modules(struct kernel *kernel, struct check_job *check)
{
	kallsyms_deinit(&kernel->former_modules.symbols);
	kernel->former_modules = kernel->modules;
	symtab_deinit(&check->symbols.core);
	kernel->modules.symbols = check->symbols;
	kernel->modules.digest = check->digest;
	kernel->modules.serial = max_u64(kernel->modules.serial, CORE_SERIAL) + 1;
	check->symbols = (struct kallsyms){ 0 };
}

static void check_finish(struct job *job, bool stalled)
{
	struct check_job *check = (struct check_job *)job;
	struct kernel *kernel = check->kernel;
	bool is_first = !kernel->is_read;

	kernel->is_checking = false;
	kernel->is_read = true;
	if (stalled) {
		if (!kernel->gap)
			kernel->gap = GAP_STALLED;
		return;
	}
	if (is_first)
		take_core(kernel, check);
	/* After a loss in the meantime, the list may be out of date already. */
	if (kernel->is_code_listed)
		take_code(kernel, check);
	if (check->has_read)
		take_modules(kernel, check);
	kernel->modules.checked_time = check->time;
}

static void check_destroy(struct job *job)
{
	kallsyms_deinit(&((struct check_job *)job)->symbols);
	bpf_function_list_deinit(&((struct check_job *)job)->programs);
	free(job);
}

static void start_check(struct kernel *kernel, struct worker *loader)
{
	static const struct job_class class = { check_run, check_finish, check_destroy };
	struct check_job check = {
		.job.class = &class,
		.kernel = kernel,
		.time = kernel->wanted_time,
		.digest = kernel->modules.digest,
		.must_read = !kernel->is_read,
		.lists_code = kernel->has_code_reports && !kernel->is_code_listed,
	};

	kernel->is_checking = true;
	kernel->is_code_listed = true;
	kernel->checked_at = monotonic_ns();
	worker_submit(loader, xmemdup(&check, sizeof(check)));
}

static bool is_in_core(const struct kernel *kernel, uint64_t pc)
{
	return pc >= kernel->text_pc && pc < kernel->end_pc;
}

bool kernel_fetch(struct kernel *kernel, struct worker *loader, uint64_t pc, uint64_t time)
{
	if (kernel->gap || is_in_core(kernel, pc))
		return true;
	if (kernel->is_read && time <= kernel->modules.checked_time)
		return !kernel->name_look_ups;
	kernel->wanted_time = max_u64(kernel->wanted_time, time);
	if (!kernel->is_checking && monotonic_ns() >= kernel->checked_at + CHECK_INTERVAL_NS)
		start_check(kernel, loader);
	return false;
}

static const struct kernel_module *module_at(const struct module_set *set, uint64_t pc,
                                             uint64_t time)
{
	const struct kernel_module *module = NULL;

	if (time <= set->checked_time + MODULE_TRUST_NS)
		kallsyms_find(&set->symbols, pc, &module);
	return module;
}

/* A module that was loaded or unloaded about that time is in one of the two sets only. */
static void place_in_module(const struct kernel *kernel, uint64_t pc, uint64_t time,
                            struct kernel_place *place)
{
	const struct kernel_module *current = module_at(&kernel->modules, pc, time);
	const struct kernel_module *former = module_at(&kernel->former_modules, pc, time);
	const struct kernel_module *module = current ? current : former;

	if (!module || (former && (former->start_pc != module->start_pc ||
	                           strcmp(former->name, module->name) != 0)))
		return;
	place->path = module->name;
	place->build_id = &module->build_id;
	place->base_pc = module->start_pc;
	place->table = &module->table;
	place->serial = current ? kernel->modules.serial : kernel->former_modules.serial;
}

struct kernel_place kernel_place_of(const struct kernel *kernel, uint64_t pc, uint64_t time)
{
	if (kernel->gap == GAP_RESTRICTED || is_in_core(kernel, pc))
		return (struct kernel_place){
			.kind = IMAGE_KERNEL,
			.gap = kernel->text_pc ? GAP_NONE : GAP_RESTRICTED,
			.path = "[kernel.kallsyms]",
			.build_id = &kernel->build_id,
			.base_pc = kernel->text_pc,
			.table = &kernel->core,
			.serial = CORE_SERIAL,
		};

	/* An unknown address is dropped: even its distance from _text would give the slide away. */
	struct kernel_place place = { .kind = IMAGE_MODULE, .path = "[unknown]", .base_pc = pc };

	if (time >= kernel->code_trusted_from)
		place.function = code_log_find(&kernel->code, pc, time);
	if (place.function) {
		place.path = place.function->name;
		place.base_pc = place.function->start_pc;
	} else if (kernel->gap || !kernel->is_read) {
		place.gap = GAP_STALLED;
	} else {
		place_in_module(kernel, pc, time, &place);
	}
	return place;
}

static void name_run(struct job *job)
{
	struct name_job *look_up = (struct name_job *)job;

	bpf_functions_of(look_up->program_id, &look_up->functions);
}

static void name_finish(struct job *job, bool stalled)
{
	struct name_job *look_up = (struct name_job *)job;

	look_up->kernel->name_look_ups--;
	if (stalled)
		return;
	vec_each(function, &look_up->functions)
		code_log_rename(&look_up->kernel->code, function);
}

static void name_destroy(struct job *job)
{
	bpf_function_list_deinit(&((struct name_job *)job)->functions);
	free(job);
}

/* Some kernels call every function of a program but the first "F". BTF has the names, for as long
 * as the program lives. */
static void look_up_names(struct kernel *kernel, struct worker *side_band, uint32_t program_id)
{
	static const struct job_class class = { name_run, name_finish, name_destroy };
	struct name_job look_up = { .job.class = &class,
		                    .kernel = kernel,
		                    .program_id = program_id };

	kernel->name_look_ups++;
	worker_submit_urgent(side_band, xmemdup(&look_up, sizeof(look_up)));
}

void kernel_add_event(struct kernel *kernel, struct worker *side_band, const struct event *event)
{
	if (kernel->gap == GAP_RESTRICTED)
		return;
	if (event->type == EVENT_BPF_LOAD) {
		look_up_names(kernel, side_band, event->bpf_program_id);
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
