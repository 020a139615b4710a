#include "kernel/cache_kernel.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/alloc.h"
#include "base/number.h"
#include "kernel/kallsyms.h"
#include "kernel/running_kernel.h"
#include "model/rows.h"
#include "unwind/cfi.h"

#define MAX_TEXT_BYTES (256 * MIB)
#define MAX_CODE_BYTES (1024 * MIB)
#define CORE_ALIGN 4096

bool cache_is_kallsyms_path(const char *path)
{
	return strcmp(base_name(path), "kallsyms") == 0;
}

/* 0 if it is hidden or absent. */
static uint64_t address_of(struct cursor kallsyms, const char *name)
{
	while (kallsyms.left) {
		struct cursor line = cur_until(&kallsyms, '\n');
		uint64_t address = cur_number(&line, 16);

		cur_word(&line);
		if (cur_equals(cur_word(&line), name))
			return address;
	}
	return 0;
}

/* Only the kernel's own file proves which build and which boot a table is from. */
static int read_kallsyms(const char *path, struct buffer *ret, struct build_id *ret_id,
                         struct error *err)
{
	auto_buffer struct buffer running = { 0 };

	*ret_id = kernel_build_id();
	if (read_file_at(AT_FDCWD, path, MAX_TEXT_BYTES, ret) < 0)
		return err_set(err, errno, "cannot read %s", path);
	if (!address_of(buffer_cursor(ret), "_stext"))
		return err_set(err, 0,
		               "its addresses are hidden; run as root with CAP_SYSLOG, while "
		               "/proc/sys/kernel/kptr_restrict is 0 or 1");
	read_file_at(AT_FDCWD, "/proc/kallsyms", MAX_TEXT_BYTES, &running);
	if (address_of(buffer_cursor(ret), "_etext") !=
	    address_of(buffer_cursor(&running), "_etext"))
		return err_set(
			err, 0,
			"it is not the running kernel's; give it to a report with --kallsyms");
	if (ret_id->len < 2)
		return err_set(err, 0,
		               "the kernel's build-id is not in /sys/kernel/notes; mount /sys");
	return 0;
}

int cache_add_kallsyms(const struct cache *cache, const char *path, struct build_id *ret_id,
                       struct error *err)
{
	auto_buffer struct buffer table = { 0 };
	auto_buffer struct buffer boot_id = { 0 };

	if (read_kallsyms(path, &table, ret_id, err) < 0)
		return -1;
	read_file_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &boot_id);
	/* A reader trusts the table if the boot id beside it is its recording's. So an earlier
	 * boot's id must never stand beside this boot's table, even for a moment. */
	if (cache_put(cache, ret_id, KERNEL_PATH, "boot_id", cur_of_text(""), err) < 0 ||
	    cache_put(cache, ret_id, KERNEL_PATH, "kallsyms", buffer_cursor(&table), err) < 0)
		return -1;
	return cache_put(cache, ret_id, KERNEL_PATH, "boot_id", buffer_cursor(&boot_id), err);
}

/* Code only: the rest of a kcore is all the machine's memory. */
static void list_code(const char *kallsyms_path, struct cursor table, range_list *ret)
{
	auto_close int fd = open(kallsyms_path, O_RDONLY | O_CLOEXEC);
	struct kallsyms symbols = { 0 };
	struct error ignored;

	vec_push(ret,
	         (struct vaddr_range){ address_of(table, "_stext"), address_of(table, "_etext") });
	kallsyms_read(&symbols, fd, &ignored);
	vec_each(module, &symbols.modules) {
		struct vaddr_range *range = NULL;

		vec_each(symbol, &module->table.symbols) {
			if (!range || symbol->start > range->end + CORE_ALIGN) {
				vec_push(ret, (struct vaddr_range){ symbol->start, symbol->start });
				range = &ret->items[ret->len - 1];
			}
			range->end = max_u64(range->end, symbol->start + symbol->size);
		}
	}
	kallsyms_deinit(&symbols);
}

static void put_core_header(struct buffer *out, const struct elf *kcore, size_t segments)
{
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
		             EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = kcore->machine,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = (uint16_t)segments,
	};

	buffer_put(out, &header, sizeof(header));
}

static int cut_core(const struct elf *kcore, const range_list *code, struct buffer *out,
                    struct error *err)
{
	auto_buffer struct buffer piece = { 0 };
	uint64_t next_off = sizeof(Elf64_Ehdr) + code->len * sizeof(Elf64_Phdr);

	put_core_header(out, kcore, code->len);
	vec_each(range, code) {
		uint64_t size = range->end - range->start;
		Elf64_Phdr segment = { PT_LOAD, PF_R | PF_X, next_off, range->start,
			               0,       size,        size,     1 };

		buffer_put(out, &segment, sizeof(segment));
		next_off += min_u64(size, MAX_CODE_BYTES);
	}
	if (next_off > MAX_CODE_BYTES || code->len >= PN_XNUM)
		return err_set(err, 0, "its kallsyms lists more code than any kernel has");
	vec_each(range, code) {
		uint64_t off;

		if (!elf_off_of_vaddr(kcore, range->start, &off))
			return err_set(err, 0,
			               "it lacks code that its kallsyms lists; use /proc/kcore");
		if (elf_read_range(kcore, off, range->end - range->start, &piece, err) < 0)
			return -1;
		buffer_put(out, piece.bytes, piece.len);
	}
	return 0;
}

static int read_core(const char *path, const range_list *code, struct buffer *ret,
                     struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat st;
	struct elf kcore;

	if (fd < 0 || fstat(fd, &st) < 0) {
		err_set(err, errno, "cannot open it");
		return err_fix(err, "it takes a kernel with CONFIG_PROC_KCORE and no lockdown, and "
		                    "CAP_SYS_RAWIO");
	}
	if (elf_init(&kcore, elf_source_of_fd(fd, (uint64_t)st.st_size), err) < 0)
		return -1;

	int result = cut_core(&kcore, code, ret, err);

	elf_deinit(&kcore);
	return result;
}

static int store_core(const struct cache *cache, const struct build_id *id, struct cursor kallsyms,
                      struct cursor modules, struct cursor core, struct error *err)
{
	char text[BUILD_ID_TEXT_SIZE];
	time_t now = time(NULL);
	struct tm utc;

	/* strftime would bring 7 KiB of time zones. */
	gmtime_r(&now, &utc);

	auto_free char *place =
		xasprintf("[kernel.kcore]/%s/%d%02d%02d%02d%02d%02d00", build_id_text(id, text),
	                  utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min,
	                  utc.tm_sec);

	if (cache_put_at(cache, place, "kcore", core, err) < 0 ||
	    cache_put_at(cache, place, "modules", modules, err) < 0)
		return -1;
	return cache_put_at(cache, place, "kallsyms", kallsyms, err);
}

/* Use counts change all the time, and say nothing about code. */
static bool lists_same_modules(struct cursor before, struct cursor after)
{
	while (before.left && after.left) {
		struct cursor line_before = cur_until(&before, '\n');
		struct cursor line_after = cur_until(&after, '\n');
		auto_free char *name = cur_dup(cur_word(&line_before));

		if (!cur_equals(cur_word(&line_after), name))
			return false;
	}
	return !before.left && !after.left;
}

int cache_add_kcore(const struct cache *cache, const char *path, struct build_id *ret_id,
                    struct error *err)
{
	const char *slash = strrchr(path, '/');
	int directory_len = slash ? (int)(slash + 1 - path) : 0;
	auto_free char *kallsyms_path = xasprintf("%.*skallsyms", directory_len, path);
	auto_free char *modules_path = xasprintf("%.*smodules", directory_len, path);
	auto_buffer struct buffer table = { 0 };
	auto_buffer struct buffer modules = { 0 };
	auto_buffer struct buffer modules_after = { 0 };
	auto_buffer struct buffer core = { 0 };
	range_list code = { 0 };

	read_file_at(AT_FDCWD, modules_path, MAX_TEXT_BYTES, &modules);
	if (read_kallsyms(kallsyms_path, &table, ret_id, err) < 0)
		return -1;
	list_code(kallsyms_path, buffer_cursor(&table), &code);

	int result = read_core(path, &code, &core, err);

	vec_free(&code);
	if (result < 0)
		return -1;
	read_file_at(AT_FDCWD, modules_path, MAX_TEXT_BYTES, &modules_after);
	if (!lists_same_modules(buffer_cursor(&modules), buffer_cursor(&modules_after)))
		return err_set(err, 0, "a module was loaded or unloaded meanwhile; try again");
	return store_core(cache, ret_id, buffer_cursor(&table), buffer_cursor(&modules),
	                  buffer_cursor(&core), err);
}
