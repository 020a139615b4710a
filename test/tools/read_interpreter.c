/* Prints the frames of a process whose first thread is asleep, by the plain reader. It also writes
 * what that read to SEED, as an input for the fuzzer.
 * usage: read_interpreter PID FILE SEED */
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

#include "../fuzz/whole_reading.h"
#include "base/fd.h"
#include "image/load_tables.h"
#include "system/procfs.h"

struct logged_memory {
	struct memory memory;
	pid_t pid;
	struct buffer *log;
};

static bool read_and_log(const struct memory *memory, uint64_t address, void *ret, size_t len)
{
	const struct logged_memory *logged = (const struct logged_memory *)memory;
	struct iovec ours = { ret, len };
	struct iovec theirs = { (void *)address, len };
	bool is_read = process_vm_readv(logged->pid, &ours, 1, &theirs, 1, 0) == (ssize_t)len;

	buffer_put_byte(logged->log, is_read);
	buffer_put(logged->log, ret, is_read ? len : 0);
	return is_read;
}

static uint64_t find_bias(uint32_t pid, const char *path, const struct image_tables *tables)
{
	struct proc_snapshot snapshot;
	struct ns_home home;
	uint64_t bias = 0;

	ns_home_init(&home);
	proc_snapshot_read(&home, pid, &snapshot);
	vec_each(map, &snapshot.maps) {
		if (strcmp(map->path, path) == 0)
			bias = map->start_pc - map->file_off + tables->code.items->off -
			       tables->code.items->vaddr;
	}
	proc_snapshot_deinit(&snapshot);
	ns_home_deinit(&home);
	return bias;
}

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
	auto_close int file = argc == 4 ? open(argv[2], O_RDONLY) : -1;
	auto_close int seed = file >= 0 ? creat(argv[3], 0600) : -1;
	auto_buffer struct buffer log = { 0 };
	struct file_identity identity;
	struct image_tables tables;

	if (seed < 0 || image_identify(file, &identity) < 0)
		return 1;
	image_load_file(&tables, file, &identity, (struct image_request){ 0 });

	uint32_t pid = (uint32_t)strtoul(argv[1], NULL, 10);

	if (tables.interpreter.is_known)
		read_process(pid, find_bias(pid, argv[2], &tables), &tables.interpreter, &log);
	image_tables_deinit(&tables);
	return write_all(seed, log.bytes, log.len) < 0;
}
