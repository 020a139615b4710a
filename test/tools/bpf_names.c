/* Prints how many BPF functions prof names, and the first name, in a kernel that is played here.
 * usage: bpf_names PROGRAMS FUNCTIONS_OF_EACH BTF_BYTES */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "kernel/bpf_programs.h"

static uint32_t program_count;
static uint32_t function_count;
static uint32_t btf_bytes;
static bool is_btf_open;

static void *pointer_of(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void describe_program(struct bpf_prog_info *info)
{
	for (uint32_t at = 0; at < function_count && at < info->nr_jited_ksyms; at++) {
		((uint64_t *)pointer_of(info->jited_ksyms))[at] = at + 1;
		((uint32_t *)pointer_of(info->jited_func_lens))[at] = 1;
		((struct bpf_func_info *)pointer_of(info->func_info))[at].type_id = 1;
	}
	info->nr_jited_ksyms = function_count;
	info->btf_id = btf_bytes > 0;
	snprintf(info->name, sizeof(info->name), "short");
}

static void describe_btf(struct bpf_btf_info *info)
{
	static const struct {
		struct btf_header header;
		struct btf_type function;
		char name[8];
	} btf = {
		.header = { .hdr_len = sizeof(btf.header),
		            .type_len = sizeof(btf.function),
		            .str_off = sizeof(btf.function),
		            .str_len = sizeof(btf.name) },
		.function.info = BTF_KIND_FUNC << 24,
		.name = "full",
	};

	if (info->btf_size >= sizeof(btf))
		memcpy(pointer_of(info->btf), &btf, sizeof(btf));
	info->btf_size = btf_bytes;
}

static long play_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	if (command == BPF_PROG_GET_NEXT_ID) {
		attr->next_id = attr->start_id + 1;
		return attr->next_id <= program_count ? 0 : fail_with(ENOENT);
	}
	if (command != BPF_OBJ_GET_INFO_BY_FD) {
		is_btf_open = command == BPF_BTF_GET_FD_BY_ID;
		return dup(STDERR_FILENO);
	}
	if (is_btf_open)
		describe_btf(pointer_of(attr->info.info));
	else
		describe_program(pointer_of(attr->info.info));
	return 0;
}

/* In place of the C library's. */
long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	va_list arguments;

	va_start(arguments, number);

	enum bpf_cmd command = va_arg(arguments, int);
	long result = play_bpf(command, va_arg(arguments, union bpf_attr *));

	va_end(arguments);
	return result;
}

int main(int argc, char **argv)
{
	bpf_function_list functions = { 0 };

	if (argc != 4)
		return 2;
	program_count = (uint32_t)strtoul(argv[1], NULL, 10);
	function_count = (uint32_t)strtoul(argv[2], NULL, 10);
	btf_bytes = (uint32_t)strtoul(argv[3], NULL, 10);
	bpf_functions_of_all(&functions);
	printf("%zu %s\n", functions.len, functions.len ? functions.items[0].name : "");
	bpf_function_list_deinit(&functions);
	return 0;
}
