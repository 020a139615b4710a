#include "record/live_machine.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fields.h"
#include "base/number.h"
#include "container/placement.h"
#include "image/images.h"
#include "image/locate.h"
#include "kernel/kernel_names.h"
#include "kernel/running_kernel.h"
#include "lang/jit/jit_attach.h"
#include "machine/pool.h"
#include "system/other_memory.h"

/* Three may read tables at once, one more may scan, and the last is kept for urgent jobs. */
#define WORKER_THREADS 5

static volatile sig_atomic_t was_typed;

void stop_signal_note(int number, int code)
{
	was_typed = number == SIGINT && code == SI_KERNEL;
}

bool stop_signal_has_reached(pid_t pid)
{
	return was_typed && getpgid(pid) == getpgrp();
}

void stop_signals_list(sigset_t *ret)
{
	struct sigaction hangup;

	sigemptyset(ret);
	sigaddset(ret, SIGINT);
	sigaddset(ret, SIGTERM);
	sigaddset(ret, SIGCHLD);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(ret, SIGHUP);
}

int stop_signals_catch(struct error *err)
{
	sigset_t caught;

	stop_signals_list(&caught);
	sigprocmask(SIG_SETMASK, &caught, NULL);
	signal(SIGPIPE, SIG_IGN);
	/* The recorder watches its CPU time itself, since a hard limit gives no warning. */
	signal(SIGXCPU, SIG_IGN);

	int fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? err_set(err, errno, "cannot create a signalfd") : fd;
}

/* The last one that has come since the former call, or 0. */
static int stop_signals_read(int fd)
{
	struct signalfd_siginfo info;
	int received = 0;

	while (read(fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		received = (int)info.ssi_signo;
		stop_signal_note(received, info.ssi_code);
	}
	return received;
}

struct live_machine {
	struct machine machine;
	const struct naming *naming;
	struct pool *pool;
	int signal_fd;
};

static struct live_machine *live_of(struct machine *machine)
{
	return (struct live_machine *)machine;
}

static uint64_t now(struct machine *machine)
{
	(void)machine;
	return monotonic_ns();
}

static void submit(struct machine *machine, struct job *job)
{
	pool_submit(live_of(machine)->pool, job);
}

static void promote(struct machine *machine, struct job *job)
{
	pool_promote(live_of(machine)->pool, job);
}

static size_t collect(struct machine *machine)
{
	return pool_collect(live_of(machine)->pool, monotonic_ns());
}

static int wait_for_work(struct machine *machine, pollfd_list *fds, uint64_t deadline)
{
	uint64_t time = monotonic_ns();
	uint64_t wait_ms = deadline > time ? (deadline - time + NS_PER_MS - 1) / NS_PER_MS : 0;

	poll_for_input(fds, pool_fd(live_of(machine)->pool));
	poll_for_input(fds, live_of(machine)->signal_fd);
	poll(fds->items, fds->len, (int)wait_ms);
	return fds->items[fds->len - 1].revents ? stop_signals_read(live_of(machine)->signal_fd)
	                                        : 0;
}

static void list_processes(struct machine *machine, pid_list *ret)
{
	proc_list_processes(&machine->host.home, ret);
}

static void scan(struct machine *machine, bool compares_text, struct proc_snapshot *snapshot)
{
	if (proc_snapshot_read(&machine->host.home, snapshot->pid, snapshot) < 0)
		snapshot->is_gone = pid_is_unused(snapshot->pid);
	else
		snapshot->is_gone = !snapshot->threads.len;
	if (compares_text)
		moved_text_restore(&machine->host.home, snapshot);
	snapshot->read_ns = clock_ns(CLOCK_REALTIME);
}

static size_t read_maps(struct machine *machine, bool compares_text, struct proc_snapshot *snapshot)
{
	size_t len = proc_snapshot_read_maps(&machine->host.home, snapshot);

	if (compares_text)
		moved_text_restore(&machine->host.home, snapshot);
	return len;
}

static void place(struct machine *machine, struct placement *placement)
{
	placement_deinit(placement);
	placement_read(&machine->host, placement->pid, placement);
}

static enum verdict name_container(struct machine *machine, const struct placement *placement,
                                   bool is_new_cgroup, struct container_names *ret)
{
	return placement_judge(&machine->host, placement, is_new_cgroup, ret);
}

static int read_cpu(struct machine *machine, const char *cgroup, struct cgroup_cpu *ret)
{
	const struct host_view *host = &machine->host;

	if (cgroup_read_cpu(host->cpu_cgroups, cgroup, ret) == 0) {
		/* A hybrid host may account CPU time only in its v2 hierarchy. */
		if (!ret->usage_ns)
			cgroup_read_usage(host->perf_cgroups, cgroup, &ret->usage_ns);
		return 0;
	}
	return fail_with(cgroup_is_gone(host->cpu_cgroups, cgroup) &&
	                                 cgroup_is_gone(host->perf_cgroups, cgroup)
	                         ? ENOENT
	                         : ENOTSUP);
}

/* The recorder grows as it starts, which says nothing about the machine. */
static bool read_usage(struct machine *machine, bool is_last, struct process_usage *usage)
{
	return usage->pid != (uint32_t)getpid() &&
	       process_usage_read(&machine->host.home, is_last, usage);
}

static bool read_pressure(struct machine *machine, const char *cgroup, uint64_t *ret_ns)
{
	return cgroup_read_pressure(machine->host.unified_cgroups, cgroup, ret_ns);
}

static int open_pagemap(struct machine *machine, uint32_t pid)
{
	auto_close int process = proc_open_living(&machine->host.home, pid);

	return openat(process, "pagemap", O_RDONLY | O_CLOEXEC);
}

static bool read_rss(struct machine *machine, uint32_t pid, uint64_t *ret)
{
	return process_read_rss(&machine->host.home, pid, ret);
}

static uint64_t count_kills(struct machine *machine)
{
	auto_buffer struct buffer text = { 0 };

	return field_number(read_text_at(machine->host.home.proc, "vmstat", MIB, &text),
	                    "oom_kill ");
}

static uint64_t read_memory_limit(struct machine *machine, const char *cgroup)
{
	return cgroup_memory_limit(machine->host.memory_cgroups, cgroup);
}

static void open_file(struct machine *machine, const struct locate_request *request,
                      struct located_file *ret)
{
	struct locate_request completed = *request;

	completed.wants_lines = live_of(machine)->naming->wants_lines;
	if (strcmp(request->mapping.path, VDSO_PATH) == 0)
		locate_vdso(&request->mapping, ret);
	else
		locate_file(&machine->host.home, &completed, ret);
}

static void load(struct machine *machine, const struct load_request *request,
                 struct image_tables *ret)
{
	const struct naming *naming = live_of(machine)->naming;
	const struct ns_home *home = &machine->host.home;
	auto_close int process =
		request->identity.debug_stamp ? proc_open_living(home, request->pid) : -1;
	auto_root struct ns_root root = NS_NO_ROOT;

	if (request->fd < 0 && image_load_vdso(ret, &request->identity.build_id))
		return;
	ns_process_root(process, &root);
	image_load_file(ret, request->fd, &request->identity,
	                (struct image_request){ .debug = { .places = &naming->places,
	                                                   .home = home,
	                                                   .container_root = root.dir,
	                                                   .path = request->path },
	                                        .wants_lines = naming->wants_lines,
	                                        .wants_code = naming->wants_code });
}

/* The modules are listed before the symbols, so a change in between shows at the next check. */
static void read_kernel(struct machine *machine, struct kernel_reading *reading)
{
	auto_buffer struct buffer list = { 0 };
	struct error ignored;

	(void)machine;
	if (reading->program_id) {
		bpf_functions_of(reading->program_id, &reading->programs);
		return;
	}

	uint64_t digest = modules_read_list(&list);

	if (reading->lists_programs)
		bpf_functions_of_all(&reading->programs);
	if (digest == reading->digest && !reading->is_first)
		return;

	auto_close int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && kallsyms_read(&reading->symbols, fd, &ignored) == 0)
		modules_identify(&reading->symbols, buffer_cursor(&list));
	reading->build_id = kernel_build_id();
	reading->digest = digest;
	reading->has_symbols = true;
}

static void read_jit_file(struct machine *machine, struct jit_file *file,
                          const struct jit_target *target, const char *dump_path,
                          struct jit_piece *ret)
{
	(void)machine;
	jit_file_read(file, target, dump_path, ret);
}

static enum jit_gap attach_jvm(struct machine *machine, const struct jit_target *target)
{
	(void)machine;
	return jit_attach(target);
}

static struct user_place find_sleeper(struct machine *machine, uint32_t tid)
{
	return sleeper_find(&machine->host.home, tid);
}

static struct thread_queueing read_queueing(struct machine *machine, uint32_t tid)
{
	return queueing_read(&machine->host.home, tid);
}

static size_t read_memory(struct machine *machine, uint32_t pid, uint64_t address, void *ret,
                          size_t len)
{
	return other_memory_read(&machine->host.home, pid, address, ret, len);
}

static uint32_t inner_id(struct machine *machine, uint32_t tid)
{
	auto_close int thread = ns_open_process(&machine->host.home, tid);

	return proc_inner_tid(thread);
}

struct machine *live_machine_create(const struct host_view *host, const struct naming *naming,
                                    int signal_fd, struct error *err)
{
	struct live_machine live = {
		.machine = { .host = *host,
		             .now = now,
		             .submit = submit,
		             .promote = promote,
		             .collect = collect,
		             .wait = wait_for_work,
		             .list_processes = list_processes,
		             .scan = scan,
		             .read_maps = read_maps,
		             .place = place,
		             .name_container = name_container,
		             .read_cpu = read_cpu,
		             .read_usage = read_usage,
		             .read_pressure = read_pressure,
		             .open_pagemap = open_pagemap,
		             .read_rss = read_rss,
		             .count_kills = count_kills,
		             .read_memory_limit = read_memory_limit,
		             .open = open_file,
		             .load = load,
		             .read_kernel = read_kernel,
		             .read_jit_file = read_jit_file,
		             .attach_jvm = attach_jvm,
		             .find_sleeper = find_sleeper,
		             .read_queueing = read_queueing,
		             .read_memory = read_memory,
		             .inner_id = inner_id },
		.naming = naming,
		.pool = pool_create("prof-work", WORKER_THREADS, err),
		.signal_fd = signal_fd,
	};

	return live.pool ? xmemdup(&live, sizeof(live)) : NULL;
}

void live_machine_abandon(struct machine *machine)
{
	pool_abandon(live_of(machine)->pool);
}
