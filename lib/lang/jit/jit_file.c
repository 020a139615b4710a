#include "lang/jit/jit_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/fields.h"
#include "base/hash.h"
#include "base/number.h"
#include "system/procfs.h"

#define MAX_PIECE_BYTES (512 * KIB)
#define TAIL_BYTES 256

/* On the wall clock. */
static int read_start_time(int process, uint64_t *ret)
{
	uint64_t ticks;

	if (proc_start_ticks(process, &ticks) < 0)
		return -1;
	*ret = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + ticks * PROC_TICK_NS;
	return 0;
}

static uint32_t effective_id(struct cursor ids)
{
	cur_word(&ids);
	cur_skip_blanks(&ids);
	return (uint32_t)cur_number(&ids, 10);
}

int jit_owner_init(struct jit_owner *owner, const struct jit_target *target)
{
	auto_buffer struct buffer text = { 0 };

	*owner = (struct jit_owner){ .process = proc_open_living(&target->home, target->pid),
		                     .root = NS_NO_ROOT };
	if (read_start_time(owner->process, &owner->started_ns) < 0 ||
	    read_file_at(owner->process, "status", PROC_MAX_STATUS_BYTES, &text) < 0)
		return -1;
	if (owner->started_ns > target->alive_ns + PROC_TICK_NS)
		return fail_with(ESRCH);

	struct cursor status = buffer_cursor(&text);
	struct cursor caught = field_find(status, "SigCgt:");
	uint32_t inner_pid = proc_inner_pid(owner->process);

	owner->inner_pid = inner_pid ? inner_pid : target->pid;
	owner->uid = effective_id(field_find(status, "Uid:"));
	owner->gid = effective_id(field_find(status, "Gid:"));
	owner->caught_signals = cur_number(&caught, 16);
	return ns_process_root(owner->process, &owner->root);
}

void jit_owner_deinit(struct jit_owner *owner)
{
	close_fd(&owner->process);
	ns_root_deinit(&owner->root);
}

static enum jit_gap gap_of_errno(enum jit_gap missing, enum jit_gap other)
{
	if (errno == EACCES || errno == EPERM)
		return JIT_GAP_DENIED;
	return errno == ENOENT || errno == ENOTDIR ? missing : other;
}

static enum jit_gap open_own_file(const struct jit_target *target, const char *dump_path, int *ret)
{
	auto_owner struct jit_owner owner;
	struct stat st;

	if (jit_owner_init(&owner, target) < 0)
		return gap_of_errno(JIT_GAP_GONE, JIT_GAP_GONE);

	auto_free char *own_name =
		xasprintf(dump_path ? "/jit-%u.dump" : "/tmp/perf-%u.map", owner.inner_pid);

	/* A child inherits the mapping of its parent's dump. */
	if (dump_path && !strstr(dump_path, own_name))
		return JIT_GAP_NO_MAP;

	auto_close int fd =
		ns_open_file(&target->home, owner.root.dir, dump_path ? dump_path : own_name);

	if (fd < 0 || fstat(fd, &st) < 0)
		return gap_of_errno(JIT_GAP_NO_MAP, JIT_GAP_NOT_A_FILE);
	/* Both a process's start and a file's times are counted in ticks. */
	if (timespec_ns(st.st_mtim) + PROC_TICK_NS < owner.started_ns)
		return JIT_GAP_STALE;
	if (st.st_uid != owner.uid)
		return JIT_GAP_OTHER_OWNER;
	*ret = take_fd(&fd);
	return JIT_GAP_NONE;
}

static uint64_t hash_tail(const struct jit_file *file)
{
	uint8_t tail[TAIL_BYTES];
	size_t len = min_u64(file->read_end, sizeof(tail));

	return pread_all(file->fd, tail, len, file->read_end - len) < 0 ? 0 : hash_bytes(tail, len);
}

/* A deleted file serves until another takes its name. */
static enum jit_gap follow_name(struct jit_file *file, const struct jit_target *target,
                                const char *dump_path)
{
	struct stat st;
	int fd = -1;

	if (file->fd >= 0 && fstat(file->fd, &st) == 0 && st.st_nlink)
		return JIT_GAP_NONE;

	enum jit_gap gap = open_own_file(target, dump_path, &fd);

	if (gap)
		return file->fd < 0 ? gap : JIT_GAP_NONE;
	close_fd(&file->fd);
	*file = (struct jit_file){ .fd = fd };
	return JIT_GAP_NONE;
}

void jit_file_read(struct jit_file *file, const struct jit_target *target, const char *dump_path,
                   struct jit_piece *ret)
{
	ret->gap = follow_name(file, target, dump_path);
	if (ret->gap)
		return;
	if (!file->read_end || hash_tail(file) != file->tail_hash) {
		ret->starts_over = true;
		*file = (struct jit_file){ .fd = file->fd };
	}

	ssize_t len = pread(file->fd, buffer_room(&ret->bytes, MAX_PIECE_BYTES), MAX_PIECE_BYTES,
	                    (off_t)file->offset);

	if (len <= 0)
		return;
	ret->bytes.len = (size_t)len;
	ret->has_more = len == MAX_PIECE_BYTES;
	file->read_end = file->offset + ret->bytes.len;
	file->tail_hash = hash_tail(file);
}
