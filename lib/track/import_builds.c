#include "track/import_builds.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/number.h"
#include "symbol/running_kernel.h"

struct wanted_image {
	struct image_tables *tables;
	struct image_request request;
};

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

static void load(struct images *images, struct image *image)
{
	struct debug_query query = { .places = &images->naming->places,
		                     .home = images->home,
		                     .container_root = -1,
		                     .path = image->path,
		                     .build_id = image->identity.build_id,
		                     .debuglink = "" };
	struct wanted_image wanted = {
		&image->tables, { .debug = query, .wants_code = images->naming->wants_code }
	};

	query.tries_own_path = true;
	if (!debug_files_search(&query, load_copy, &wanted))
		image->tables.gap = GAP_UNPROVEN;
	images_set_ready(images, image);
}

void import_file(struct mapped_file *file)
{
	struct images *images = &file->files->images;
	struct file_identity identity = { .build_id = file->mapping.build_id };

	file->gap = GAP_UNPROVEN;
	if (!identity.build_id.len)
		return;

	struct image *image = images_acquire(images, file->mapping.path, &identity);

	if (image->state == IMAGE_UNREAD)
		load(images, image);
	/* An image that was not found stays, so that it is sought only once. */
	if (image->tables.gap != GAP_UNPROVEN)
		file->image = image;
}

/* Within one build, KASLR moves all of the core by the same distance. */
static bool take_names(struct kernel *kernel, const char *path, uint64_t text_pc)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct kallsyms listed = { 0 };
	struct error ignored;

	if (fd >= 0 && kallsyms_read(&listed, fd, &ignored) == 0 && listed.text_pc) {
		kernel->gap = GAP_NONE;
		kernel->text_pc = text_pc;
		kernel->core = listed.core;
		listed.core = (struct symtab){ 0 };
	}
	vec_each(symbol, &kernel->core.symbols) {
		symbol->start += text_pc - listed.text_pc;
		kernel->end_pc = max_u64(kernel->end_pc, symbol->start + symbol->size);
	}
	kallsyms_deinit(&listed);
	return kernel->gap == GAP_NONE;
}

static bool take_cached_names(struct kernel *kernel, const char *cache, uint64_t text_pc)
{
	char text[BUILD_ID_TEXT_SIZE];

	if (!cache)
		return false;
	build_id_text(&kernel->build_id, text);

	auto_free char *path = xasprintf("%s/.build-id/%.2s/%s/kallsyms", cache, text, text + 2);

	return take_names(kernel, path, text_pc);
}

void import_kernel(struct kernel *kernel, const struct build_id *id, uint64_t text_pc,
                   const struct debug_places *places)
{
	struct build_id running = kernel_build_id();

	kernel->is_read = true;
	kernel->modules.checked_time = UINT64_MAX;
	kernel->build_id = *id;
	kernel->gap = GAP_RESTRICTED;
	if (!text_pc || id->len < 2)
		return;
	/* The kernel takes longer to print its list than we take to read perf's copy of it. */
	if (!take_cached_names(kernel, places->cache, text_pc) && build_id_matches(id, &running))
		take_names(kernel, "/proc/kallsyms", text_pc);
}
