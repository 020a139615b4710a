/* What the tools that read a test's own process share. */
#pragma once

#include <fcntl.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "image/load_tables.h"
#include "system/procfs.h"

/* With a log, each read adds a byte that says whether it worked, and then what it gave. */
struct logged_memory {
	struct memory memory;
	pid_t pid;
	struct buffer *log;
};

static inline bool read_and_log(const struct memory *memory, uint64_t address, void *ret,
                                size_t len)
{
	const struct logged_memory *logged = (const struct logged_memory *)memory;
	struct iovec ours = { ret, len };
	struct iovec theirs = { (void *)address, len };
	bool is_read = process_vm_readv(logged->pid, &ours, 1, &theirs, 1, 0) == (ssize_t)len;

	if (logged->log) {
		buffer_put_byte(logged->log, is_read);
		buffer_put(logged->log, ret, is_read ? len : 0);
	}
	return is_read;
}

static inline uint64_t find_bias(uint32_t pid, const char *path, const struct image_tables *tables)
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

static inline bool load_file(const char *path, struct image_tables *ret)
{
	auto_close int file = open(path, O_RDONLY);
	struct file_identity identity;

	if (file < 0 || image_identify(file, &identity) < 0)
		return false;
	image_load_file(ret, file, &identity, (struct image_request){ 0 });
	return true;
}
