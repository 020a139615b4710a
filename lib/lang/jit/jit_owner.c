#include "lang/jit/jit_owner.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/fields.h"
#include "base/hash.h"

#define PF_FORKNOEXEC 0x40
/* A runtime opens its map early, and a server may have a million descriptors. */
#define MAX_SEARCHED_DESCRIPTORS 256

static int read_stat(struct jit_owner *owner)
{
	auto_buffer struct buffer text = { 0 };

	if (read_file_at(owner->process, "stat", PROC_MAX_STATUS_BYTES, &text) < 0)
		return -1;

	struct cursor stat = buffer_cursor(&text);

	owner->started_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
	                    proc_stat_number(stat, STAT_START_TIME) * PROC_TICK_NS;
	owner->is_forked = proc_stat_number(stat, STAT_FLAGS) & PF_FORKNOEXEC;
	owner->stack_start = proc_stat_number(stat, STAT_START_OF_STACK);
	owner->parent_pid = (uint32_t)proc_stat_number(stat, STAT_PARENT);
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
	struct stat st;

	*owner = (struct jit_owner){ .process = proc_open_living(&target->home, target->pid),
		                     .root = NS_NO_ROOT };
	if (read_stat(owner) < 0 || fstatat(owner->process, "status", &st, 0) < 0 ||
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
	/* A change of user makes a process undumpable until its next exec, and the kernel then
	 * gives its files in /proc to that root. */
	owner->former_uid = st.st_uid;
	owner->caught_signals = cur_number(&caught, 16);
	return ns_process_root(owner->process, &owner->root);
}

void jit_owner_deinit(struct jit_owner *owner)
{
	close_fd(&owner->process);
	ns_root_deinit(&owner->root);
}

int jit_owner_open_held(const struct jit_owner *owner, const struct ns_home *home,
                        const char *pattern, uint32_t *ret_number)
{
	for (unsigned fd = 0; fd < MAX_SEARCHED_DESCRIPTORS; fd++) {
		auto_free char *link = xasprintf("fd/%u", fd);
		auto_free char *path = read_link_at(owner->process, link);
		struct stat st;

		/* The link's own mode tells how the file was opened. */
		if (fnmatch(pattern, path, 0) != 0 ||
		    fstatat(owner->process, link, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !(st.st_mode & S_IWUSR))
			continue;

		struct cursor number = cur_of_text(strrchr(path, '-') + 1);

		*ret_number = (uint32_t)cur_number(&number, 10);
		return ns_open_link(home, owner->process, link);
	}
	return fail_with(ENOENT);
}

/* Starts are rounded down to ticks. */
static uint64_t latest_fork_of(const struct jit_owner *heir)
{
	return heir->started_ns + PROC_TICK_NS;
}

/* A daemon's first process is long gone, but its heirs may still have its map open. All that hold
 * one file have the same forebear, so the file stands in for its reset_time. */
static void find_by_held_map(const struct jit_owner *heir, const struct ns_home *home,
                             struct forebear *ret)
{
	uint32_t number;
	auto_close int fd = jit_owner_open_held(heir, home, "*/tmp/perf-*.map*", &number);
	struct stat st;

	if (fd >= 0 && number != heir->inner_pid && fstat(fd, &st) == 0)
		*ret = (struct forebear){ .inner_pid = number,
			                  .reset_time = hash_mix(st.st_dev, st.st_ino),
			                  .fork_time = latest_fork_of(heir) };
}

/* A parent may have adopted the process, or made an exec since. Its stack then lies elsewhere. */
void jit_find_forebears(const struct jit_target *target, struct forebear *ret)
{
	struct jit_target next = *target;

	for (size_t i = 0; i < MAX_FOREBEARS; i++) {
		auto_owner struct jit_owner heir;

		if (jit_owner_init(&heir, &next) < 0 || !heir.is_forked)
			return;
		next.pid = target->home.pid_depth ? 0 : heir.parent_pid;

		auto_owner struct jit_owner parent;

		if (jit_owner_init(&parent, &next) < 0 || parent.stack_start != heir.stack_start) {
			find_by_held_map(&heir, &target->home, &ret[i]);
			return;
		}
		ret[i] = (struct forebear){ next.pid, parent.inner_pid,
			                    .fork_time = latest_fork_of(&heir) };
	}
}
