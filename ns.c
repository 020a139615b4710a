#include "ns.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/fields.h"
#include "base/remote.h"
#include "base/vec.h"

#define MAX_SYMLINKS 40
#define MAX_PATH_DEPTH 128
#define OPEN_DIRECTORY (O_PATH | O_DIRECTORY | O_CLOEXEC)
#define OPEN_FOR_READING (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static int sys_setns(int fd, int type)
{
	return (int)syscall(SYS_setns, fd, type);
}

static int sys_unshare(int flags)
{
	return (int)syscall(SYS_unshare, flags);
}

static int open_ref(int dir, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (uint64_t)(O_PATH | O_CLOEXEC | flags),
		                .resolve = resolve };

	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

unsigned ns_pid_depth(int process)
{
	auto_buffer struct buffer status = { 0 };
	unsigned levels = 0;

	read_file_at(process, "status", PROC_MAX_STATUS_BYTES, &status);

	struct cursor pids = field_find(buffer_cursor(&status), "NSpid:");

	while (cur_word(&pids).left)
		levels++;
	return levels ? levels - 1 : 0;
}

void ns_home_init(struct ns_home *home)
{
	*home = (struct ns_home){
		.root = open("/", OPEN_DIRECTORY),
		.proc = open("/proc", OPEN_DIRECTORY),
		.mnt = -1,
	};

	auto_close int self = openat(home->proc, "self", OPEN_DIRECTORY);

	if (self < 0) {
		close_fd(&home->proc);
		return;
	}
	home->mnt = openat(self, "ns/mnt", O_RDONLY | O_CLOEXEC);
	home->mnt_inode = ns_inode(self, "mnt");
	home->pid_depth = ns_pid_depth(self);
}

void ns_home_deinit(struct ns_home *home)
{
	close_fd(&home->root);
	close_fd(&home->proc);
	close_fd(&home->mnt);
}

/* A pidfd's fdinfo gives the process's number in the pid namespace of the /proc that shows it. */
static uint32_t pid_in_outer_proc(const struct ns_home *home, uint32_t pid)
{
	auto_close int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	auto_buffer struct buffer info = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "self/fdinfo/%d", pidfd);
	read_file_at(home->proc, path, PROC_MAX_STATUS_BYTES, &info);
	return (uint32_t)field_number(buffer_cursor(&info), "Pid:");
}

int ns_open_process(const struct ns_home *home, uint32_t pid)
{
	char name[16];

	if (home->proc < 0)
		return fail_with(ENOENT);
	snprintf(name, sizeof(name), "%u", home->pid_depth ? pid_in_outer_proc(home, pid) : pid);
	return openat(home->proc, name, OPEN_DIRECTORY);
}

uint32_t ns_inode(int process, const char *kind)
{
	char path[32];
	struct stat st;

	snprintf(path, sizeof(path), "ns/%s", kind);
	return fstatat(process, path, &st, 0) == 0 ? (uint32_t)st.st_ino : 0;
}

void ns_adopt_cgroup_namespace(int cgroup_namespace)
{
	static _Thread_local bool has_tried;

	if (cgroup_namespace >= 0 && !has_tried)
		sys_setns(cgroup_namespace, CLONE_NEWCGROUP);
	has_tried = true;
}

/* setns refuses a thread that shares its root with others. Entering our own namespace first
 * proves that there is a way back: a thread left inside would keep a dead container's mounts. */
static bool thread_can_travel(const struct ns_home *home)
{
	static _Thread_local bool has_tried;
	static _Thread_local bool can_travel;

	if (!has_tried)
		can_travel = sys_unshare(CLONE_FS) == 0 && sys_setns(home->mnt, CLONE_NEWNS) == 0;
	has_tried = true;
	return can_travel;
}

int ns_enter_root(const struct ns_home *home, int process, struct ns_root *ret)
{
	auto_close int mnt = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC);

	*ret = NS_NO_ROOT;
	if (mnt < 0)
		return -1;
	if (!thread_can_travel(home) || sys_setns(mnt, CLONE_NEWNS) < 0)
		return fail_with(ENOTSUP);

	auto_close int dir = open("/", OPEN_DIRECTORY);

	if (sys_setns(home->mnt, CLONE_NEWNS) < 0 || dir < 0)
		return -1;
	*ret = (struct ns_root){ take_fd(&dir), take_fd(&mnt) };
	return 0;
}

int ns_process_root(int process, struct ns_root *ret)
{
	*ret = (struct ns_root){ openat(process, "root", OPEN_DIRECTORY), -1 };
	return ret->dir < 0 ? -1 : 0;
}

void ns_root_deinit(struct ns_root *root)
{
	close_fd(&root->dir);
	close_fd(&root->mnt);
}

/* The kernel is never given ".." or a link to follow: the walk keeps its own way back. */
struct walk {
	int root;
	VEC(int) trail;
	char *path;
	struct cursor rest;
	unsigned links;
};

static int walk_position(const struct walk *walk)
{
	return walk->trail.len ? walk->trail.items[walk->trail.len - 1] : walk->root;
}

static void walk_back_to(struct walk *walk, size_t depth)
{
	while (walk->trail.len > depth)
		close_fd(&walk->trail.items[--walk->trail.len]);
}

static int walk_follow(struct walk *walk, int link)
{
	if (remote_try_read(link, -1) < 0)
		return -1;

	char target[PATH_MAX];
	ssize_t len = readlinkat(link, "", target, sizeof(target));

	if (len <= 0)
		return fail_with(ENOENT);
	if (++walk->links > MAX_SYMLINKS)
		return fail_with(ELOOP);
	if (target[0] == '/')
		walk_back_to(walk, 0);

	char *path = xasprintf("%.*s/%.*s", (int)len, target, (int)walk->rest.left,
	                       (const char *)walk->rest.at);

	free(walk->path);
	walk->path = path;
	walk->rest = cur_of_text(path);
	return 0;
}

/* What the kernel has cached needs no server, and so no scout. */
static int open_component(int dir, const char *name)
{
	int ref = open_ref(dir, name, O_NOFOLLOW, RESOLVE_CACHED);

	if (ref >= 0 || errno == ENOENT || remote_try_look_up(dir, name) < 0)
		return ref;
	return openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

static int walk_step(struct walk *walk)
{
	struct cursor component = cur_until(&walk->rest, '/');

	if (!component.left || cur_equals(component, "."))
		return 0;
	if (cur_equals(component, "..")) {
		walk_back_to(walk, walk->trail.len ? walk->trail.len - 1 : 0);
		return 0;
	}

	auto_free char *name = cur_dup(component);
	auto_close int next = open_component(walk_position(walk), name);
	mode_t type = next < 0 ? 0 : remote_file_type(next);

	if (!type)
		return -1;
	if (S_ISLNK(type))
		return walk_follow(walk, next);
	if (walk->rest.left && !S_ISDIR(type))
		return fail_with(ENOTDIR);
	if (walk->trail.len == MAX_PATH_DEPTH)
		return fail_with(ENAMETOOLONG);
	vec_push(&walk->trail, take_fd(&next));
	return 0;
}

int ns_walk_path(int root, const char *path)
{
	struct walk walk = { .root = root, .rest = cur_of_text(path) };
	int result = 0;

	while (result == 0 && walk.rest.left)
		result = walk_step(&walk);
	if (result == 0)
		result = fcntl(walk_position(&walk), F_DUPFD_CLOEXEC, 0);
	walk_back_to(&walk, 0);
	vec_free(&walk.trail);
	free(walk.path);
	return result;
}

/* O_PATH returns at once on a FIFO and starts no device driver. */
static int look_up(int root, const char *path)
{
	if (remote_holds(root))
		return ns_walk_path(root, path);

	int ref =
		open_ref(root, path, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_XDEV);

	/* seccomp answers EPERM to calls that it does not know; a rename elsewhere gives EAGAIN.
	 * The walk sees what each mount is before it goes in. */
	if (ref < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN || errno == EXDEV))
		return ns_walk_path(root, path);
	return ref;
}

static int require_regular(int ref)
{
	mode_t type = ref < 0 ? 0 : remote_file_type(ref);

	if (!type)
		return -1;
	return S_ISREG(type) ? 0 : fail_with(ENOEXEC);
}

static int reopen_for_reading(const struct ns_home *home, int ref)
{
	char path[64];

	if (remote_try_read(ref, home->proc) < 0)
		return -1;
	snprintf(path, sizeof(path), "self/fd/%d", ref);
	return openat(home->proc, path, OPEN_FOR_READING);
}

/* With no /proc the only root within reach is our own, so the path can be used again. */
static int open_in_own_root(int root, const char *path)
{
	auto_close int fd = openat(root, path + strspn(path, "/"), OPEN_FOR_READING);

	return require_regular(fd) < 0 ? -1 : take_fd(&fd);
}

int ns_open_file(const struct ns_home *home, int root, const char *path)
{
	auto_close int ref = look_up(root, path);

	if (require_regular(ref) < 0)
		return -1;
	if (home->proc < 0 && root == home->root)
		return open_in_own_root(root, path);
	return reopen_for_reading(home, ref);
}

int ns_open_directory(int root, const char *path)
{
	auto_close int ref = look_up(root, path);

	if (ref < 0 || remote_try_read(ref, -1) < 0)
		return -1;
	return openat(ref, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int ns_open_link(const struct ns_home *home, int process, const char *link)
{
	auto_close int ref = openat(process, link, O_PATH | O_CLOEXEC);

	return require_regular(ref) < 0 ? -1 : reopen_for_reading(home, ref);
}
