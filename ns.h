/* setns and unshare, and the only code that opens a path inside a container. A look-up never
 * leaves the root that it starts from, and opens nothing but regular files and directories.
 * Any of these calls can hang on a container's file system, so the recorder makes them in jobs.
 * Those that give a descriptor return -1 and set errno on failure. */
#pragma once

#include "base/buffer.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define INITIAL_CGROUP_NAMESPACE 0xeffffffbU

/* For a process's files in /proc. The first serves its command line and environment too. */
#define PROC_MAX_MAPS_BYTES (256UL << 20)
#define PROC_MAX_STATUS_BYTES (1UL << 20)
#define PROC_MAX_CGROUP_BYTES (1UL << 20)

/* Descriptors of our own surroundings, opened before any thread moves. -1 where there is none.
 * It never changes, so any thread may hold a copy. */
struct ns_home {
	int root;
	int proc; /* only if we are visible in it */
	int mnt;
	uint32_t mnt_inode;
	unsigned pid_depth; /* how many pid namespaces lie between /proc's and ours */
};

void ns_home_init(struct ns_home *home);
void ns_home_deinit(struct ns_home *home);

/* The directory in /proc of a process, given by its pid in our own pid namespace. */
int ns_open_process(const struct ns_home *home, uint32_t pid);
/* The inode number of a namespace ("mnt", "pid", "cgroup") of such a directory, or 0. */
uint32_t ns_inode(int process, const char *kind);
/* A field of its status file, such as "PPid:"; empty if there is none. */
struct cursor ns_status_field(int process, const char *key, struct buffer *storage);
/* How many pid namespaces lie between /proc's and the process's. */
unsigned ns_pid_depth(int process);

/* Makes the calling thread see cgroup paths as that namespace does, if it may. Takes -1. */
void ns_adopt_cgroup_namespace(int cgroup_namespace);

struct ns_root {
	int dir;
	int mnt; /* keeps the mounts below dir attached if the last process exits meanwhile */
};

/* The root of the process's mount namespace, found by entering it. The calling thread stops
 * sharing its root and working directory with the others, for good: do not call it on a thread
 * that uses relative or absolute paths. */
int ns_enter_root(const struct ns_home *home, int process, struct ns_root *ret);
/* The process's own root, which differs after chroot. It needs no setns. */
int ns_process_root(int process, struct ns_root *ret);
void ns_root_deinit(struct ns_root *root);

#define auto_root __attribute__((cleanup(ns_root_deinit)))
#define NS_NO_ROOT ((struct ns_root){ -1, -1 })

/* Opens a regular file for reading. Symbolic links and ".." resolve as if `root` were "/". */
int ns_open_file(const struct ns_home *home, int root, const char *path);
int ns_open_directory(int root, const char *path);
/* Opens the regular file behind a link in a process's directory: "exe", "map_files/A-B". */
int ns_open_link(const struct ns_home *home, int process, const char *link);
/* ns_open_file's look-up where there is no openat2. It gives an O_PATH descriptor. */
int ns_walk_path(int root, const char *path);
