/* What /proc says of processes that ran before the recording began. Pids are those of our own pid
 * namespace, even if /proc belongs to an outer one. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/vec.h"
#include "ns.h"
#include "source/source.h"

bool pid_list_has(const pid_list *list, uint32_t pid);

/* Each appends to `ret`, and appends nothing if /proc does not tell. */
void proc_list_processes(const struct ns_home *home, pid_list *ret);
void proc_list_threads(const struct ns_home *home, uint32_t pid, pid_list *ret);
/* Those of its first thread. */
void proc_list_children(const struct ns_home *home, uint32_t pid, pid_list *ret);
/* The kernel's random name for this boot; "" if /proc does not tell. The caller frees it. */
char *proc_boot_id(const struct ns_home *home);
/* The path of its program, as it sees it; "" if /proc does not tell. The caller frees it. */
char *proc_program_path(uint32_t pid);
/* The process that a thread belongs to; `tid` itself if /proc does not tell. */
uint32_t proc_process_of(const struct ns_home *home, uint32_t tid);
/* Whether no task has this id, not even a zombie. It needs no /proc. */
bool pid_is_unused(uint32_t id);
/* Whether it is the recorder's, or that of the process which supervises it. */
bool pid_is_prof(uint32_t pid);
/* Whether a thread, or all threads of a process, are known to have ended, reaped or not. */
bool proc_has_ended(const struct ns_home *home, uint32_t id, bool is_thread);
bool proc_have_ended(const struct ns_home *home, const pid_list *ids, bool are_threads);

struct proc_thread {
	uint32_t tid;
	char comm[COMM_SIZE];
};

/* A mapping of a file that lies next to anonymous code, which may be that file's text. */
struct proc_neighbour {
	size_t anonymous_at; /* in maps */
	struct mmap_event mapping;
};

struct proc_snapshot {
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t read_ns;                /* on the wall clock */
	bool is_gone;                    /* there is no such process, or only its zombie */
	bool is_denied;                  /* its maps are closed to us */
	VEC(struct proc_thread) threads; /* the living ones */
	VEC(struct mmap_event) maps;     /* the executable ones; it owns their paths */
	VEC(struct proc_neighbour) neighbours;
};

/* Reading a process's maps waits for its locks, so this belongs in a job. */
int proc_snapshot_read(const struct ns_home *home, uint32_t pid, struct proc_snapshot *ret);
void proc_snapshot_add_maps(struct proc_snapshot *snapshot, struct cursor text);
/* Reading maps takes about 10 ns for each byte of their text, and the reader then rests a hundred
 * times as long. */
#define MAPS_REST_NS_PER_BYTE 1000
/* Only the maps of the snapshot's pid. Returns the length of their text, which is their cost. */
size_t proc_snapshot_read_maps(const struct ns_home *home, struct proc_snapshot *snapshot);
/* What /proc says of the mapping of ours that starts there, but for its path. */
bool proc_own_mapping(const struct ns_home *home, const void *start, struct mmap_event *ret);
void proc_snapshot_deinit(struct proc_snapshot *snapshot);
/* The process's directory; if its first thread has exited, which empties that, a living one's. */
int proc_open_living(const struct ns_home *home, uint32_t pid);

/* Of a task's file `stat`, numbered as in proc(5). */
enum stat_field {
	STAT_NAME = 2,
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_USER_TICKS = 14, /* each of these two is followed by that of the kernel */
	STAT_CHILDREN_TICKS = 16,
	STAT_START_TIME = 22,
	STAT_START_OF_STACK = 28,
	STAT_PROCESSOR = 39,
};

/* The unit of the times in that file and in /proc/stat, on every architecture that prof runs on. */
#define PROC_TICK_NS (10 * NS_PER_MS)

/* These four take that file's text. */
struct cursor proc_stat_field(struct cursor stat, enum stat_field field);
uint64_t proc_stat_number(struct cursor stat, enum stat_field field);
bool proc_stat_is_runnable(struct cursor stat);
/* The time in user mode, which that field has, and in the kernel. */
uint64_t proc_stat_cpu_ns(struct cursor stat, enum stat_field field);
/* Takes the text of a task's status, and gives the letter of its state. 0 if it has none. */
char proc_status_state(struct cursor status);
/* Takes a field of a task's status, such as that of "NSpid:". 0 if it is empty. */
uint32_t proc_innermost_id(struct cursor ids);

/* More than any real process has. */
#define MAX_ANCESTORS 256

/* These take such a directory, or -1. */
int proc_open_parent(const struct ns_home *home, int process);
/* In clock ticks since boot. */
int proc_start_ticks(int process, uint64_t *ret);
/* The text of its cgroup file. Fails where an exit has made that untrue. */
int proc_read_cgroups(int process, struct buffer *ret);
struct namespaces proc_namespaces(int process);
/* Its pid in its own pid namespace, or 0. */
uint32_t proc_inner_pid(int process);
uint32_t proc_inner_tid(int thread);
uint32_t proc_last_cpu(int thread);
bool proc_has_exited(int process);
