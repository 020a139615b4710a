/* A JVM that gets SIGQUIT and finds /tmp/.attach_pidN starts to listen on /tmp/.java_pidN. Without
 * that file it prints its threads, and any other program may die of the signal. */
#include "lang/jit/jit_attach.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"

#define LISTEN_TIMEOUT_NS (2 * NS_PER_S)
#define LISTEN_POLL_MS 10
#define ANSWER_TIMEOUT_MS 4000
#define MAX_COUNTERS_BYTES (2 * MIB)

struct attach {
	const struct jit_target *target;
	const struct jit_owner *owner;
	int pidfd; /* -1 on an old kernel */
	int tmp;
};

static bool holds(const struct buffer *bytes, const char *text, size_t len)
{
	return bytes->len && memmem(bytes->bytes, bytes->len, text, len);
}

static bool has_disabling_option(int process, const char *file)
{
	static const char option[] = "-XX:+DisableAttachMechanism";
	auto_buffer struct buffer words = { 0 };

	read_file_at(process, file, PROC_MAX_MAPS_BYTES, &words);
	return holds(&words, option, strlen(option));
}

/* The JVM's counters tell even if the option came from a file. A value follows its name. */
static bool counters_forbid(const struct attach *attach, struct buffer *maps)
{
	static const char cannot_attach[] = "sun.rt.jvmCapabilities\0"
					    "0";
	const char *found = strstr(buffer_text(maps), "/hsperfdata_");
	struct cursor rest = cur_of_text(found ? found : "");
	auto_free char *path = cur_dup(cur_until(&rest, '\n'));
	auto_close int fd = ns_open_file(&attach->target->home, attach->tmp, path);
	auto_buffer struct buffer counters = { 0 };

	return fd >= 0 && read_to_end(fd, MAX_COUNTERS_BYTES, &counters) == 0 &&
	       holds(&counters, cannot_attach, sizeof(cannot_attach) - 1);
}

static enum jit_gap check_jvm(const struct attach *attach)
{
	const struct jit_owner *owner = attach->owner;
	auto_buffer struct buffer maps = { 0 };

	if (read_file_at(owner->process, "maps", PROC_MAX_MAPS_BYTES, &maps) < 0 ||
	    !strstr(buffer_text(&maps), "/libjvm.so"))
		return JIT_GAP_JVM_NOT_READY;
	/* OpenJ9 has a libjvm.so too, and answers the signal with a dump on the disk. */
	if (strstr(buffer_text(&maps), "/libj9vm"))
		return JIT_GAP_JVM_REFUSED;
	if (has_disabling_option(owner->process, "cmdline") ||
	    has_disabling_option(owner->process, "environ") || counters_forbid(attach, &maps))
		return JIT_GAP_JVM_DISABLED;
	return JIT_GAP_NONE;
}

/* The socket is reached through a descriptor, so that no link leads out of the container. */
static int connect_to_jvm(const struct attach *attach)
{
	auto_free char *name = xasprintf(".java_pid%u", attach->owner->inner_pid);
	auto_close int ref = ns_walk_path(attach->tmp, name);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct ucred peer;
	socklen_t len = sizeof(peer);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", ref);
	if (ref < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) < 0 ||
	    (uint32_t)peer.pid != attach->target->pid)
		return -1;
	return take_fd(&fd);
}

static int send_quit(const struct attach *attach)
{
	if (attach->pidfd >= 0)
		return (int)syscall(SYS_pidfd_send_signal, attach->pidfd, SIGQUIT, NULL, 0);
	return kill((pid_t)attach->target->pid, SIGQUIT);
}

static int await_listener(const struct attach *attach)
{
	uint64_t deadline = monotonic_ns() + LISTEN_TIMEOUT_NS;
	struct pollfd ending = { .fd = attach->pidfd, .events = POLLIN };
	int fd = -1;

	while (fd < 0 && monotonic_ns() < deadline && poll(&ending, 1, LISTEN_POLL_MS) <= 0)
		fd = connect_to_jvm(attach);
	return fd;
}

static enum jit_gap start_listener(const struct attach *attach, int *ret)
{
	const struct jit_owner *owner = attach->owner;

	/* A JVM that is starting would die of the signal. One with -Xrs listens by itself. */
	if (!(owner->caught_signals & (1 << (SIGQUIT - 1))))
		return JIT_GAP_JVM_NOT_READY;

	auto_free char *name = xasprintf(".attach_pid%u", owner->inner_pid);
	/* With O_EXCL, a name without a slash follows no link and opens nothing that was there. */
	auto_close int trigger =
		openat(attach->tmp, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (trigger < 0)
		return JIT_GAP_JVM_DENIED;

	/* The JVM heeds a file of its own user's or of root's. */
	bool is_heeded = fchown(trigger, owner->uid, owner->gid) == 0 || geteuid() == 0;
	bool was_sent = is_heeded && send_quit(attach) == 0;

	if (was_sent)
		*ret = await_listener(attach);
	unlinkat(attach->tmp, name, 0);
	if (!was_sent)
		return JIT_GAP_JVM_DENIED;
	return *ret < 0 ? JIT_GAP_JVM_UNANSWERED : JIT_GAP_NONE;
}

static enum jit_gap ask_for_map(int fd)
{
	/* The protocol's version, an operation and three arguments, each with a NUL. */
	static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
	struct pollfd answer = { .fd = fd, .events = POLLIN };
	char text[256];

	if (send(fd, request, sizeof(request), MSG_NOSIGNAL) != sizeof(request))
		return JIT_GAP_JVM_REFUSED;
	if (poll(&answer, 1, ANSWER_TIMEOUT_MS) <= 0)
		return JIT_GAP_JVM_UNANSWERED;

	ssize_t len = read(fd, text, sizeof(text));
	struct cursor status = cur_make(text, len > 0 ? (size_t)len : 0);

	return cur_equals(cur_until(&status, '\n'), "0") ? JIT_GAP_NONE : JIT_GAP_JVM_REFUSED;
}

static enum jit_gap try_attach(const struct attach *attach)
{
	enum jit_gap result = check_jvm(attach);

	if (result != JIT_GAP_NONE)
		return result;

	auto_close int fd = connect_to_jvm(attach);

	if (fd < 0)
		result = start_listener(attach, &fd);
	return fd < 0 ? result : ask_for_map(fd);
}

enum jit_gap jit_attach(const struct jit_target *target)
{
	/* It is opened before the checks, so the signal can reach only the process that passed. */
	auto_close int pidfd = (int)syscall(SYS_pidfd_open, target->pid, 0);
	auto_owner struct jit_owner owner;

	if (jit_owner_init(&owner, target) < 0)
		return JIT_GAP_JVM_NOT_READY;

	auto_close int tmp = ns_open_directory(owner.root.dir, "/tmp");
	enum jit_gap result = try_attach(&(struct attach){ target, &owner, pidfd, tmp });

	/* A JVM that ended meanwhile did not refuse. */
	if (result != JIT_GAP_NONE && !ns_inode(owner.process, "mnt"))
		return JIT_GAP_JVM_NOT_READY;
	return result;
}
