#include "ns.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/fields.h"
#include "base/vec.h"

#define MAX_SYMLINKS 40
#define MAX_PATH_DEPTH 128
#define RETRY_US 10000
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

/* The type bits of a descriptor's mode, or 0 with errno set. Takes -1, and then keeps errno. */
static mode_t file_type(int fd)
{
	struct stat st;

	return fd >= 0 && fstat(fd, &st) == 0 ? st.st_mode & S_IFMT : 0;
}

struct cursor ns_status_field(int process, const char *key, struct buffer *storage)
{
	return field_find(read_text_at(process, "status", PROC_MAX_STATUS_BYTES, storage), key);
}

unsigned ns_pid_depth(int process)
{
	auto_buffer struct buffer status = { 0 };
	struct cursor pids = ns_status_field(process, "NSpid:", &status);
	unsigned levels = 0;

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
	return (uint32_t)field_number(read_text_at(home->proc, path, PROC_MAX_STATUS_BYTES, &info),
	                              "Pid:");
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

/* setns refuses a thread that shares its root with others, so it gets its own first. */
static bool go_home(const struct ns_home *home)
{
	return sys_unshare(CLONE_FS) == 0 && sys_setns(home->mnt, CLONE_NEWNS) == 0;
}

/* A thread that is left in a container would keep its mounts alive, and resolve our own paths
 * there. The way home was open before, so only a lack of memory can bar it, and that passes. */
static void return_home(const struct ns_home *home)
{
	while (!go_home(home))
		usleep(RETRY_US);
}

int ns_enter_root(const struct ns_home *home, int process, struct ns_root *ret)
{
	static _Thread_local bool knows_way_home;
	auto_close int mnt = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC);

	*ret = NS_NO_ROOT;
	if (mnt < 0)
		return -1;
	knows_way_home = knows_way_home || go_home(home);
	if (!knows_way_home || sys_setns(mnt, CLONE_NEWNS) < 0)
		return fail_with(ENOTSUP);

	int dir = open("/", OPEN_DIRECTORY);

	return_home(home);
	if (dir < 0)
		return -1;
	*ret = (struct ns_root){ dir, take_fd(&mnt) };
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
	auto_free char *target = read_link_at(link, "");

	if (!*target)
		return fail_with(ENOENT);
	if (++walk->links > MAX_SYMLINKS)
		return fail_with(ELOOP);
	if (target[0] == '/')
		walk_back_to(walk, 0);

	char *path = xasprintf("%s/%.*s", target, CUR_ARGS(walk->rest));

	free(walk->path);
	walk->path = path;
	walk->rest = cur_of_text(path);
	return 0;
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
	auto_close int next = openat(walk_position(walk), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	mode_t type = file_type(next);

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
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
		                .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int ref = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	/* seccomp answers EPERM to calls that it does not know; a rename elsewhere gives EAGAIN. */
	if (ref < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return ns_walk_path(root, path);
	return ref;
}

static int require_regular(int ref)
{
	mode_t type = file_type(ref);

	if (!type)
		return -1;
	return S_ISREG(type) ? 0 : fail_with(ENOEXEC);
}

static int reopen_for_reading(const struct ns_home *home, int ref)
{
	char path[64];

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

	if (ref < 0)
		return -1;
	return openat(ref, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int ns_open_link(const struct ns_home *home, int process, const char *link)
{
	auto_close int ref = openat(process, link, O_PATH | O_CLOEXEC);

	return require_regular(ref) < 0 ? -1 : reopen_for_reading(home, ref);
}
