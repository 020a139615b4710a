#include "load/offline_machine.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "container/placement.h"
#include "image/images.h"
#include "kernel/kernel_names.h"
#include "kernel/running_kernel.h"

/* Longer than a fact ever rests after a failure. */
#define CLOCK_TICK_NS (100 * NS_PER_S)

struct wanted_image {
	struct image_tables *tables;
	struct image_request request;
};

static const struct perf_data_source *file_of(const struct machine *machine)
{
	return ((const struct offline_machine *)machine)->file;
}

/* In a pipe, a file's build-id can come after its first sample. Nothing else could make a second
 * try go better than the first, so the clock stands still except when one comes. */
static uint64_t now(struct machine *machine)
{
	return file_of(machine)->data.meta.build_records * CLOCK_TICK_NS;
}

static void submit(struct machine *machine, struct job *job)
{
	(void)machine;
	job->class->run(job);
	job_finish(job, false);
	job_destroy(job);
}

/* Without cgroups in its samples, a pid namespace may still make a container. */
static void place(struct machine *machine, struct placement *placement)
{
	(void)machine;
	if (!placement->cgroup && has_own_pids(placement->namespaces))
		placement->cgroup = xstrdup("");
}

static enum verdict name_container(struct machine *machine, const struct placement *placement,
                                   bool is_new_cgroup, struct container_names *ret)
{
	(void)machine;
	(void)is_new_cgroup;
	return placement_judge_alone(placement, ret);
}

static struct build_id recorded_kernel(const struct perf_data_source *file)
{
	return file->mapped_kernel.len ? file->mapped_kernel
	                               : perf_meta_build_of(&file->data.meta, PERF_KERNEL_PATH);
}

static bool ran_on_our_kernel(const struct perf_data_source *file)
{
	struct build_id recorded = recorded_kernel(file);
	struct build_id running = kernel_build_id();

	return build_id_matches(&recorded, &running);
}

/* A build-id is all of a file's identity here. */
static void open_file(struct machine *machine, const struct locate_request *request,
                      struct located_file *ret)
{
	const struct perf_data_source *file = file_of(machine);
	const struct mmap_event *mapping = &request->mapping;
	struct build_id id = mapping->build_id.len
	                             ? mapping->build_id
	                             : perf_meta_build_of(&file->data.meta, mapping->path);

	if (strcmp(mapping->path, VDSO_PATH) == 0 && ran_on_our_kernel(file))
		locate_vdso(mapping, ret);
	else
		*ret = (struct located_file){ id.len > 0, -1, { .build_id = id }, GAP_UNPROVEN };
}

static bool load_copy(void *context, struct elf *elf, const char *where)
{
	struct wanted_image *wanted = context;
	struct file_identity identity;

	(void)where;
	if (!elf_holds_code(elf) || image_identify(elf->source.fd, &identity) < 0 ||
	    !build_id_matches(&identity.build_id, &elf->build_id))
		return false;
	image_load_file(wanted->tables, elf->source.fd, &identity, wanted->request);
	return true;
}

static bool take_any(void *context, struct elf *elf, const char *where)
{
	(void)context;
	(void)elf;
	(void)where;
	return true;
}

/* perf's cache keeps the first program that it met with a build-id, and a path may have been given
 * a newer one. If the two differ, either may be the one that ran. */
static bool load_undisputed_copy(void *context, struct elf *elf, const char *where)
{
	struct wanted_image *wanted = context;
	struct debug_query query = wanted->request.debug;
	auto_free char *refused = NULL;

	query.program = elf;
	query.refused = &refused;
	if (elf_holds_code(elf) && query.path[0] == '/' && strcmp(where, query.path) != 0)
		debug_files_try(&query, query.path, take_any, NULL);
	if (!refused)
		return load_copy(context, elf, where);
	wanted->tables->gap = GAP_DISPUTED;
	wanted->tables->refused = xasprintf("%s than %s", refused, where);
	return true;
}

static void load(struct machine *machine, const struct load_request *request,
                 struct image_tables *ret)
{
	const struct debug_places *places = ((struct offline_machine *)machine)->places;
	struct debug_query query = { .places = places,
		                     .home = &machine->host.home,
		                     .container_root = -1,
		                     .path = request->path,
		                     .build_id = request->identity.build_id,
		                     .debuglink = "" };
	struct wanted_image wanted = {
		ret, { .debug = query, .wants_code = file_of(machine)->data.meta.bts_type != 0 }
	};
	struct debug_query vouched_for = query;

	vouched_for.takes_only_namesakes = true;
	query.tries_own_path = true;
	/* Only the samples' addresses will tell whether a debug file is needed too. */
	query.fetches = FETCH_PROGRAM;
	wanted.request.debug.fetches = FETCH_NOTHING;
	if (!image_load_vdso(ret, &request->identity.build_id) &&
	    !debug_files_search(&vouched_for, load_copy, &wanted) &&
	    !debug_files_search(&query, load_undisputed_copy, &wanted))
		ret->gap = GAP_UNPROVEN;
}

/* Within one build, KASLR moves all of the core by the same distance. Modules are elsewhere in each
 * boot, so they are left out. */
static bool take_core(const char *path, uint64_t text_pc, struct kallsyms *ret)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct kallsyms listed = { 0 };
	struct error ignored;

	if (fd >= 0 && kallsyms_read(&listed, fd, &ignored) == 0 && listed.text_pc) {
		*ret = (struct kallsyms){ .text_pc = text_pc, .core = listed.core };
		listed.core = (struct symtab){ 0 };
	}
	vec_each(symbol, &ret->core.symbols)
		symbol->start += text_pc - listed.text_pc;
	kallsyms_deinit(&listed);
	return ret->text_pc != 0;
}

/* Without names the kernel counts as restricted, and its addresses are left for late naming. */
static void read_kernel(struct machine *machine, struct kernel_reading *reading)
{
	const struct perf_data_source *file = file_of(machine);
	const char *cache = ((struct offline_machine *)machine)->places->cache;
	char id[BUILD_ID_TEXT_SIZE];

	reading->is_final = true;
	reading->build_id = recorded_kernel(file);
	if (!reading->is_first || !file->kernel_text_pc || reading->build_id.len < 2)
		return;
	build_id_text(&reading->build_id, id);

	auto_free char *cached =
		cache ? xasprintf("%s/.build-id/%.2s/%s/kallsyms", cache, id, id + 2) : NULL;

	/* The kernel takes longer to print its list than we take to read perf's copy of it. */
	if (!(cached && take_core(cached, file->kernel_text_pc, &reading->symbols)) &&
	    ran_on_our_kernel(file))
		take_core("/proc/kallsyms", file->kernel_text_pc, &reading->symbols);
}

/* It has no processes or cgroups to read, no languages, and no jobs to wait for. */
void offline_machine_init(struct offline_machine *offline, const struct perf_data_source *file,
                          const struct debug_places *places)
{
	*offline = (struct offline_machine){
		.machine = { .host = { .home = { -1, -1, -1, 0, 0 }, .cid = CID_UNKNOWN },
		             .now = now,
		             .submit = submit,
		             .place = place,
		             .name_container = name_container,
		             .open = open_file,
		             .load = load,
		             .read_kernel = read_kernel },
		.file = file,
		.places = places,
	};
}
