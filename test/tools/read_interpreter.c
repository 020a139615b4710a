/* Prints the frames of a process whose first thread is asleep, by the plain reader. It also writes
 * what that read to SEED, as an input for the fuzzer.
 * usage: read_interpreter PID FILE SEED */
#include <stdio.h>

#include "../fuzz/whole_reading.h"
#include "own_process.h"

static void read_process(uint32_t pid, uint64_t bias, const struct interpreter *interpreter,
                         struct buffer *log)
{
	struct logged_memory memory = { { read_and_log }, (pid_t)pid, log };
	struct answers_header header = { bias,
		                         interpreter->root_vaddr,
		                         interpreter->known_object_vaddr,
		                         .version = (uint16_t)interpreter->version,
		                         .language = interpreter->kind->language,
		                         .is_glibc = interpreter->is_glibc,
		                         .tid = pid };
	auto_buffer struct buffer text = { 0 };

	memcpy(header.layout, interpreter->layout, sizeof(header.layout));
	buffer_put(log, &header, sizeof(header));
	read_whole_stack(interpreter, &memory.memory, bias,
	                 (struct chain_start){ .pid = pid, .tid = pid }, &text);
	fputs(buffer_text(&text), stdout);
}

int main(int argc, char **argv)
{
	auto_close int seed = argc == 4 ? creat(argv[3], 0600) : -1;
	auto_buffer struct buffer log = { 0 };
	struct image_tables tables;

	if (seed < 0 || !load_file(argv[2], &tables))
		return 1;

	uint32_t pid = (uint32_t)strtoul(argv[1], NULL, 10);

	if (tables.interpreter.is_known)
		read_process(pid, find_bias(pid, argv[2], &tables), &tables.interpreter, &log);
	image_tables_deinit(&tables);
	return write_all(seed, log.bytes, log.len) < 0;
}
