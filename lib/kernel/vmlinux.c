#include "kernel/vmlinux.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define MAX_CODE_BYTES (128 * MIB)
#define MAX_LISTING_BYTES (256 * MIB)

/* The release goes between the two parts, where there are two. */
static const char *const usual_paths[][2] = {
	{ "vmlinux" },
	{ "/boot/vmlinux" },
	{ "/boot/vmlinux-", "" },
	{ "/usr/lib/debug/boot/vmlinux-", "" },
	{ "/lib/modules/", "/build/vmlinux" },
	{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
	{ "/usr/lib/debug/boot/vmlinux-", ".debug" },
};

static char type_letter(const struct elf *elf, const struct elf_symbol *symbol)
{
	if (!(elf->sections.items[symbol->section].flags & SHF_EXECINSTR))
		return 'd';
	if (symbol->binding == STB_WEAK)
		return 'W';
	return symbol->binding == STB_LOCAL ? 't' : 'T';
}

static void list_symbols(const struct elf *elf, struct buffer *listing)
{
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	struct elf_symbol symbol;
	struct error ignored;

	if (elf_symbols_init(&symbols, elf, elf_find_symbols(elf, SHT_SYMTAB), &ignored) < 0)
		return;
	for (uint64_t i = 0; i < symbols.rows.count; i++) {
		if (listing->len > MAX_LISTING_BYTES ||
		    elf_symbols_get(&symbols, i, &symbol, &ignored) < 0) {
			listing->len =
				0; /* in half a table, functions would cover their neighbours */
			return;
		}
		if (symbol.section && symbol.section < elf->sections.len)
			buffer_printf(listing, "%" PRIx64 " %c %s\n", symbol.vaddr,
			              type_letter(elf, &symbol), symbol.name);
	}
}

/* They go through the reader of kallsyms, so that an address gets the same alias and a function
 * the same extent as in a recording whose addresses were not hidden. */
static bool read_symbols(const struct elf *elf, struct kallsyms *ret)
{
	auto_close int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	auto_buffer struct buffer listing = { 0 };
	struct error ignored;

	list_symbols(elf, &listing);
	return write_all(fd, listing.bytes, listing.len) == 0 && lseek(fd, 0, SEEK_SET) == 0 &&
	       kallsyms_read(ret, fd, &ignored) == 0 && ret->text_pc;
}

static bool read_vmlinux(void *context, struct elf *elf, const char *where)
{
	struct vmlinux *vmlinux = context;
	struct error ignored;

	if (elf_read_sections(elf, &ignored) < 0)
		return false;

	const struct elf_section *text = elf_find_section(elf, ".text");

	if (!text || !read_symbols(elf, &vmlinux->symbols) ||
	    elf_read_section_up_to(elf, text, MAX_CODE_BYTES, &vmlinux->code, &ignored) < 0) {
		vmlinux_deinit(vmlinux);
		return false;
	}
	vmlinux->path = xstrdup(where);
	vmlinux->machine = elf->machine;
	vmlinux->code_vaddr = text->vaddr;
	return true;
}

void vmlinux_find(struct vmlinux *ret, const struct debug_query *query, const char *given,
                  const char *release)
{
	*ret = (struct vmlinux){ 0 };
	if (given) {
		debug_files_try(query, given, read_vmlinux, ret);
		return;
	}

	struct debug_query local = *query;

	local.fetches = FETCH_NOTHING;
	debug_files_search(&local, read_vmlinux, ret);
	for (size_t i = 0; !ret->path && i < COUNT_OF(usual_paths); i++) {
		const char *tail = usual_paths[i][1];
		auto_free char *path = xasprintf("%s%s%s", usual_paths[i][0], tail ? release : "",
		                                 tail ? tail : "");

		debug_files_try(query, path, read_vmlinux, ret);
	}
	if (!ret->path)
		debug_files_fetch(query, read_vmlinux, ret);
}

void vmlinux_deinit(struct vmlinux *vmlinux)
{
	free(vmlinux->path);
	kallsyms_deinit(&vmlinux->symbols);
	buffer_deinit(&vmlinux->code);
	*vmlinux = (struct vmlinux){ 0 };
}
