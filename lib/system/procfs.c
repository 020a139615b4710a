#include "system/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/fields.h"
#include "base/number.h"

#define MAX_PIDS (4 * MIB)
#define PF_EXITING 0x4

static int open_entry(int dir, const char *name)
{
	return openat(dir, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static uint32_t number_in(struct cursor word)
{
	return (uint32_t)cur_number(&word, 10);
}

/* A line such as NSpid has one number for each pid namespace, from that of /proc inwards. */
static uint32_t pid_at_depth(struct cursor pids, unsigned depth)
{
	for (unsigned i = 0; i < depth; i++)
		cur_word(&pids);
	return number_in(cur_word(&pids));
}

/* Our number for the task that `dir` lists under `name`, or 0. */
static uint32_t own_number(const struct ns_home *home, int dir, const char *name)
{
	uint32_t listed = number_in(cur_of_text(name));

	if (!listed || !home->pid_depth)
		return listed;

	auto_close int task = open_entry(dir, name);
	auto_close int self = open_entry(home->proc, "self");
	auto_buffer struct buffer status = { 0 };

	if (ns_inode(task, "pid") != ns_inode(self, "pid"))
		return 0;
	return pid_at_depth(ns_status_field(task, "NSpid:", &status), home->pid_depth);
}

static void list_tasks(const struct ns_home *home, int dir, pid_list *ret)
{
	auto_names name_list names = { 0 };

	list_directory_at(dir, ".", MAX_PIDS, &names);
	vec_each(name, &names) {
		uint32_t pid = own_number(home, dir, *name);

		if (pid)
			vec_push(ret, pid);
	}
}

void proc_list_processes(const struct ns_home *home, pid_list *ret)
{
	list_tasks(home, home->proc, ret);
}

char *proc_boot_id(const struct ns_home *home)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor lines = read_text_at(home->proc, "sys/kernel/random/boot_id", KIB, &text);

	return cur_dup(cur_until(&lines, '\n'));
}

void proc_list_threads(const struct ns_home *home, uint32_t pid, pid_list *ret)
{
	auto_close int process = ns_open_process(home, pid);
	auto_close int tasks = open_entry(process, "task");

	list_tasks(home, tasks, ret);
}

void proc_list_children(const struct ns_home *home, uint32_t pid, pid_list *ret)
{
	auto_close int process = ns_open_process(home, pid);
	auto_buffer struct buffer text = { 0 };
	auto_free char *path =
		xasprintf("task/%u/children", number_in(ns_status_field(process, "Pid:", &text)));

	for (struct cursor rest = read_text_at(process, path, MAX_PIDS, &text); rest.left;) {
		auto_free char *name = cur_dup(cur_until(&rest, ' '));
		uint32_t child = own_number(home, home->proc, name);

		if (child)
			vec_push(ret, child);
	}
}

uint32_t proc_process_of(const struct ns_home *home, uint32_t tid)
{
	auto_close int task = home->pid_depth ? -1 : ns_open_process(home, tid);
	auto_buffer struct buffer status = { 0 };
	uint32_t pid = number_in(ns_status_field(task, "Tgid:", &status));

	return pid ? pid : tid;
}

bool pid_is_unused(uint32_t id)
{
	return kill((pid_t)id, 0) < 0 && errno == ESRCH;
}

bool pid_is_prof(uint32_t pid)
{
	return pid == (uint32_t)getpid() || pid == (uint32_t)getppid();
}

char proc_status_state(struct cursor status)
{
	struct cursor state = field_find(status, "State:");

	return (char)cur_peek(&state);
}

bool proc_has_ended(const struct ns_home *home, uint32_t id, bool is_thread)
{
	auto_close int task = ns_open_process(home, id);
	auto_buffer struct buffer text = { 0 };
	struct cursor status = read_text_at(task, "status", PROC_MAX_STATUS_BYTES, &text);

	if (!status.left)
		return pid_is_unused(id);
	/* A first thread that has exited stays a zombie while the others run. */
	return proc_status_state(status) == 'Z' &&
	       (is_thread || field_number(status, "Threads:") == 1);
}

static bool lacks_link(int task, const char *name)
{
	char byte;

	return readlinkat(task, name, &byte, 1) < 0 && (errno == ENOENT || errno == ESRCH);
}

bool proc_has_exited(int task)
{
	return lacks_link(task, "root");
}

/* An exit gives up the memory well before the root directory. A kernel thread never has any. */
static bool has_memory(int task)
{
	return task >= 0 && !lacks_link(task, "exe");
}

int proc_open_living(const struct ns_home *home, uint32_t pid)
{
	auto_close int process = ns_open_process(home, pid);
	auto_names name_list names = { 0 };

	if (process < 0 || has_memory(process))
		return take_fd(&process);
	list_directory_at(process, "task", MAX_PIDS, &names);
	vec_each(name, &names) {
		/* /proc/TID is not listed, but unlike task/TID it has map_files. */
		auto_close int task = open_entry(home->proc, *name);

		if (has_memory(task))
			return take_fd(&task);
	}
	return proc_has_exited(process) ? fail_with(ESRCH) : take_fd(&process);
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_map(struct cursor line, struct mmap_event *ret)
{
	uint64_t start_pc = cur_number(&line, 16);

	cur_accept(&line, "-");

	uint64_t end_pc = cur_number(&line, 16);
	bool is_shared = cur_ends_with(cur_word(&line), "s");

	if (end_pc <= start_pc)
		return false;
	*ret = (struct mmap_event){ .start_pc = start_pc, .len = end_pc - start_pc };
	ret->is_shared = is_shared;
	cur_skip_blanks(&line);
	ret->file_off = cur_number(&line, 16);

	struct cursor device = cur_word(&line);
	struct cursor major = cur_until(&device, ':');
	unsigned major_number = (unsigned)cur_number(&major, 16);
	unsigned minor_number = (unsigned)cur_number(&device, 16);

	ret->device = makedev(major_number, minor_number);
	cur_skip_blanks(&line);
	ret->inode = cur_number(&line, 10);
	cur_skip_blanks(&line);
	if (line.failed)
		return false;
	ret->path = line.left ? cur_dup(line) : xstrdup("//anon");
	return true;
}

static bool is_executable(struct cursor line)
{
	cur_word(&line);

	struct cursor permissions = cur_from(cur_word(&line), 2);

	return cur_peek(&permissions) == 'x';
}

static void add_neighbour(struct proc_snapshot *snapshot, struct cursor line)
{
	struct proc_neighbour neighbour = { .anonymous_at = snapshot->maps.len - 1 };

	if (!parse_map(line, &neighbour.mapping))
		return;
	if (neighbour.mapping.inode)
		vec_push(&snapshot->neighbours, neighbour);
	else
		free((char *)neighbour.mapping.path);
}

/* gVisor leaves it without a name. It lies right after its data. */
static void name_vdso(struct mmap_event *map, struct cursor line_before)
{
	if (strcmp(map->path, "//anon") != 0 || !cur_ends_with(line_before, " [vvar]"))
		return;
	free((char *)map->path);
	map->path = xstrdup("[vdso]");
}

void proc_snapshot_add_maps(struct proc_snapshot *snapshot, struct cursor text)
{
	struct cursor before = { 0 };
	struct mmap_event map;

	while (text.left) {
		struct cursor line = cur_until(&text, '\n');
		struct cursor after = text;

		if (is_executable(line) && parse_map(line, &map)) {
			name_vdso(&map, before);
			vec_push(&snapshot->maps, map);
			if (strcmp(map.path, "//anon") == 0 ||
			    strstr(map.path, "/anon_hugepage") == map.path) {
				add_neighbour(snapshot, before);
				add_neighbour(snapshot, cur_until(&after, '\n'));
			}
		}
		before = line;
	}
}

size_t proc_snapshot_read_maps(const struct ns_home *home, struct proc_snapshot *snapshot)
{
	auto_close int process = proc_open_living(home, snapshot->pid);
	auto_buffer struct buffer text = { 0 };

	proc_snapshot_add_maps(snapshot, read_text_at(process, "maps", PROC_MAX_MAPS_BYTES, &text));
	return text.len;
}

bool proc_own_mapping(const struct ns_home *home, const void *start, struct mmap_event *ret)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor lines = read_text_at(home->proc, "self/maps", PROC_MAX_MAPS_BYTES, &text);

	while (lines.left) {
		if (!parse_map(cur_until(&lines, '\n'), ret))
			continue;
		free((char *)ret->path);
		ret->path = NULL;
		if (ret->start_pc == (uintptr_t)start)
			return true;
	}
	return false;
}

static void read_threads(const struct ns_home *home, int process, struct proc_snapshot *snapshot)
{
	auto_close int tasks = open_entry(process, "task");
	auto_names name_list names = { 0 };
	auto_buffer struct buffer comm = { 0 };

	list_directory_at(tasks, ".", MAX_PIDS, &names);
	vec_each(name, &names) {
		struct proc_thread thread = { .tid = own_number(home, tasks, *name) };
		auto_close int task = open_entry(tasks, *name);

		if (read_file_at(task, "comm", PROC_MAX_STATUS_BYTES, &comm) < 0 || !comm.len)
			continue;
		if (thread.tid == snapshot->pid && proc_has_exited(task))
			continue;
		cur_copy_text(cur_make(comm.bytes, comm.len - 1), thread.comm, sizeof(thread.comm));
		vec_push(&snapshot->threads, thread);
	}
}

int proc_snapshot_read(const struct ns_home *home, uint32_t pid, struct proc_snapshot *ret)
{
	auto_close int process = proc_open_living(home, pid);
	auto_buffer struct buffer text = { 0 };

	*ret = (struct proc_snapshot){ .pid = pid };
	if (process < 0)
		return -1;
	/* These go first, because they read as empty if this one thread exits meanwhile. */
	if (read_file_at(process, "maps", PROC_MAX_MAPS_BYTES, &text) == 0)
		proc_snapshot_add_maps(ret, buffer_cursor(&text));
	else
		ret->is_denied = is_denial(errno);
	if (read_file_at(process, "status", PROC_MAX_STATUS_BYTES, &text) < 0)
		return -1;
	if (!home->pid_depth)
		ret->parent_pid = (uint32_t)field_number(buffer_cursor(&text), "PPid:");
	read_threads(home, process, ret);
	return 0;
}

void proc_snapshot_deinit(struct proc_snapshot *snapshot)
{
	vec_each(map, &snapshot->maps)
		free((char *)map->path);
	vec_each(neighbour, &snapshot->neighbours)
		free((char *)neighbour->mapping.path);
	vec_free(&snapshot->neighbours);
	vec_free(&snapshot->maps);
	vec_free(&snapshot->threads);
}

int proc_open_parent(const struct ns_home *home, int process)
{
	auto_buffer struct buffer status = { 0 };
	auto_free char *name = cur_dup(ns_status_field(process, "PPid:", &status));

	return open_entry(home->proc, name);
}

/* The name is in parentheses, and may hold any byte. */
struct cursor proc_stat_field(struct cursor stat, enum stat_field field)
{
	size_t name_len = 0;

	cur_until(&stat, '(');
	for (struct cursor rest = stat; rest.left;) {
		if (cur_u8(&rest) == ')')
			name_len = stat.left - rest.left - 1;
	}

	struct cursor found = cur_slice(&stat, name_len);

	cur_accept(&stat, ")");
	for (unsigned i = STAT_NAME; i < field; i++)
		found = cur_word(&stat);
	return found;
}

uint64_t proc_stat_number(struct cursor stat, enum stat_field field)
{
	struct cursor digits = proc_stat_field(stat, field);

	return cur_number(&digits, 10);
}

bool proc_stat_is_runnable(struct cursor stat)
{
	return cur_equals(proc_stat_field(stat, STAT_STATE), "R");
}

uint64_t proc_stat_cpu_ns(struct cursor stat, enum stat_field field)
{
	return (proc_stat_number(stat, field) + proc_stat_number(stat, field + 1)) * PROC_TICK_NS;
}

static int read_stat_field(int process, enum stat_field field, uint64_t *ret)
{
	auto_buffer struct buffer text = { 0 };

	if (read_file_at(process, "stat", PROC_MAX_STATUS_BYTES, &text) < 0)
		return -1;

	struct cursor digits = proc_stat_field(buffer_cursor(&text), field);

	*ret = cur_number(&digits, 10);
	return digits.failed ? -1 : 0;
}

int proc_start_ticks(int process, uint64_t *ret)
{
	return read_stat_field(process, STAT_START_TIME, ret);
}

/* The file `stat` outside task/ adds up all threads of the process, each time that it is read. */
uint32_t proc_last_cpu(int thread)
{
	auto_buffer struct buffer status = { 0 };
	auto_free char *path =
		xasprintf("task/%u", number_in(ns_status_field(thread, "Pid:", &status)));
	auto_close int task = open_entry(thread, path);
	uint64_t cpu = 0;

	read_stat_field(task, STAT_PROCESSOR, &cpu);
	return (uint32_t)cpu;
}

/* From the start of its exit, long before proc_has_exited can tell, every v1 hierarchy shows a
 * task in the root cgroup. The flag never clears, so it is read second. */
int proc_read_cgroups(int process, struct buffer *ret)
{
	uint64_t flags;

	if (read_file_at(process, "cgroup", PROC_MAX_CGROUP_BYTES, ret) < 0)
		return -1;
	if (!strstr(buffer_text(ret), ":/\n"))
		return 0;
	if (read_stat_field(process, STAT_FLAGS, &flags) < 0 || (flags & PF_EXITING))
		return fail_with(ESRCH);
	return 0;
}

struct namespaces proc_namespaces(int process)
{
	return (struct namespaces){
		.mnt = ns_inode(process, "mnt"),
		.pid = ns_inode(process, "pid"),
		.cgroup = ns_inode(process, "cgroup"),
	};
}

uint32_t proc_innermost_id(struct cursor ids)
{
	uint32_t id = 0;

	while (ids.left)
		id = number_in(cur_word(&ids));
	return id;
}

static uint32_t innermost_id(int process, const char *key)
{
	auto_buffer struct buffer status = { 0 };

	return proc_innermost_id(ns_status_field(process, key, &status));
}

uint32_t proc_inner_pid(int process)
{
	return innermost_id(process, "NStgid:");
}

uint32_t proc_inner_tid(int thread)
{
	return innermost_id(thread, "NSpid:");
}

bool pid_list_has(const pid_list *list, uint32_t pid)
{
	vec_each(known, list) {
		if (*known == pid)
			return true;
	}
	return false;
}

char *proc_program_path(uint32_t pid)
{
	auto_free char *link = xasprintf("/proc/%u/exe", pid);

	return read_link_at(AT_FDCWD, link);
}

bool proc_have_ended(const struct ns_home *home, const pid_list *ids, bool are_threads)
{
	vec_each(id, ids) {
		if (!proc_has_ended(home, *id, are_threads))
			return false;
	}
	return true;
}
