/* Prints the functions that it finds on the stack of a sleeping thread of Java or Node. It also
 * writes what it read to SEED, and what it read of the JVM's tables to TABLES, as inputs for the
 * fuzzer. usage: read_vm TID FILE SP SEED TABLES */
#include <stdio.h>

#include "../fuzz/whole_vm.h"
#include "own_process.h"

static bool save(const char *path, const struct buffer *log)
{
	auto_close int file = creat(path, 0600);

	return file >= 0 && write_all(file, log->bytes, log->len) == 0;
}

static bool open_vm(struct vm *vm, struct logged_memory *memory, const char *path)
{
	const struct vm_kind *kind = vm->build.interpreter.kind->vm;

	buffer_put(memory->log, &(struct vm_header){ .only_opens = true },
	           sizeof(struct vm_header));
	return (!kind->open || !kind->open(&vm->build, &memory->memory)) && save(path, memory->log);
}

static struct vaddr_range find_generated_code(uint32_t pid)
{
	struct vaddr_range range = { UINT64_MAX, 0 };
	struct proc_snapshot snapshot;
	struct ns_home home;

	ns_home_init(&home);
	proc_snapshot_read(&home, pid, &snapshot);
	vec_each(map, &snapshot.maps) {
		if (!map->path[0] || strcmp(map->path, "//anon") == 0)
			range = (struct vaddr_range){ min_u64(range.start, map->start_pc),
				                      map->start_pc + map->len };
	}
	proc_snapshot_deinit(&snapshot);
	ns_home_deinit(&home);
	return range;
}

static bool read_stack(struct vm *vm, struct logged_memory *memory, uint64_t sp, const char *path)
{
	const struct interpreter *interpreter = &vm->build.interpreter;
	struct vm_header header = { .stack_start = sp,
		                    .generated = find_generated_code((uint32_t)memory->pid),
		                    .is_v8 = interpreter->kind->language == LANGUAGE_JS,
		                    .is_arm64 = vm->build.set == &arm64_instructions };
	struct logged_memory unlogged = { memory->memory, memory->pid, NULL };
	auto_buffer struct buffer storage = { 0 };
	auto_buffer struct buffer text = { 0 };
	struct cursor stack =
		memory_read(&unlogged.memory, sp, VM_STACK_WORDS * sizeof(uint64_t), &storage);

	memcpy(header.values, vm->build.values, sizeof(header.values));
	memcpy(header.layout, interpreter->layout, sizeof(header.layout));
	memory->log->len = 0;
	buffer_put(memory->log, &header, sizeof(header));
	buffer_put(memory->log, stack.at, stack.left);
	read_whole_vm(vm, &memory->memory, &header, stack, &text);
	fputs(buffer_text(&text), stdout);
	return save(path, memory->log);
}

int main(int argc, char **argv)
{
	auto_buffer struct buffer log = { 0 };
	struct image_tables tables;

	if (argc != 6 || !load_file(argv[2], &tables) || !tables.interpreter.is_known)
		return 1;

	struct logged_memory memory = { { read_and_log }, (pid_t)strtoul(argv[1], NULL, 10), &log };
	struct vm vm = { .build = { tables.interpreter, tables.bare.instruction_set,
		                    .bias = find_bias((uint32_t)memory.pid, argv[2], &tables) } };
	bool is_read = open_vm(&vm, &memory, argv[5]) &&
	               read_stack(&vm, &memory, strtoull(argv[3], NULL, 16), argv[4]);

	image_tables_deinit(&tables);
	return !is_read;
}
