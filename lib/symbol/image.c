#include "symbol/image.h"

#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/clock.h"

/* Others, such as overlayfs and btrfs, show stat a device of their own making. */
static bool shows_plain_device(const struct statfs *fs)
{
	return fs->f_type == EXT4_SUPER_MAGIC || fs->f_type == XFS_SUPER_MAGIC ||
	       fs->f_type == TMPFS_MAGIC || fs->f_type == SQUASHFS_MAGIC ||
	       fs->f_type == EROFS_SUPER_MAGIC_V1;
}

int image_identify(int fd, struct file_identity *ret)
{
	struct stat st;
	struct statfs fs;
	struct elf elf;
	struct error ignored;

	if (fstat(fd, &st) < 0)
		return -1;
	if (fstatfs(fd, &fs) < 0)
		fs.f_type = 0;
	*ret = (struct file_identity){
		.device = st.st_dev,
		.inode = st.st_ino,
		.size = (uint64_t)st.st_size,
		.modified_ns = timespec_ns(st.st_mtim),
		.changed_ns = timespec_ns(st.st_ctim),
		.is_on_overlay = fs.f_type == OVERLAYFS_SUPER_MAGIC,
		.has_plain_device = shows_plain_device(&fs),
	};
	if (elf_init(&elf, elf_source_of_fd(fd, ret->size), &ignored) == 0) {
		ret->is_elf = true;
		ret->build_id = elf.build_id;
		elf_deinit(&elf);
	}
	return 0;
}

static void load_elf(struct image_tables *tables, struct elf *elf)
{
	struct error ignored;

	vec_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X))
			vec_push(&tables->code, *segment);
	}
	if (symtab_read_elf(&tables->symbols, elf, &ignored) < 0)
		tables->gap = GAP_MALFORMED;
	else if (!tables->symbols.is_full)
		tables->gap = GAP_STRIPPED;
	cfi_add_elf(&tables->cfi, elf);
	go_table_load(&tables->go, elf);
	if (!tables->go.function_count)
		bare_code_load(&tables->bare, elf, &tables->cfi);
}

static void load_source(struct image_tables *tables, struct elf_source source,
                        struct build_id *ret_build_id)
{
	struct elf elf;
	struct error ignored;

	*tables = (struct image_tables){ 0 };
	*ret_build_id = (struct build_id){ 0 };
	if (elf_init(&elf, source, &ignored) < 0) {
		tables->gap = GAP_MALFORMED;
		return;
	}
	*ret_build_id = elf.build_id;
	load_elf(tables, &elf);
	elf_deinit(&elf);
}

/* Not the change time: deleting or renaming a file moves that too. */
static bool was_rewritten(int fd, const struct file_identity *identity)
{
	struct stat st;

	return fstat(fd, &st) < 0 || (uint64_t)st.st_size != identity->size ||
	       timespec_ns(st.st_mtim) != identity->modified_ns;
}

void image_load_file(struct image_tables *tables, int fd, const struct file_identity *identity)
{
	struct build_id found;

	load_source(tables, elf_source_of_fd(fd, identity->size), &found);
	if (was_rewritten(fd, identity) ||
	    memcmp(&found, &identity->build_id, sizeof(found)) != 0) {
		image_tables_deinit(tables);
		tables->gap = GAP_GONE;
	}
}

void image_load_vdso(struct image_tables *tables, struct build_id *ret_build_id)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;

	load_source(tables, elf_source_of_memory(header, size), ret_build_id);
}

bool image_vaddr_of(const struct image_tables *tables, uint64_t off, uint64_t *ret_vaddr)
{
	vec_each(segment, &tables->code) {
		if (off >= segment->off && off - segment->off < segment->file_size) {
			*ret_vaddr = segment->vaddr + (off - segment->off);
			return true;
		}
	}
	return false;
}

static bool find_bare_rule(const struct image_tables *tables, uint64_t vaddr, bool is_return,
                           struct unwind_rule *ret)
{
	const struct symbol *symbol = symtab_find(&tables->symbols, vaddr);
	struct vaddr_range function = { 0 };

	if (symbol)
		function = (struct vaddr_range){ symbol->start, symbol->start + symbol->size };
	return bare_code_find_rule(&tables->bare, vaddr + is_return, is_return, function, ret);
}

struct code_info image_find_code(const struct image_tables *tables, uint64_t off, bool is_return)
{
	struct code_info code = { .kind = CODE_NO_RULE, .cfi = &tables->cfi };
	struct go_function function;
	uint64_t vaddr;
	bool has_rule;

	if (!image_vaddr_of(tables, off, &vaddr))
		return code;
	code.is_always_framed = go_table_find_function(&tables->go, vaddr, &function);
	if (code.is_always_framed)
		has_rule = go_table_find_rule(&tables->go, vaddr, &code.rule);
	else
		has_rule = cfi_find_rule(&tables->cfi, vaddr, &code.rule) ||
		           find_bare_rule(tables, vaddr, is_return, &code.rule);
	if (has_rule)
		code.kind = CODE_RULE;
	return code;
}

size_t image_tables_bytes(const struct image_tables *tables)
{
	return symtab_bytes(&tables->symbols) + cfi_bytes(&tables->cfi) +
	       go_table_bytes(&tables->go) + bare_code_bytes(&tables->bare);
}

void image_tables_deinit(struct image_tables *tables)
{
	vec_free(&tables->code);
	symtab_deinit(&tables->symbols);
	cfi_deinit(&tables->cfi);
	go_table_deinit(&tables->go);
	bare_code_deinit(&tables->bare);
	*tables = (struct image_tables){ 0 };
}
