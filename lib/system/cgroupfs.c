#include "system/cgroupfs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/fields.h"
#include "base/number.h"
#include "system/procfs.h"

#define MAX_PROCS_BYTES (32 * MIB)
#define MAX_STAT_BYTES (64 * KIB)

/* ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS [TAGS...] - TYPE SOURCE SUPER-OPTIONS */
char *cgroup_find_mount(struct cursor mountinfo, const char *controller)
{
	struct cursor unified = { 0 };

	while (mountinfo.left) {
		struct cursor line = cur_until(&mountinfo, '\n');

		for (int field = 0; field < 4; field++)
			cur_word(&line);

		struct cursor mount_point = cur_word(&line);

		while (line.left && !cur_equals(cur_word(&line), "-"))
			continue;

		struct cursor type = cur_word(&line);

		cur_word(&line);
		if (cur_equals(type, "cgroup") && field_list_has(cur_word(&line), controller))
			return cur_dup(mount_point);
		if (cur_equals(type, "cgroup2") && !unified.left)
			unified = mount_point;
	}
	return unified.left ? cur_dup(unified) : NULL;
}

char *cgroup_mount_of(int dir, const char *path, const char *controller)
{
	auto_buffer struct buffer text = { 0 };

	return cgroup_find_mount(read_text_at(dir, path, MAX_MOUNTINFO_BYTES, &text), controller);
}

/* NUMBER:CONTROLLERS:PATH, where the path may hold colons too. */
char *cgroup_find_path(struct cursor text, const char *controller)
{
	struct cursor unified = cur_of_text("/");

	while (text.left) {
		struct cursor line = cur_until(&text, '\n');

		cur_until(&line, ':');

		struct cursor controllers = cur_until(&line, ':');

		if (field_list_has(controllers, controller))
			return cur_dup(line);
		if (!controllers.left && line.left)
			unified = line;
	}
	return cur_dup(unified);
}

static uint32_t read_limit(int dir)
{
	auto_buffer struct buffer text = { 0 };
	int64_t quota = 0;
	int64_t period = 0;

	if (read_file_at(dir, "cpu.max", MAX_STAT_BYTES, &text) == 0) {
		struct cursor line = buffer_cursor(&text);

		quota = (int64_t)cur_number(&line, 10);
		cur_skip_blanks(&line);
		period = (int64_t)cur_number(&line, 10);
	} else {
		read_number_at(dir, "cpu.cfs_quota_us", &quota);
		read_number_at(dir, "cpu.cfs_period_us", &period);
	}
	if (quota <= 0 || period <= 0)
		return 0;
	return (uint32_t)min_u64(max_u64((uint64_t)quota * 1000 / (uint64_t)period, 1), UINT32_MAX);
}

bool cgroup_is_at_or_below(const char *path, const char *top)
{
	for (;;) {
		path += strspn(path, "/");
		top += strspn(top, "/");

		size_t len = strcspn(top, "/");

		if (!len)
			return true;
		if (strcspn(path, "/") != len || strncmp(path, top, len) != 0)
			return false;
		path += len;
		top += len;
	}
}

bool cgroup_may_lie_in(const char *path, const char *cgroup)
{
	const char *name = cgroup + strspn(cgroup, "/");
	size_t len = strlen(name);

	while (len && name[len - 1] == '/')
		len--;
	for (const char *slash = path; len && (slash = strchr(slash, '/')); slash++) {
		if (strncmp(slash + 1, name, len) == 0 && strchr("/", slash[1 + len]))
			return true;
	}
	return !len;
}

/* A path above our cgroup namespace's root cannot be opened: ".." would stop at the mount. */
static int open_cgroup(int hierarchy, const char *path)
{
	return strstr(path, "/..") ? fail_with(EXDEV) : ns_open_directory(hierarchy, path);
}

/* Every cgroup of v2 has it in cpu.stat. In v1 it takes the controller cpuacct. */
static int read_usage(int dir, struct cursor stat, uint64_t *ret_ns)
{
	int64_t ns;

	if (field_find(stat, "usage_usec ").left) {
		*ret_ns = field_number(stat, "usage_usec ") * NS_PER_US;
		return 0;
	}
	if (read_number_at(dir, "cpuacct.usage", &ns) < 0)
		return -1;
	*ret_ns = (uint64_t)ns;
	return 0;
}

int cgroup_read_usage(int hierarchy, const char *path, uint64_t *ret_ns)
{
	auto_close int dir = open_cgroup(hierarchy, path);
	auto_buffer struct buffer text = { 0 };

	return read_usage(dir, read_text_at(dir, "cpu.stat", MAX_STAT_BYTES, &text), ret_ns);
}

int cgroup_read_cpu(int hierarchy, const char *path, struct cgroup_cpu *ret)
{
	auto_close int dir = open_cgroup(hierarchy, path);
	auto_buffer struct buffer text = { 0 };
	uint32_t limit = read_limit(dir);

	/* Last, so that a cgroup which is being removed does not seem to have lost its limit. */
	if (read_file_at(dir, "cpu.stat", MAX_STAT_BYTES, &text) < 0)
		return -1;

	struct cursor stat = buffer_cursor(&text);

	*ret = (struct cgroup_cpu){
		.limit_millicores = limit,
		.periods = field_number(stat, "nr_periods "),
		.throttled_periods = field_number(stat, "nr_throttled "),
		.throttled_ns = field_number(stat, "throttled_time ") +
		                field_number(stat, "throttled_usec ") * NS_PER_US,
	};
	read_usage(dir, stat, &ret->usage_ns);
	return 0;
}

/* some avg10=0.00 avg60=0.00 avg300=0.00 total=MICROSECONDS */
bool cgroup_read_pressure(int hierarchy, const char *path, uint64_t *ret_ns)
{
	auto_close int dir = open_cgroup(hierarchy, path);
	auto_buffer struct buffer text = { 0 };
	struct cursor line =
		field_find(read_text_at(dir, "cpu.pressure", MAX_STAT_BYTES, &text), "some ");
	struct cursor word = cur_word(&line);

	while (word.left && !cur_accept(&word, "total="))
		word = cur_word(&line);
	*ret_ns = cur_number(&word, 10) * NS_PER_US;
	return !word.failed;
}

uint64_t cgroup_memory_limit(int hierarchy, const char *path)
{
	auto_free char *above = xstrdup(path);
	uint64_t tightest = CGROUP_UNLIMITED_FROM;

	for (char *slash; (slash = strrchr(above, '/')); *slash = '\0') {
		auto_close int dir = open_cgroup(hierarchy, above);
		int64_t bytes;

		if (read_number_at(dir, "memory.max", &bytes) == 0 ||
		    read_number_at(dir, "memory.limit_in_bytes", &bytes) == 0)
			tightest = min_u64(tightest, (uint64_t)bytes);
	}
	return tightest < CGROUP_UNLIMITED_FROM ? tightest : 0;
}

void cgroup_list_processes(int hierarchy, const char *path, pid_list *ret)
{
	auto_close int dir = open_cgroup(hierarchy, path);
	auto_buffer struct buffer text = { 0 };
	struct cursor lines = read_text_at(dir, "cgroup.procs", MAX_PROCS_BYTES, &text);

	while (lines.left) {
		struct cursor line = cur_until(&lines, '\n');

		vec_push(ret, (uint32_t)cur_number(&line, 10));
	}
}

void cgroup_list_tree(int dir, pid_list *ret)
{
	auto_names name_list paths = { 0 };

	vec_push(&paths, xstrdup("."));
	for (size_t i = 0; i < paths.len; i++) {
		auto_names name_list names = { 0 };

		if (list_directory_at(dir, paths.items[i], SIZE_MAX, &names) < 0)
			continue;
		cgroup_list_processes(dir, paths.items[i], ret);
		vec_each(name, &names)
			vec_push(&paths, xasprintf("%s/%s", paths.items[i], *name));
	}
}

bool cgroup_holds_whole_processes(const char *mount, const char *path)
{
	auto_free char *file = xasprintf("%s/%s/cgroup.type", mount, path);
	auto_buffer struct buffer text = { 0 };
	struct cursor type = read_text_at(AT_FDCWD, file, MAX_STAT_BYTES, &text);

	return cur_accept(&type, "domain");
}

bool cgroup_is_gone(int hierarchy, const char *path)
{
	auto_close int dir = open_cgroup(hierarchy, path);

	return dir < 0 && errno == ENOENT;
}

uint64_t cgroup_id_of(int hierarchy, const char *path)
{
	auto_close int dir = open_cgroup(hierarchy, path);
	struct stat st;

	return dir >= 0 && fstat(dir, &st) == 0 ? st.st_ino : 0;
}

const char *cgroup_path_below_mount(int hierarchy, const char *path, uint64_t id)
{
	for (; path && *path; path = strchr(path + 1, '/')) {
		if (cgroup_id_of(hierarchy, path) == id)
			return path;
	}
	return NULL;
}

char *cgroup_path_of_process(const struct ns_home *home, uint32_t pid, const char *controller)
{
	auto_close int process = proc_open_living(home, pid);
	auto_buffer struct buffer text = { 0 };

	if (proc_read_cgroups(process, &text) < 0)
		return NULL;
	return cgroup_find_path(buffer_cursor(&text), controller);
}
