#include "image/tables.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/number.h"
#include "isa/instruction.h"

/* Rules are cached, so most walks pay for no search at all. Its steps count for less. */
#define SEARCH_STEPS_PER_WALK_STEP 8
#define MAX_MAKECONTEXT_BYTES 4096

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
		ret->build_id = elf.build_id;
		elf_deinit(&elf);
	}
	return 0;
}

bool image_reserve(struct image_tables *tables, uint64_t bytes)
{
	if (!budget_reserve_tables(bytes))
		return false;
	tables->reserved_bytes += bytes;
	return true;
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
                           uint32_t *steps, struct unwind_rule *ret)
{
	const struct symbol *symbol = symtab_find(&tables->symbols, vaddr);
	struct vaddr_range function = { 0 };

	if (symbol)
		function = (struct vaddr_range){ symbol->start, symbol->start + symbol->size };
	return bare_code_find_rule(&tables->bare, vaddr + is_return, is_return, function, steps,
	                           ret);
}

/* It is the one function whose address makecontext takes. */
void image_find_fiber_start(struct image_tables *tables, const struct elf *elf)
{
	static const char *const names[] = { "makecontext", "__makecontext" };
	const struct instruction_set *set = tables->bare.instruction_set;
	size_t which;
	const struct symbol *maker =
		symtab_find_named(&tables->symbols, names, COUNT_OF(names), &which);
	auto_buffer struct buffer bytes = { 0 };
	struct instruction instruction;
	struct error ignored;
	uint64_t off;

	if (!set || !maker || maker->size > MAX_MAKECONTEXT_BYTES ||
	    !elf_off_of_vaddr(elf, maker->start, &off) ||
	    elf_read_range(elf, off, maker->size, &bytes, &ignored) < 0)
		return;
	for (struct cursor text = buffer_cursor(&bytes); text.left;
	     cur_take(&text, instruction.length)) {
		set->decode(text, maker->start + maker->size - text.left, &instruction);
		if (instruction.flow == FLOW_NEXT &&
		    cfi_starts_function(&tables->cfi, instruction.target))
			tables->fiber_start_vaddr = instruction.target;
	}
}

/* Whoever makes a fiber, as makecontext and Boost do, gives its first function a return address by
 * hand: the start of the code that cleans up. That address follows no call. Code with unwind
 * entries is not kept, so if some ends just before the address, it may well end in a call: then
 * only makecontext can tell. */
static bool is_planted(const struct image_tables *tables, uint64_t return_vaddr)
{
	struct vaddr_range entry;

	if (return_vaddr == tables->fiber_start_vaddr)
		return true;
	if (tables->go.function_count || cfi_find_range(&tables->cfi, return_vaddr - 1, &entry))
		return false;

	bool is_start = cfi_starts_function(&tables->cfi, return_vaddr) ||
	                bare_code_may_start_function(&tables->bare, return_vaddr);

	return is_start && !tables->bare.is_partial &&
	       !bare_code_may_follow_call(&tables->bare, return_vaddr);
}

bool image_starts_stack(const struct image_tables *tables, uint64_t off)
{
	uint64_t vaddr;

	return image_vaddr_of(tables, off, &vaddr) && is_planted(tables, vaddr + 1);
}

struct code_info image_find_code(const struct image_tables *tables, uint64_t off, bool is_return)
{
	struct code_info code = { .kind = CODE_NO_RULE, .cfi = &tables->cfi };
	struct go_function function;
	uint64_t vaddr;
	uint32_t steps = 0;
	bool has_rule;

	if (!image_vaddr_of(tables, off, &vaddr))
		return code;
	if (go_table_find_function(&tables->go, vaddr, &function)) {
		code.framing = go_table_find_framing(&tables->go, vaddr);
		has_rule = go_table_find_rule(&tables->go, vaddr, &code.rule);
	} else if (is_return && is_planted(tables, vaddr + 1)) {
		code.rule = (struct unwind_rule){ .flags = RULE_STACK_START,
			                          .how[SLOT_RETURN] = SAVED_UNDEFINED };
		has_rule = true;
	} else {
		has_rule = cfi_find_rule(&tables->cfi, vaddr, &steps, &code.rule) ||
		           find_bare_rule(tables, vaddr, is_return, &steps, &code.rule);
	}
	if (has_rule)
		code.kind = CODE_RULE;
	code.steps = (uint16_t)min_u64(steps / SEARCH_STEPS_PER_WALK_STEP, UINT16_MAX);
	return code;
}

struct cursor image_code_at(const struct image_tables *tables, uint64_t off)
{
	uint64_t first_off = tables->code.len ? tables->code.items[0].off : 0;

	return cur_from(buffer_cursor(&tables->code_bytes), off - first_off);
}

size_t image_tables_bytes(const struct image_tables *tables)
{
	return tables->code_bytes.len + symtab_bytes(&tables->symbols) + cfi_bytes(&tables->cfi) +
	       go_table_bytes(&tables->go) + bare_code_bytes(&tables->bare) + tables->lines_bytes;
}

void image_tables_deinit(struct image_tables *tables)
{
	budget_return_tables(tables->reserved_bytes);
	vec_free(&tables->code);
	buffer_deinit(&tables->code_bytes);
	symtab_deinit(&tables->symbols);
	dwarf_lines_destroy(tables->lines);
	free(tables->lines_path);
	free(tables->missing_dwarf);
	free(tables->debuglink);
	free(tables->origin);
	free(tables->refused);
	cfi_deinit(&tables->cfi);
	go_table_deinit(&tables->go);
	bare_code_deinit(&tables->bare);
	*tables = (struct image_tables){ 0 };
}

row_id symbol_row(struct profile *profile, row_id image, const struct symtab *table,
                  const struct symbol *symbol, uint64_t bias)
{
	if (!symbol)
		return 0;

	struct function_row row = { .start_off = symbol->start - bias,
		                    .size = symbol->size,
		                    .image = image };

	row.name = profile_add_string(profile, symtab_name(table, symbol));
	return profile_add_function(profile, row);
}

row_id image_function_row(struct profile *profile, row_id image, const struct image_tables *tables,
                          uint64_t vaddr, uint64_t bias)
{
	const struct symbol *symbol = symtab_find(&tables->symbols, vaddr);
	struct vaddr_range range;

	if (symbol || !cfi_find_range(&tables->cfi, vaddr, &range))
		return symbol_row(profile, image, &tables->symbols, symbol, bias);
	return profile_add_function(profile, (struct function_row){ .start_off = range.start - bias,
	                                                            .size = range.end - range.start,
	                                                            .image = image });
}

row_id places_row(struct profile *profile, const place_list *places)
{
	row_id line = 0;

	for (size_t i = places->len; i-- > 0;) {
		struct line_row row = { .caller = line, .line = places->items[i].line };

		row.function = profile_add_string(profile, places->items[i].function);
		row.file = profile_add_string(profile, places->items[i].file);
		line = profile_add_line(profile, row);
	}
	return line;
}

bool image_took_lines(const struct image_tables *tables)
{
	/* The recorder moves `lines` elsewhere. */
	return tables->has_lines &&
	       (tables->lines_bytes || tables->marks.line_source != LINES_DWARF);
}

row_id image_line_row(struct profile *profile, const struct image_tables *tables, uint64_t vaddr)
{
	auto_vec place_list places = { 0 };

	if (!tables->has_lines)
		return 0;
	if (tables->lines)
		dwarf_lines_find(tables->lines, vaddr, &places);
	if (!places.len)
		go_table_find_places(&tables->go, vaddr, &places);
	return places_row(profile, &places);
}
