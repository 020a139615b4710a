/* Chooses the target, and keeps it away from this machine's files. */
#include <stdio.h>

#include "base/number.h"
#include "fuzz.h"
#include "symbol/debug_files.h"

#define ADDRESSES_PER_SEGMENT 128
#define MAX_SEGMENTS 2

static const struct target {
	const char *name;
	void (*run)(struct cursor input);
} targets[] = {
	{ "demangle", fuzz_demangle },
	{ "dwarf", fuzz_dwarf },
	{ "elf", fuzz_elf },
	{ "go", fuzz_go },
	{ "http", fuzz_http },
	{ "interpreter", fuzz_interpreter },
	{ "jit", fuzz_jit },
	{ "json", fuzz_json },
	{ "kernel", fuzz_kernel },
	{ "perf_data", fuzz_input },
	{ "pprof", fuzz_input },
	{ "proc", fuzz_proc },
	{ "recording", fuzz_recording },
	{ "text", fuzz_input },
	{ "unwind", fuzz_unwind },
	{ "vm", fuzz_vm },
	{ "xz", fuzz_xz },
	{ "zstd", fuzz_zstd },
};

static const struct target *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	struct cursor option = cur_of_text(*argc > 1 ? (*argv)[1] : "");

	cur_accept(&option, TARGET_OPTION);
	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		if (cur_equals(option, targets[i].name))
			chosen = &targets[i];
	}
	if (!chosen) {
		fputs("start with " TARGET_OPTION "NAME; docs/hacking.md has the names\n", stderr);
		exit(2);
	}
	scratch_enter();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
	chosen->run(cur_make(bytes, len));
	return 0;
}

/* The linker puts these in place of the searches for a build's files. An input names paths, and a
 * finding must not depend on what a machine has there. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(debug_files_search) __wrap_debug_files_search;
__typeof__(debug_files_try) __wrap_debug_files_try;

bool __wrap_debug_files_search(const struct debug_query *query, debug_visitor visit, void *context)
{
	return __wrap_debug_files_try(query, query->path, visit, context);
}

bool __wrap_debug_files_try(const struct debug_query *query, const char *path, debug_visitor visit,
                            void *context)
{
	(void)query;
	(void)visit;
	(void)context;
	touch_text(path);
	return false;
}
/* NOLINTEND(bugprone-reserved-identifier) */

void touch_text(const char *text)
{
	volatile size_t len = text ? strlen(text) : 0;

	(void)len;
}

bool open_elf(struct cursor input, struct elf *ret)
{
	struct error ignored;

	return elf_init(ret, elf_source_of_memory(input.at, input.left), &ignored) == 0;
}

void each_code_address(const struct elf *elf, void (*visit)(void *context, uint64_t vaddr),
                       void *context)
{
	uint64_t alignment = elf->machine == EM_AARCH64 ? 4 : 1;
	size_t segments = 0;

	vec_each(segment, &elf->segments) {
		if (!(segment->flags & PF_X) || ++segments > MAX_SEGMENTS)
			continue;

		uint64_t step =
			(segment->memory_size / alignment / ADDRESSES_PER_SEGMENT + 1) * alignment;

		for (uint64_t i = 0; i < ADDRESSES_PER_SEGMENT; i++)
			visit(context, segment->vaddr + i * step);
	}
}
