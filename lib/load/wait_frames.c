/* A stack is read from the scheduler outwards, and has three kinds of evidence.
 *
 *   1. The kernel's frames say what the thread sleeps on. The innermost known one holds, since a
 *      read from a socket can fault on a page and then waits for the disk.
 *   2. Where the kernel's names are hidden, the wrapper of the system call says nearly as much.
 *   3. A futex, a poll or a timer is only a means, and its callers say what it is for. The
 *      outermost known one holds, since a JVM builds its locks from conditions and Python its
 *      conditions from locks. So a function that calls its user's code back is never listed.
 *
 * Whatever is not listed is `other`, and not idle. */
#include "load/wait_frames.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "view/names.h"

/* What waits is never far from the scheduler. This bounds the work for one stack. */
#define MAX_FRAMES 96

enum evidence {
	IN_KERNEL,
	IN_WRAPPER,
	IN_CALLER,
	IN_PYTHON_LOCK, /* a caller that serves conditions too, which only Python's frames tell */
};

/* The globs are for names without their leading underscores. Each ends with a NUL. */
static const struct rule {
	uint8_t evidence;
	struct wait_cause cause;
	const char *globs;
} rules[] = {
	{ IN_KERNEL,
	  { REASON_DISK, false },
	  "io_schedule*\0vfs_fsync*\0do_fsync\0*sys_fsync\0*sys_fdatasync\0*sys_sync\0*sys_syncfs\0"
	  "jbd2_log_wait_commit\0wait_transaction_locked\0balance_dirty_pages*\0submit_bio_"
	  "wait\0" },
	{ IN_KERNEL,
	  { REASON_LOCK, false },
	  "mutex_lock*\0rwsem_down_*\0rt_mutex_slowlock*\0futex_lock_pi\0locks_lock_inode_wait\0"
	  "fcntl_setlk\0*sys_flock\0" },
	{ IN_KERNEL, { REASON_NETWORK, true }, "inet_csk_accept\0unix_accept\0do_accept\0" },
	{ IN_KERNEL,
	  { REASON_NETWORK, false },
	  "sk_wait_data\0sk_stream_wait_*\0sock_recvmsg\0sock_read_iter\0sock_write_iter\0"
	  "unix_stream_read_generic\0udp*_recvmsg\0sock_alloc_send_pskb\0"
	  "inet_stream_connect\0sys_connect\0" },
	{ IN_KERNEL,
	  { REASON_POLL, true },
	  "ep_poll\0do_epoll_wait\0do_select\0core_sys_select\0do_sys_poll\0*sys_epoll_*wait*\0" },
	{ IN_KERNEL, { REASON_TIMER, true }, "do_nanosleep\0hrtimer_nanosleep\0timerfd_read*\0" },
	{ IN_KERNEL,
	  { REASON_OTHER, true },
	  "do_wait\0kernel_wait4\0*pipe_read\0n_tty_read\0eventfd_read\0inotify_read\0"
	  "signalfd_read*\0do_sigtimedwait\0sigsuspend\0*sys_rt_sigsuspend\0*sys_"
	  "pause\0kthread\0" },

	{ IN_WRAPPER, { REASON_DISK, false }, "fsync\0fdatasync\0sync\0syncfs\0sync_file_range\0" },
	{ IN_WRAPPER, { REASON_LOCK, false }, "flock\0lockf\0lockf64\0" },
	{ IN_WRAPPER, { REASON_NETWORK, true }, "accept\0accept4\0" },
	{ IN_WRAPPER,
	  { REASON_NETWORK, false },
	  "recv\0recvfrom\0recvmsg\0send\0sendto\0sendmsg\0connect\0" },
	{ IN_WRAPPER,
	  { REASON_POLL, true },
	  "epoll_wait\0epoll_pwait\0epoll_pwait2\0poll\0ppoll\0select\0pselect\0runtime."
	  "netpoll\0" },
	{ IN_WRAPPER,
	  { REASON_TIMER, true },
	  "nanosleep\0clock_nanosleep\0runtime.usleep\0runtime.usleep.abi0\0" },
	{ IN_WRAPPER,
	  { REASON_OTHER, true },
	  "wait4\0waitpid\0waitid\0pause\0sigsuspend\0sigtimedwait\0" },

	/* C, Rust, Go's runtime, HotSpot and Java, the interpreters' global locks, PostgreSQL. */
	{ IN_CALLER,
	  { REASON_LOCK, false },
	  "pthread_mutex_lock\0pthread_mutex_timedlock\0pthread_mutex_clocklock\0"
	  "pthread_rwlock_*lock\0lll_lock_wait*\0"
	  "ZN3std*Mutex14lock_contended*\0ZN3std*RwLock1[45]*_contended*\0"
	  "ZN11parking_lot*Raw*lock_*slow*\0runtime.lock2\0"
	  "ZN13ObjectMonitor5enterE*\0ZN13ObjectMonitor6EnterIE*\0"
	  "java.util.concurrent.locks.Reentrant*Lock.lock*\0"
	  "java.util.concurrent.locks.StampedLock.acquire*\0"
	  "take_gil\0PyEval_RestoreThread\0rb_mutex_lock\0do_mutex_lock\0"
	  "ProcSleep\0LWLockAcquire\0LWLockAcquireOrWait\0LockBufferForCleanup\0s_lock\0" },
	{ IN_CALLER,
	  { REASON_OTHER, true },
	  "pthread_cond_*wait\0pthread_join\0pthread_clockjoin_ex\0pthread_timedjoin_np\0"
	  "ZN3std*Condvar*wait*\0ZN3std6thread*park*\0ZN11parking_lot*Condvar*wait*\0"
	  "runtime.notesleep\0runtime.notetsleep*\0ZN13ObjectMonitor4waitE*\0"
	  "ZN14PosixSemaphore*wait*\0uv_sem_wait\0"
	  "java.util.concurrent.locks.*ConditionObject.await*\0"
	  "queue_SimpleQueue_get*\0" },
	{ IN_CALLER, { REASON_TIMER, true }, "JVM_Sleep*\0" },
	{ IN_PYTHON_LOCK,
	  { REASON_LOCK, false },
	  "PyThread_acquire_lock_timed\0PyMutex_LockTimed\0" },
};

void wait_frames_init(struct wait_frames *frames, const struct profile *profile)
{
	*frames = (struct wait_frames){
		.profile = profile,
		.of_function = xcalloc(profile_count(profile, TABLE_FUNCTION), sizeof(uint8_t)),
		.of_stack = xcalloc(profile_count(profile, TABLE_STACK), sizeof(struct wait_cause)),
	};
}

void wait_frames_deinit(struct wait_frames *frames)
{
	free(frames->of_function);
	free(frames->of_stack);
}

/* glibc has many names for one function, as in __GI___libc_recv and poll@@GLIBC_2.2.5. A compiler's
 * copy of a C function has a suffix that begins with a dot. */
static char *plain_name(const char *name, bool has_dots)
{
	struct cursor rest = cur_of_text(name);

	while (cur_accept(&rest, "_") || cur_accept(&rest, "GI_") || cur_accept(&rest, "libc_"))
		continue;
	rest = cur_until(&rest, '@');
	if (!has_dots)
		rest = cur_until(&rest, '.');
	return xasprintf("%.*s", CUR_ARGS(rest));
}

static size_t find_rule(const char *name, bool in_kernel, bool is_interpreted)
{
	auto_free char *plain =
		plain_name(name, is_interpreted || strstr(name, "runtime.") == name);

	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		if ((rules[i].evidence == IN_KERNEL) != in_kernel)
			continue;
		for (const char *glob = rules[i].globs; *glob; glob += strlen(glob) + 1) {
			if (fnmatch(glob, plain, 0) == 0)
				return i;
		}
	}
	return COUNT_OF(rules);
}

/* NULL if there is none. */
static const struct rule *rule_of(struct wait_frames *frames, row_id frame)
{
	const struct profile *profile = frames->profile;
	row_id function = profile_frame(profile, frame)->function;
	uint8_t *known = &frames->of_function[function];

	if (!*known) {
		string_id name = profile_function(profile, function)->name;

		*known = (uint8_t)(1 + find_rule(profile_string(profile, name),
		                                 frame_is_kernel(profile, frame),
		                                 frame_is_interpreted(profile, frame)));
	}
	return *known <= COUNT_OF(rules) ? &rules[*known - 1] : NULL;
}

/* What the frames so far have shown. */
struct reading {
	const struct rule *means; /* the kernel's, or else the wrapper's */
	const struct rule *purpose;
	row_id wrapper_image; /* that of the innermost user frame */
	bool has_python;
	bool is_python_condition;
};

/* Python builds conditions, events, joins and queues from locks, in these files. */
static bool makes_conditions(const char *path)
{
	struct cursor name = cur_of_text(base_name(path));

	return cur_equals(name, "threading.py") || cur_equals(name, "thread.py") ||
	       cur_accept(&name, "_queue.");
}

static void read_frame(struct wait_frames *frames, row_id frame, struct reading *reading)
{
	const struct profile *profile = frames->profile;
	const struct rule *rule = rule_of(frames, frame);
	row_id image = profile_frame(profile, frame)->image;
	const struct image_row *row = profile_image(profile, image);

	if (!reading->wrapper_image && !frame_is_kernel(profile, frame))
		reading->wrapper_image = image;
	if (!reading->has_python)
		reading->is_python_condition |=
			makes_conditions(profile_string(profile, row->path));
	reading->has_python |= row->kind == IMAGE_SOURCE && row->language == LANGUAGE_PYTHON;
	if (!rule)
		return;
	if (rule->evidence >= IN_CALLER)
		reading->purpose = rule;
	else if (!reading->means &&
	         (rule->evidence == IN_KERNEL || image == reading->wrapper_image))
		reading->means = rule;
}

static struct wait_cause conclude(const struct reading *reading)
{
	const struct rule *purpose = reading->purpose;
	struct wait_cause means =
		reading->means ? reading->means->cause : (struct wait_cause){ REASON_OTHER, false };

	if (!purpose || (reading->means && !means.is_idle))
		return means;
	if (purpose->evidence == IN_PYTHON_LOCK &&
	    (reading->is_python_condition || !reading->has_python))
		return (struct wait_cause){ REASON_OTHER, reading->is_python_condition };
	return purpose->cause;
}

struct wait_cause wait_frames_cause(struct wait_frames *frames, row_id stack)
{
	struct reading reading = { 0 };
	row_id id = stack;

	if (frames->of_stack[stack].reason != REASON_NONE)
		return frames->of_stack[stack];
	for (int depth = 0; id && depth < MAX_FRAMES; depth++) {
		const struct stack_row *row = profile_stack(frames->profile, id);

		read_frame(frames, row->frame, &reading);
		id = row->parent;
	}
	frames->of_stack[stack] = conclude(&reading);
	return frames->of_stack[stack];
}
