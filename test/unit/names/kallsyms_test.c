#include "kernel/kallsyms.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "check.h"

static const char listing[] = "0000 A fixed_percpu_data\n"
			      "1000 T _stext\n"
			      "1000 T _text\n"
			      "1000 t go\n"
			      "1100 T __pfx_schedule\n"
			      "1110 T __sched_text_start\n"
			      "1110 W schedule\n"
			      "1110 T __start_of_things\n"
			      "1120 t $x\n"
			      "1800 T __sched_text_end\n"
			      "2000 T _etext\n"
			      "2000 T __indirect_thunk_end\n"
			      "3000 D jiffies\n"
			      "4000 T _sinittext\n"
			      "4000 T start_kernel\n"
			      "4100 T _einittext\n"
			      "12800 t ext4_last\t[ext4]\n"
			      "10000 t ext4_first\t[ext4]\n"
			      "18000 d ext4_data\t[ext4]\n"
			      "90000 t ext4_exit\t[ext4]\n"
			      "20000 t xfs_only\t[xfs]\n"
			      "20800 t bpf_prog_1\t[bpf]\n";

static struct kallsyms read_text(const void *text, size_t len)
{
	auto_close int fd = memfd_create("kallsyms", MFD_CLOEXEC);
	struct kallsyms kallsyms;
	struct error err;

	CHECK_EQ(write_all(fd, text, len), 0);
	CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
	CHECK_EQ(kallsyms_read(&kallsyms, fd, &err), 0);
	return kallsyms;
}

static const char *name_at(const struct kallsyms *kallsyms, uint64_t pc)
{
	const struct kernel_module *module;
	const struct symbol *symbol = kallsyms_find(kallsyms, pc, &module);

	return symbol ? symtab_name(module ? &module->table : &kallsyms->core, symbol) : "";
}

TEST(kallsyms_names_core_code_only)
{
	struct kallsyms kallsyms = read_text(listing, strlen(listing));

	CHECK_EQ(kallsyms.text_pc, 0x1000);
	CHECK_TEXT(name_at(&kallsyms, 0xfff), "");
	CHECK_TEXT(name_at(&kallsyms, 0x10ff), "go");
	CHECK_TEXT(name_at(&kallsyms, 0x1100), "");
	CHECK_TEXT(name_at(&kallsyms, 0x17ff), "schedule");
	CHECK_TEXT(name_at(&kallsyms, 0x1800), "");
	CHECK_TEXT(name_at(&kallsyms, 0x2000), "");
	CHECK_TEXT(name_at(&kallsyms, 0x3000), "");
	CHECK_TEXT(name_at(&kallsyms, 0x40ff), "start_kernel");
	CHECK_TEXT(name_at(&kallsyms, 0x4100), "");
	kallsyms_deinit(&kallsyms);
}

TEST(kallsyms_bounds_modules)
{
	struct kallsyms kallsyms = read_text(listing, strlen(listing));

	CHECK_EQ(kallsyms.modules.len, 2);
	CHECK_TEXT(kallsyms.modules.items[0].name, "[ext4]");
	CHECK_EQ(kallsyms.modules.items[0].start_pc, 0x10000);
	CHECK_TEXT(name_at(&kallsyms, 0x127ff), "ext4_first");
	CHECK_TEXT(name_at(&kallsyms, 0x12fff), "ext4_last");
	CHECK_TEXT(name_at(&kallsyms, 0x13000), "");
	CHECK_TEXT(name_at(&kallsyms, 0x207ff), "xfs_only");
	CHECK_TEXT(name_at(&kallsyms, 0x20800), "");
	CHECK_TEXT(name_at(&kallsyms, 0x90fff), "ext4_exit");
	CHECK_TEXT(name_at(&kallsyms, 0x91000), "");
	kallsyms_deinit(&kallsyms);
}

TEST(kallsyms_gives_generated_code_nothing_of_its_neighbours)
{
	const char *text = "1000 t bpf_prog_1\t[bpf]\n"
			   "1400 t bpf_prog_2\t[bpf]\n"
			   "4000 t kprobe_insn_page\t[__builtin__kprobes]\n"
			   "6000 t kprobe_insn_page\t[__builtin__kprobes]\n";
	struct kallsyms kallsyms = read_text(text, strlen(text));

	CHECK_TEXT(name_at(&kallsyms, 0x13ff), "");
	CHECK_TEXT(name_at(&kallsyms, 0x4fff), "kprobe_insn_page");
	CHECK_TEXT(name_at(&kallsyms, 0x5000), "");
	kallsyms_deinit(&kallsyms);
}

TEST(kallsyms_with_hidden_addresses_is_empty)
{
	const char *text = "0000 T _text\n0000 T go\n0000 t ext4_first\t[ext4]\n";
	struct kallsyms kallsyms = read_text(text, strlen(text));

	CHECK_EQ(kallsyms.text_pc, 0);
	CHECK_EQ(kallsyms.core.symbols.len + kallsyms.modules.len, 0);
	kallsyms_deinit(&kallsyms);
}

TEST(kallsyms_joins_lines_across_reads)
{
	auto_buffer struct buffer text = { 0 };
	auto_buffer struct buffer name = { 0 };
	const unsigned count = 20000;

	buffer_printf(&text, "1 T _text\n%x T _etext\n", count + 1);
	for (unsigned pc = 1; pc <= count; pc++)
		buffer_printf(&text, "%x t f%u\n", pc, pc);

	struct kallsyms kallsyms = read_text(text.bytes, text.len);

	for (unsigned pc = 1; pc <= count; pc++) {
		name.len = 0;
		buffer_printf(&name, "f%u", pc);
		CHECK_TEXT(name_at(&kallsyms, pc), buffer_text(&name));
	}
	kallsyms_deinit(&kallsyms);
}

TEST(kallsyms_cut_anywhere_gives_no_cut_name)
{
	for (size_t len = 0; len < sizeof(listing); len++) {
		struct kallsyms kallsyms = read_text(listing, len);
		const char *name = name_at(&kallsyms, 0x12800);

		CHECK(!*name || strcmp(name, "ext4_last") == 0);
		kallsyms_deinit(&kallsyms);
	}
}
