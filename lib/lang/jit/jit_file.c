/* A file is a process's own if it has the process's pid in its name, belongs to a user that the
 * process has run as, and was written after the program began. It need not be where the process
 * would look for it now. */
#include "lang/jit/jit_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/number.h"

#define MAX_PIECE_BYTES (512 * KIB)
#define TAIL_BYTES 256

struct search {
	const struct jit_target *target;
	struct jit_claim claim;
	const char *directory;
	char *path; /* a slash and the file's name follow the directory */
	int fd;
	enum jit_gap gap; /* the first that says more than that there is no file */
};

static enum jit_gap gap_of_errno(enum jit_gap missing, enum jit_gap other)
{
	if (is_denial(errno))
		return JIT_GAP_DENIED;
	return errno == ENOENT || errno == ENOTDIR ? missing : other;
}

static enum jit_gap judge(int fd, const struct jit_claim *claim)
{
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return gap_of_errno(JIT_GAP_NO_MAP, JIT_GAP_NOT_A_FILE);
	/* Both a process's start and a file's times are counted in ticks. */
	if (timespec_ns(st.st_mtim) + PROC_TICK_NS < claim->since_ns)
		return JIT_GAP_STALE;
	if (st.st_uid != claim->uid && st.st_uid != claim->former_uid)
		return JIT_GAP_OTHER_OWNER;
	return JIT_GAP_NONE;
}

/* Takes the result of an attempt to open it. */
static void consider(struct search *search, int fd, const struct jit_claim *claim)
{
	enum jit_gap gap = judge(fd, claim);

	if (gap)
		close_fd(&fd);
	if (!gap || search->gap == JIT_GAP_NO_MAP)
		search->gap = gap;
	search->fd = fd;
}

static void try_path(struct search *search, int root, const char *path)
{
	if (search->gap && root >= 0)
		consider(search, ns_open_file(&search->target->home, root, path), &search->claim);
}

/* That the process writes to the file vouches for root's, and for the age of a forebear's. */
static void try_held(struct search *search, const struct jit_owner *owner, bool is_heir)
{
	auto_free char *pattern = xasprintf("*/%s*", base_name(search->path));
	struct jit_claim claim = search->claim;
	uint32_t number;

	if (claim.former_uid == claim.uid)
		claim.former_uid = 0;
	if (is_heir)
		claim.since_ns = 0;
	if (search->gap)
		consider(search,
		         jit_owner_open_held(owner, &search->target->home, pattern, &number),
		         &claim);
}

/* Where it may have been before a chroot, or before the process took a /tmp of its own. */
static void try_former_roots(struct search *search, const struct jit_owner *owner)
{
	const struct jit_target *target = search->target;
	auto_root struct ns_root root = NS_NO_ROOT;

	if (search->gap && ns_inode(owner->process, "mnt") != target->home.mnt_inode)
		ns_enter_root(&target->home, owner->process, &root);
	try_path(search, root.dir, search->path);
	if (search->claim.inner_pid == target->pid)
		try_path(search, target->home.root, search->path);
}

static struct jit_claim claim_of(const struct jit_owner *owner, const struct jit_target *target,
                                 bool is_heir)
{
	struct jit_claim claim = { owner->inner_pid, owner->uid, owner->former_uid,
		                   max_u64(owner->started_ns, target->began_ns) };

	if (!is_heir)
		return claim;
	claim.since_ns = target->began_ns ? target->began_ns : target->alive_ns;
	claim.inner_pid = target->inner_pid;
	if (!claim.inner_pid && owner->inner_pid == target->heir_pid)
		claim.inner_pid = target->pid;
	return claim;
}

static void look_through(struct search *search, const struct jit_owner *owner, bool is_heir,
                         struct jit_file *file)
{
	bool is_first_look = !file->claim.inner_pid;

	if (search->target->pid) {
		try_path(search, owner->root.dir, search->path);
		try_path(search, file->directory, base_name(search->path));
	}
	if (is_first_look)
		try_held(search, owner, is_heir);
	if (is_first_look && search->target->pid)
		try_former_roots(search, owner);
	close_fd(&file->directory);
	file->directory = ns_open_directory(owner->root.dir, search->directory);
	file->claim = search->claim;
}

/* Asks the target, or once that is gone its heir. Returns whether either answered. */
static bool find_witness(struct jit_owner *owner, const struct jit_target *target, bool *is_heir)
{
	if (jit_owner_init(owner, target) == 0)
		return true;
	if (!target->heir_pid || is_denial(errno))
		return false;
	*is_heir = true;
	jit_owner_deinit(owner);
	return jit_owner_init(owner, &(struct jit_target){ target->home, target->heir_pid,
	                                                   .alive_ns = INT64_MAX }) == 0;
}

static enum jit_gap open_own_file(struct jit_file *file, const struct jit_target *target,
                                  const char *dump_path, int *ret)
{
	auto_owner struct jit_owner owner;
	bool is_heir = false;
	bool has_witness = find_witness(&owner, target, &is_heir);
	enum jit_gap no_witness = gap_of_errno(JIT_GAP_GONE, JIT_GAP_GONE);
	struct search search = { target, file->claim, dump_path ? dump_path : "/tmp",
		                 .gap = JIT_GAP_NO_MAP };

	/* What the process itself showed counts for more than what its heir does. */
	has_witness &= !is_heir || !file->claim.inner_pid;
	if (has_witness)
		search.claim = claim_of(&owner, target, is_heir);
	if (!search.claim.inner_pid)
		return no_witness;
	search.path = xasprintf(dump_path ? "%s/jit-%u.dump" : "%s/perf-%u.map", search.directory,
	                        search.claim.inner_pid);
	if (has_witness)
		look_through(&search, &owner, is_heir, file);
	else
		try_path(&search, file->directory, base_name(search.path));
	free(search.path);
	*ret = search.fd;
	return search.gap;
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

	enum jit_gap gap = open_own_file(file, target, dump_path, &fd);

	if (gap)
		return file->fd < 0 ? gap : JIT_GAP_NONE;
	close_fd(&file->fd);
	close_fd(&file->directory);
	file->fd = fd;
	file->read_end = 0;
	return JIT_GAP_NONE;
}

void jit_file_read(struct jit_file *file, const struct jit_target *target, const char *dump_path,
                   struct jit_piece *ret)
{
	struct stat st;

	if (ret->forebears)
		jit_find_forebears(target, ret->forebears);
	ret->gap = follow_name(file, target, dump_path);
	if (ret->gap)
		return;
	if (!file->read_end || hash_tail(file) != file->tail_hash) {
		ret->starts_over = true;
		file->offset = file->read_end = 0;
	}

	ssize_t len = pread(file->fd, buffer_room(&ret->bytes, MAX_PIECE_BYTES), MAX_PIECE_BYTES,
	                    (off_t)file->offset);

	if (len <= 0 || fstat(file->fd, &st) < 0)
		return;
	ret->written_ns = timespec_ns(st.st_mtim);
	ret->bytes.len = (size_t)len;
	ret->has_more = len == MAX_PIECE_BYTES;
	file->read_end = file->offset + ret->bytes.len;
	file->tail_hash = hash_tail(file);
}
