#include "load/offline/offline_machine.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "container/placement.h"
#include "image/images.h"
#include "kernel/kernel_names.h"
#include "kernel/running_kernel.h"
#include "load/offline/local_files.h"
#include "load/offline/module_files.h"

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
	return file_of(machine)->data.meta.builds.records * CLOCK_TICK_NS;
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

static bool ran_on_our_kernel(const struct perf_data_source *file)
{
	struct build_id running = kernel_build_id();

	return build_id_matches(&file->data.meta.builds.kernel, &running);
}

/* A 64-bit kernel has a second vDSO for 32-bit processes, which perf lists by another name. */
static struct build_id recorded_id(const struct perf_meta *meta, const struct mmap_event *mapping)
{
	bool is_second_vdso = strcmp(mapping->path, VDSO_PATH) == 0 &&
	                      mapping->start_pc <= UINT32_MAX && meta->arch &&
	                      strstr(meta->arch, "64");

	if (mapping->build_id.len)
		return mapping->build_id;
	return perf_builds_id_of(&meta->builds, is_second_vdso ? "[vdso32]" : mapping->path);
}

/* A build-id is all of a file's identity here, and the file is sought when it is loaded. */
static void open_file(struct machine *machine, const struct locate_request *request,
                      struct located_file *ret)
{
	const struct offline_machine *offline = (struct offline_machine *)machine;
	const struct mmap_event *mapping = &request->mapping;
	struct build_id id = recorded_id(&offline->file->data.meta, mapping);

	if (!id.len && strcmp(mapping->path, VDSO_PATH) == 0 && ran_on_our_kernel(offline->file))
		locate_vdso(mapping, ret);
	else if (id.len || !local_file_find(&offline->home, offline->file, request, ret))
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

/* perf cuts an id that is too long for it, and older ones pad a short id with zeros. */
static bool load_by_padded_id(struct wanted_image *wanted, const char *path)
{
	const struct debug_query *query = &wanted->request.debug;
	auto_close int fd = path ? ns_open_file(query->home, query->home->root, path) : -1;
	struct file_identity identity;

	if (fd < 0 || image_identify(fd, &identity) < 0 || !identity.build_id.len ||
	    memcmp(identity.build_id.bytes, query->build_id.bytes, PERF_ID_BYTES) != 0)
		return false;
	image_load_file(wanted->tables, fd, &identity, wanted->request);
	return true;
}

/* The copies that a search by the id does not find. */
static bool load_odd_copy(struct wanted_image *wanted)
{
	const struct debug_query *query = &wanted->request.debug;
	auto_free char *cached = perf_cache_path(
		query, PERF_ID_BYTES, strcmp(query->path, VDSO_PATH) == 0 ? "vdso" : "elf");

	return load_by_padded_id(wanted, cached) || load_by_padded_id(wanted, query->path);
}

static struct debug_query query_for(const struct offline_machine *offline, const char *path,
                                    const struct build_id *id)
{
	return (struct debug_query){ .places = offline->places,
		                     .home = &offline->home,
		                     .container_root = -1,
		                     .path = path,
		                     .build_id = *id,
		                     .debuglink = "" };
}

static void load(struct machine *machine, const struct load_request *request,
                 struct image_tables *ret)
{
	struct offline_machine *offline = (struct offline_machine *)machine;
	struct debug_query query = query_for(offline, request->path, &request->identity.build_id);
	struct wanted_image wanted = {
		ret, { .debug = query, .wants_code = offline->file->data.meta.bts_type != 0 }
	};
	struct debug_query vouched_for = query;

	/* Only the samples' addresses will tell whether a debug file is needed too. */
	wanted.request.debug.fetches = FETCH_NOTHING;
	query.fetches = FETCH_PROGRAM;
	if (request->fd >= 0) {
		image_load_file(ret, request->fd, &request->identity, wanted.request);
		if (!offline->local_files++)
			offline->first_local_path = xstrdup(request->path);
		return;
	}
	vouched_for.takes_only_namesakes = true;
	query.tries_own_path = true;
	if (!image_load_vdso(ret, &request->identity.build_id) &&
	    !debug_files_search(&vouched_for, load_copy, &wanted) &&
	    !debug_files_search(&query, load_undisputed_copy, &wanted) && !load_odd_copy(&wanted))
		ret->gap = GAP_UNPROVEN;
}

const struct kernel_module *offline_machine_find_module(struct machine *machine, uint64_t pc)
{
	struct offline_machine *offline = (struct offline_machine *)machine;
	const struct perf_builds *builds = &offline->file->data.meta.builds;
	const struct listed_build *listed = perf_builds_module_at(builds, pc);
	struct kernel_module *module = listed ? map_get(&offline->modules, listed->start_pc) : NULL;

	if (module || !listed)
		return module;
	module = xcalloc(1, sizeof(*module));
	module->start_pc = listed->start_pc;
	module->build_id = perf_builds_id_of(builds, listed->path);
	map_put(&offline->modules, listed->start_pc, module);

	struct debug_query query = query_for(offline, listed->path, &module->build_id);

	module_files_read(module, &query);
	return module;
}

/* Within one build, KASLR moves all of the core by the same distance. Modules are elsewhere in each
 * boot, so they are left out. */
static bool take_core(const char *path, const struct perf_builds *builds, struct kallsyms *ret)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct kallsyms listed = { 0 };
	struct error ignored;

	if (fd >= 0 && kallsyms_read(&listed, fd, &ignored) == 0 &&
	    (builds->text_pc ? listed.text_pc : listed.stext_pc)) {
		uint64_t slide = builds->text_pc ? builds->text_pc - listed.text_pc
		                                 : builds->stext_pc - listed.stext_pc;

		*ret = (struct kallsyms){ .text_pc = listed.text_pc + slide, .core = listed.core };
		listed.core = (struct symtab){ 0 };
		vec_each(symbol, &ret->core.symbols)
			symbol->start += slide;
	}
	kallsyms_deinit(&listed);
	return ret->core.symbols.len > 0;
}

/* Without names, its addresses are left for late naming. Where perf does not tell where the kernel
 * lay, that was hidden from it. */
static void read_kernel(struct machine *machine, struct kernel_reading *reading)
{
	const struct offline_machine *offline = (struct offline_machine *)machine;
	const struct perf_builds *builds = &offline->file->data.meta.builds;
	struct debug_query query = query_for(offline, "", &builds->kernel);

	reading->is_final = true;
	reading->build_id = builds->kernel;
	if (!reading->is_first || !(builds->text_pc || builds->stext_pc))
		return;

	auto_free char *cached = perf_cache_path(&query, builds->kernel.len, "kallsyms");

	/* The kernel takes longer to print its list than we take to read perf's copy of it. */
	reading->is_unproven = !(cached && take_core(cached, builds, &reading->symbols)) &&
	                       !(ran_on_our_kernel(offline->file) &&
	                         take_core("/proc/kallsyms", builds, &reading->symbols));
	reading->recorded_text_pc = builds->text_pc;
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
	ns_home_init(&offline->home);
}

void offline_machine_deinit(struct offline_machine *offline)
{
	map_each(slot, &offline->modules) {
		struct kernel_module *module = slot->value;

		free(module->name);
		symtab_deinit(&module->table);
	}
	map_free_values(&offline->modules);
	free(offline->first_local_path);
	ns_home_deinit(&offline->home);
}
