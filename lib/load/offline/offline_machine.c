#include "load/offline/offline_machine.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "container/placement.h"
#include "image/images.h"
#include "kernel/kernel_names.h"
#include "kernel/running_kernel.h"
#include "load/offline/local_files.h"
#include "load/offline/module_files.h"
#include "machine/ahead.h"

/* Longer than a fact ever rests after a failure. */
#define CLOCK_TICK_NS (100 * NS_PER_S)
/* perf lists every file after --buildid-all, and a few unused tables cost little. */
#define MAX_EARLY_IMAGES 256

struct wanted_image {
	struct image_tables *tables;
	struct image_request request;
};

struct early_image {
	struct ahead work;
	const struct offline_machine *offline;
	const char *path;
	struct build_id id;
	bool is_found;
	struct image_tables tables;
};

struct early_kernel {
	struct ahead work;
	const struct offline_machine *offline;
	struct perf_builds builds; /* only what they say of the kernel */
	struct kallsyms symbols;
	bool has_searched;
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

static bool ran_on_our_kernel(const struct perf_builds *builds)
{
	struct build_id running = kernel_build_id();

	return build_id_matches(&builds->kernel, &running);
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

	if (!id.len && strcmp(mapping->path, VDSO_PATH) == 0 &&
	    ran_on_our_kernel(&offline->file->data.meta.builds))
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

static struct wanted_image want_image(struct image_tables *tables, struct debug_query query)
{
	/* Only the samples' addresses will tell whether a debug file is needed too. */
	query.fetches = FETCH_NOTHING;
	return (struct wanted_image){ tables, { .debug = query } };
}

static bool load_by_id(struct wanted_image *wanted)
{
	struct debug_query query = wanted->request.debug;
	struct debug_query vouched_for = query;

	vouched_for.takes_only_namesakes = true;
	query.fetches = FETCH_PROGRAM;
	query.tries_own_path = true;
	return image_load_vdso(wanted->tables, &query.build_id) ||
	       debug_files_search(&vouched_for, load_copy, wanted) ||
	       debug_files_search(&query, load_undisputed_copy, wanted);
}

/* The reader's notes and servers are for the main thread, which seeks again what is not found. */
static void load_early(struct ahead *work)
{
	struct early_image *early = (struct early_image *)work;
	struct debug_places places = *early->offline->places;
	struct wanted_image wanted =
		want_image(&early->tables, query_for(early->offline, early->path, &early->id));

	places.reader = NULL;
	wanted.request.debug.places = &places;
	early->is_found = !early->offline->is_ending && load_by_id(&wanted);
}

static bool take_early_image(struct offline_machine *offline, const struct wanted_image *wanted)
{
	const struct debug_query *query = &wanted->request.debug;
	struct early_image *early =
		map_get(&offline->early_images, hash_bytes(query->path, strlen(query->path)));

	if (!early || wanted->request.wants_code || strcmp(early->path, query->path) != 0 ||
	    memcmp(&early->id, &query->build_id, sizeof(early->id)) != 0)
		return false;
	ahead_wait(&early->work);
	if (!early->is_found)
		return false;
	*wanted->tables = early->tables;
	early->tables = (struct image_tables){ 0 };
	early->is_found = false;
	return true;
}

static void load(struct machine *machine, const struct load_request *request,
                 struct image_tables *ret)
{
	struct offline_machine *offline = (struct offline_machine *)machine;
	struct wanted_image wanted =
		want_image(ret, query_for(offline, request->path, &request->identity.build_id));

	wanted.request.wants_code = offline->file->data.meta.bts_type != 0;
	if (request->fd >= 0) {
		image_load_file(ret, request->fd, &request->identity, wanted.request);
		if (!offline->local_files++)
			offline->first_local_path = xstrdup(request->path);
	} else if (!take_early_image(offline, &wanted) && !load_by_id(&wanted) &&
	           !load_odd_copy(&wanted)) {
		ret->gap = GAP_UNPROVEN;
	}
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

/* Where perf does not tell where the kernel lay, that was hidden from it. */
static bool tells_kernels_place(const struct perf_builds *builds)
{
	return builds->text_pc || builds->stext_pc;
}

/* The kernel takes longer to print its list than we take to read perf's copy of it. */
static void find_core(const struct offline_machine *offline, const struct perf_builds *builds,
                      struct kallsyms *ret)
{
	struct debug_query query = query_for(offline, "", &builds->kernel);
	auto_free char *cached = perf_cache_path(&query, builds->kernel.len, "kallsyms");

	if (!(cached && take_core(cached, builds, ret)) && ran_on_our_kernel(builds))
		take_core("/proc/kallsyms", builds, ret);
}

static void read_kernel_early(struct ahead *work)
{
	struct early_kernel *early = (struct early_kernel *)work;

	if (early->offline->is_ending)
		return;
	find_core(early->offline, &early->builds, &early->symbols);
	early->has_searched = true;
}

/* Returns whether the search is made, whatever it found. */
static bool take_early_kernel(struct early_kernel *early, const struct perf_builds *builds,
                              struct kallsyms *ret)
{
	if (!early || early->builds.text_pc != builds->text_pc ||
	    early->builds.stext_pc != builds->stext_pc ||
	    memcmp(&early->builds.kernel, &builds->kernel, sizeof(builds->kernel)) != 0)
		return false;
	ahead_wait(&early->work);
	*ret = early->symbols;
	early->symbols = (struct kallsyms){ 0 };
	return early->has_searched;
}

/* Without names, its addresses are left for late naming. */
static void read_kernel(struct machine *machine, struct kernel_reading *reading)
{
	const struct offline_machine *offline = (struct offline_machine *)machine;
	const struct perf_builds *builds = &offline->file->data.meta.builds;

	reading->is_final = true;
	reading->build_id = builds->kernel;
	if (!reading->is_first || !tells_kernels_place(builds))
		return;
	if (!take_early_kernel(offline->early_kernel, builds, &reading->symbols))
		find_core(offline, builds, &reading->symbols);
	reading->is_unproven = !reading->symbols.core.symbols.len;
	reading->recorded_text_pc = builds->text_pc;
}

static void start_kernel(struct offline_machine *offline, const struct perf_builds *builds)
{
	struct early_kernel *early = xcalloc(1, sizeof(*early));

	early->offline = offline;
	early->builds.kernel = builds->kernel;
	early->builds.text_pc = builds->text_pc;
	early->builds.stext_pc = builds->stext_pc;
	offline->early_kernel = early;
	ahead_start(&early->work, read_kernel_early);
}

static void start_images(struct offline_machine *offline, const struct perf_builds *builds)
{
	map_each(slot, &builds->by_path) {
		const struct listed_build *listed = slot->value;

		if (!listed->id.len || strstr(listed->path, ".ko") ||
		    offline->early_images.len == MAX_EARLY_IMAGES)
			continue;

		struct early_image *early = xcalloc(1, sizeof(*early));

		early->offline = offline;
		early->path = listed->path;
		early->id = listed->id;
		map_put(&offline->early_images, slot->key, early);
		ahead_start(&early->work, load_early);
	}
}

void offline_machine_look_ahead(void *machine)
{
	struct offline_machine *offline = machine;
	const struct perf_data *data = &offline->file->data;
	const struct perf_builds *builds = &data->meta.builds;

	/* A search of a --debug-dir takes notes, and only the records tell where the kernel lay. */
	if (!data->is_surveyed && !offline->places->directories.len)
		start_images(offline, builds);
	if (data->is_surveyed && data->has_kernel_samples && tells_kernels_place(builds))
		start_kernel(offline, builds);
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

static void drop_early_work(struct offline_machine *offline)
{
	offline->is_ending = true;
	map_each(slot, &offline->early_images) {
		struct early_image *early = slot->value;

		ahead_wait(&early->work);
		image_tables_deinit(&early->tables);
	}
	map_free_values(&offline->early_images);
	if (offline->early_kernel) {
		ahead_wait(&offline->early_kernel->work);
		kallsyms_deinit(&offline->early_kernel->symbols);
		free(offline->early_kernel);
	}
}

void offline_machine_deinit(struct offline_machine *offline)
{
	drop_early_work(offline);
	map_each(slot, &offline->modules) {
		struct kernel_module *module = slot->value;

		free(module->name);
		symtab_deinit(&module->table);
	}
	map_free_values(&offline->modules);
	free(offline->first_local_path);
	ns_home_deinit(&offline->home);
}
