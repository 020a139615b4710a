/* A USDT marker is a nop that the programmer placed, described by an ELF note: its provider, its
 * name, where its arguments are, and perhaps a semaphore, a counter that the kernel raises to
 * tell the program that someone listens. Inlining can give one marker many sites. They become
 * one probe. */
#include <fnmatch.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/sort.h"
#include "base/spelling.h"
#include "probe/define.h"

static int compare_names(const struct elf_marker *a, const struct elf_marker *b)
{
	int order = strcmp(a->provider, b->provider);

	return order ? order : strcmp(a->name, b->name);
}

static int compare_sites(const void *left, const void *right, void *context)
{
	const struct elf_marker *a = left;
	const struct elf_marker *b = right;
	int order = compare_names(a, b);

	(void)context;
	return order ? order : compare_u64(a->vaddr, b->vaddr);
}

/* Sorted by name. The linker leaves the notes of code that it has dropped or folded. */
static int read_live_sites(const struct program *program, struct elf_markers *ret,
                           struct error *err)
{
	size_t kept = 0;

	if (elf_read_markers(&program->elf, ret, err) < 0)
		return err_wrap(err, "%s", program->path);
	if (ret->sites.len)
		vec_sort(&ret->sites, compare_sites, NULL);
	vec_each(site, &ret->sites) {
		if (program_has_code_at(program, site->vaddr) &&
		    (!kept || compare_sites(site, &ret->sites.items[kept - 1], NULL)))
			ret->sites.items[kept++] = *site;
	}
	ret->sites.len = kept;
	return 0;
}

/* Steps *at over the sites of one marker, and gives the event's name. */
static char *take_marker(const struct elf_markers *markers, size_t *at)
{
	const struct elf_marker *first = &markers->sites.items[*at];

	while (*at < markers->sites.len && !compare_names(first, &markers->sites.items[*at]))
		(*at)++;
	return xasprintf("sdt_%s:%s", first->provider, first->name);
}

static int define(const struct program *program, const char *name, const struct elf_marker *markers,
                  size_t count, probe_list *ret, struct error *err)
{
	struct probe *probe = program_new_probe(program, xstrdup(name), PROBE_MARKER, ret);

	for (size_t i = 0; i < count; i++) {
		if (program_add_site(program, markers[i].vaddr, probe, err) < 0)
			return -1;

		struct probe_site *site = &probe->sites.items[i];

		site->operands = xstrdup(markers[i].operands);
		if (markers[i].semaphore_vaddr &&
		    !elf_off_of_vaddr(&program->elf, markers[i].semaphore_vaddr,
		                      &site->semaphore_off))
			return err_set(
				err, 0,
				"the semaphore of %s has no bytes in the file, so the kernel "
				"cannot raise it; put it in the section .probes",
				name);
	}
	return 0;
}

/* The kernel raises a semaphore in the first writable mapping of its page of the file. lld lets
 * the RELRO segment end in the page where the data begins, and until the program has made that
 * segment read-only, it is the first. */
static bool has_shadowed_semaphore(const struct program *program, const struct probe *probe)
{
	uint64_t semaphore_off = probe->sites.items[0].semaphore_off;
	uint64_t page_off = semaphore_off - semaphore_off % (uint64_t)getpagesize();

	vec_each(segment, &program->elf.segments) {
		uint64_t end_off = segment->off + segment->file_size;

		if (segment->type == PT_LOAD && (segment->flags & PF_W) && end_off > page_off &&
		    end_off <= semaphore_off)
			return true;
	}
	return false;
}

static void note_shadowed_semaphore(const struct probe_context *context, const char *pattern)
{
	auto_free char *text =
		xasprintf("%s may not fire in processes that start later, because its semaphore "
	                  "shares a page "
	                  "with another segment; start the program first, or link it with "
	                  "-z separate-loadable-segments",
	                  pattern);

	if (context->show_note)
		context->show_note(text);
}

int define_on_markers(const struct probe_context *context, const struct program *program,
                      const char *pattern, probe_list *ret, struct error *err)
{
	auto_elf_markers struct elf_markers markers = { 0 };
	struct spelling spelling = { .wanted = pattern };
	size_t count = 0;
	bool is_shadowed = false;

	if (read_live_sites(program, &markers, err) < 0)
		return -1;
	for (size_t at = 0; at < markers.sites.len;) {
		size_t first = at;
		auto_free char *name = take_marker(&markers, &at);

		spelling_offer(&spelling, name);
		if (fnmatch(pattern, name, 0) != 0)
			continue;
		if (++count > MAX_GLOB_PROBES)
			return err_set(err, 0, "%s matches more than %d markers; narrow it",
			               pattern, MAX_GLOB_PROBES);
		if (define(program, name, &markers.sites.items[first], at - first, ret, err) < 0)
			return -1;
		is_shadowed |= has_shadowed_semaphore(program, &ret->items[ret->len - 1]);
	}
	if (is_shadowed)
		note_shadowed_semaphore(context, pattern);
	if (count)
		return 0;
	err_set(err, 0, "%s has no marker %s", program->path, pattern);
	return spelling_suggest(&spelling, "list its markers with prof probe -x FILE --sdt", err);
}

void define_on_all_markers(const struct program *program, probe_list *ret)
{
	auto_elf_markers struct elf_markers markers = { 0 };
	struct error ignored;

	if (read_live_sites(program, &markers, &ignored) < 0)
		return;
	for (size_t at = 0; at < markers.sites.len;) {
		size_t first = at;
		auto_free char *name = take_marker(&markers, &at);

		if (define(program, name, &markers.sites.items[first], at - first, ret, &ignored) <
		    0)
			probe_deinit(&ret->items[--ret->len]);
	}
}
