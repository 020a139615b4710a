/* When the kernel hides its symbols from the recorder, kernel frames are stored with run-time
 * addresses. KASLR moves the kernel at each boot, so such an address means something only within
 * its boot, and recordings of several boots may share one frame row.
 *
 * So the samples are read first, to list which boot used which frame. Each boot then gets its
 * symbols, from a kallsyms of that boot or from a vmlinux and the slide that slide.c proves, and
 * proposes a named frame for each of its addresses. A row is replaced only if all boots that use
 * it agree.
 *
 * A perf.data whose kernel has no names here is treated alike. It mostly tells where _text was,
 * which is then its image's bias, and its frames count from there. */
#include "load/late_kernel.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/sort.h"
#include "foreign/text_lines.h"
#include "image/tables.h"
#include "kernel/slide.h"
#include "kernel/vmlinux.h"

struct use {
	row_id image;
	uint32_t boot;
	row_id frame;
	row_id host;
};

typedef VEC(struct use) use_list;

struct proposal {
	struct frame_row frame;
	bool is_given;
	bool is_ambiguous; /* two boots had different code at this address */
};

struct naming {
	struct profile *profile;
	const struct late_options *options;
	struct proposal *proposals; /* for each frame */
	struct vmlinux vmlinux;
	row_id vmlinux_image; /* the image for which it was sought */
	bool has_several_boots;
};

/* The frames of one kernel in one boot, and what names them. */
struct boot {
	const struct use *uses;
	size_t count;
	struct image_row image;
	struct host_row host;
	struct kallsyms listed;
	const struct kallsyms *symbols; /* NULL while there are none */
	uint64_t slide;
	struct buffer note;
};

static bool awaits_names(const struct image_row *image)
{
	return image->kind == IMAGE_KERNEL &&
	       (image->gap == GAP_RESTRICTED || image->gap == GAP_UNPROVEN);
}

static bool has_unnamed_kernel(const struct profile *profile)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_IMAGE); id++) {
		if (awaits_names(profile_image(profile, id)))
			return true;
	}
	return false;
}

/* Never 0. A run without a boot id counts as a boot of its own. */
static uint32_t boot_of(const struct profile *profile, row_id host)
{
	string_id boot_id = profile_host(profile, host)->boot_id;

	return boot_id ? boot_id : UINT32_MAX - host;
}

static use_list find_uses(const struct profile *profile)
{
	auto_free uint32_t *last_boots =
		xcalloc(profile_count(profile, TABLE_STACK), sizeof(*last_boots));
	use_list uses = { 0 };

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		row_id group = profile_task(profile, it.sample.task)->container;
		row_id host = profile_container(profile, group)->host;
		uint32_t boot = boot_of(profile, host);

		for (row_id stack = it.sample.stack; stack && last_boots[stack] != boot;
		     stack = profile_stack(profile, stack)->parent) {
			row_id frame = profile_stack(profile, stack)->frame;
			row_id image = profile_frame(profile, frame)->image;

			last_boots[stack] = boot;
			if (awaits_names(profile_image(profile, image)))
				vec_push(&uses, (struct use){ image, boot, frame, host });
		}
	}
	return uses;
}

static int compare_boots(const struct use *a, const struct use *b)
{
	return a->image != b->image ? compare_u64(a->image, b->image)
	                            : compare_u64(a->boot, b->boot);
}

static int by_boot_and_frame(const void *a, const void *b, void *context)
{
	const struct use *first = a;
	const struct use *second = b;
	int order = compare_boots(first, second);

	(void)context;
	return order ? order : compare_u64(first->frame, second->frame);
}

static void use_kallsyms(struct boot *boot, const char *path)
{
	struct error err;
	auto_close int fd = text_open_cleaned(path, &err);

	if (fd < 0) {
		buffer_printf(&boot->note, " The kallsyms was not used: %s.", err.text);
		return;
	}
	if (kallsyms_read(&boot->listed, fd, &err) < 0 || !boot->listed.text_pc) {
		buffer_printf(&boot->note, " %s gives no address for _text, so it was not used.",
		              path);
		return;
	}
	if (boot->image.bias && boot->image.bias != boot->listed.text_pc) {
		buffer_printf(&boot->note, " %s is of another boot, so it was not used.", path);
		return;
	}
	boot->symbols = &boot->listed;
	buffer_printf(&boot->note, " Names are from %s, which holds for one boot only.", path);
}

static void use_cached_kallsyms(const struct naming *naming, struct boot *boot)
{
	const char *cache = naming->options->places->cache;
	const char *id = profile_string(naming->profile, boot->image.build_id);

	if (!cache || build_id_of_text(id).len < 2)
		return;

	auto_free char *entry = xasprintf("%s/.build-id/%.2s/%s", cache, id, id + 2);
	auto_free char *boot_id_path = xasprintf("%s/boot_id", entry);
	auto_free char *path = xasprintf("%s/kallsyms", entry);
	auto_buffer struct buffer boot_id = { 0 };

	if (read_file_at(AT_FDCWD, boot_id_path, KIB, &boot_id) < 0)
		return;

	struct cursor lines = buffer_cursor(&boot_id);

	if (boot->host.boot_id && cur_equals(cur_until(&lines, '\n'),
	                                     profile_string(naming->profile, boot->host.boot_id)))
		use_kallsyms(boot, path);
	else
		buffer_put_text(&boot->note, " The cached kallsyms is of another boot.");
}

static void find_vmlinux(struct naming *naming, const struct boot *boot)
{
	const struct profile *profile = naming->profile;
	struct ns_home home = { -1, -1, -1, 0, 0 };
	struct debug_query query = {
		.places = naming->options->places,
		.home = &home,
		.container_root = -1,
		.path = "vmlinux",
		.build_id = build_id_of_text(profile_string(profile, boot->image.build_id)),
		.debuglink = "",
		.log = naming->options->log,
	};

	if (naming->vmlinux_image == boot->uses->image)
		return;
	if (query.log)
		buffer_printf(query.log, "%s %s\n", profile_string(profile, boot->image.path),
		              profile_string(profile, boot->image.build_id));
	naming->vmlinux_image = boot->uses->image;
	vmlinux_deinit(&naming->vmlinux);
	vmlinux_find(&naming->vmlinux, &query, naming->options->vmlinux,
	             profile_string(profile, boot->host.kernel));
}

static void prove_slide(const struct naming *naming, struct boot *boot)
{
	const struct vmlinux *vmlinux = &naming->vmlinux;
	struct kernel_code code = { vmlinux->machine, vmlinux->code_vaddr,
		                    buffer_cursor(&vmlinux->code) };
	VEC(uint64_t) pcs = { 0 };
	struct slide slide;

	for (size_t i = 0; i < boot->count; i++) {
		const struct frame_row *frame = profile_frame(naming->profile, boot->uses[i].frame);

		if (frame->is_return && (i == 0 || boot->uses[i].frame != boot->uses[i - 1].frame))
			vec_push(&pcs, frame->off + 1);
	}
	if (slide_find(&code, pcs.items, pcs.len, &slide)) {
		boot->symbols = &vmlinux->symbols;
		boot->slide = slide.distance;
		buffer_printf(&boot->note,
		              " Names are from %s, at the KASLR slide that puts %zu of %zu return "
		              "addresses behind a call.",
		              vmlinux->path, slide.fitting, slide.inside);
	} else {
		buffer_printf(&boot->note,
		              " %s matches, but %zu return addresses do not prove the KASLR slide: "
		              "record for longer and with stacks, or give --kallsyms.",
		              vmlinux->path, pcs.len);
	}
	vec_free(&pcs);
}

static void take_known_slide(const struct naming *naming, struct boot *boot)
{
	boot->symbols = &naming->vmlinux.symbols;
	boot->slide = boot->image.bias - boot->symbols->text_pc;
	buffer_printf(&boot->note, " Names are from %s.", naming->vmlinux.path);
}

static void use_vmlinux(struct naming *naming, struct boot *boot)
{
	const char *id = profile_string(naming->profile, boot->image.build_id);

	find_vmlinux(naming, boot);
	if (naming->vmlinux.path && boot->image.bias)
		take_known_slide(naming, boot);
	else if (naming->vmlinux.path)
		prove_slide(naming, boot);
	else if (!*id)
		buffer_put_text(&boot->note, " The kernel's build-id is unknown, so no vmlinux can "
		                             "be matched: give --kallsyms.");
	else if (naming->options->vmlinux)
		buffer_printf(&boot->note,
		              " %s was not used: it is not a vmlinux with symbols, code and "
		              "build-id %s.",
		              naming->options->vmlinux, id);
	else
		buffer_printf(&boot->note,
		              " No usable vmlinux or kallsyms with build-id %s was found: give one "
		              "with -k or --kallsyms.",
		              id);
}

static struct frame_row named_frame(struct profile *profile, const struct boot *boot,
                                    struct frame_row frame)
{
	const struct kallsyms *symbols = boot->symbols;
	uint64_t address = frame.off + boot->image.bias - boot->slide;
	const struct symbol *symbol = symbols ? symtab_find(&symbols->core, address) : NULL;
	struct image_row image = boot->image;

	if (!symbol)
		return frame;
	image.gap = GAP_NONE;
	image.bias = 0;
	frame.off = address - symbols->text_pc;
	frame.image = profile_add_image(profile, image);
	frame.function = symbol_row(profile, frame.image, &symbols->core, symbol, symbols->text_pc);
	return frame;
}

static void propose_frames(const struct naming *naming, const struct boot *boot)
{
	for (size_t i = 0; i < boot->count; i++) {
		row_id id = boot->uses[i].frame;
		struct proposal *proposal = &naming->proposals[id];
		struct frame_row frame =
			named_frame(naming->profile, boot, *profile_frame(naming->profile, id));

		if (proposal->is_given && proposal->frame.off != frame.off)
			proposal->is_ambiguous = true;
		proposal->is_given = true;
		proposal->frame = frame;
	}
}

static void name_boot(struct naming *naming, const struct use *uses, size_t count)
{
	const struct late_options *options = naming->options;
	struct boot boot = {
		.uses = uses,
		.count = count,
		.image = *profile_image(naming->profile, uses->image),
		.host = *profile_host(naming->profile, uses->host),
	};
	bool is_restricted = boot.image.gap == GAP_RESTRICTED;

	buffer_put_text(&boot.note, is_restricted
	                                    ? "Kernel addresses were restricted (/proc/sys/kernel/"
	                                      "kptr_restrict, or no CAP_SYSLOG)."
	                                    : "A perf.data holds no names for its kernel.");
	if (options->kallsyms && naming->has_several_boots)
		buffer_put_text(&boot.note, " --kallsyms was not used: it holds for one boot, and "
		                            "these recordings are of several.");
	else if (options->kallsyms)
		use_kallsyms(&boot, options->kallsyms);
	else if (!options->vmlinux)
		use_cached_kallsyms(naming, &boot);
	if (!boot.symbols)
		use_vmlinux(naming, &boot);
	propose_frames(naming, &boot);
	if (is_restricted)
		buffer_put_text(&boot.note, " Modules cannot be named.");
	profile_add_note_text(naming->profile, uses->host, buffer_text(&boot.note));
	kallsyms_deinit(&boot.listed);
	buffer_deinit(&boot.note);
}

void late_kernel_apply(struct profile *profile, const struct late_options *options)
{
	if (!has_unnamed_kernel(profile))
		return;

	auto_free struct proposal *proposals =
		xcalloc(profile_count(profile, TABLE_FRAME), sizeof(*proposals));
	struct naming naming = { .profile = profile, .options = options, .proposals = proposals };
	use_list uses = find_uses(profile);
	size_t first = 0;

	vec_sort(&uses, by_boot_and_frame, NULL);
	naming.has_several_boots =
		uses.len && compare_boots(uses.items, &uses.items[uses.len - 1]) != 0;
	for (size_t end = 1; end <= uses.len; end++) {
		if (end < uses.len && compare_boots(&uses.items[first], &uses.items[end]) == 0)
			continue;
		name_boot(&naming, &uses.items[first], end - first);
		first = end;
	}
	for (row_id id = 1; id < profile_count(profile, TABLE_FRAME); id++) {
		struct frame_row *frame = row_set_at(&profile->tables[TABLE_FRAME], id);

		if (proposals[id].is_given && !proposals[id].is_ambiguous)
			*frame = proposals[id].frame;
	}
	vmlinux_deinit(&naming.vmlinux);
	vec_free(&uses);
}
