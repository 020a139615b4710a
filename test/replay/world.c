#include "world.h"

#include <fcntl.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/number.h"
#include "check.h"
#include "container/placement.h"
#include "image/images.h"
#include "isa/instruction.h"
#include "kernel/kernel_names.h"
#include "lang/jit/jit_attach.h"
#include "made_elf.h"

#define MAX_DESCRIPTORS 1000
#define MAPS_LINE_BYTES 100

static struct world *world_of(struct machine *machine)
{
	return (struct world *)machine;
}

uint64_t cgroup_id_of_box(uint32_t box)
{
	return 100 + box;
}

size_t open_descriptors(void)
{
	size_t count = 0;

	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static uint64_t now(struct machine *machine)
{
	return world_of(machine)->now;
}

static void submit(struct machine *machine, struct job *job)
{
	struct world *world = world_of(machine);
	uint64_t limit_ns = job->class->time_limit_ns;
	uint64_t delay_ns = 0;

	buffer_printf(&world->job_log, "%s;", job->class->name);
	vec_each(delay, &world->delays) {
		if (!delay_ns && delay->count && strcmp(delay->class, job->class->name) == 0) {
			delay->count--;
			delay_ns = delay->ns;
		}
	}
	vec_push(&world->jobs, (struct waiting_job){ job, world->now + min_u64(delay_ns, limit_ns),
	                                             delay_ns > limit_ns });
}

static void promote(struct machine *machine, struct job *job)
{
	vec_each(waiting, &world_of(machine)->jobs) {
		if (waiting->job == job && !waiting->stalls)
			waiting->due_at = 0;
	}
}

static void end_job(struct world *world, size_t at, bool stalls)
{
	struct job *job = world->jobs.items[at].job;

	vec_splice(&world->jobs, at, 1, 0);
	if (!stalls)
		job->class->run(job);
	job_finish(job, stalls);
	job_destroy(job);
}

/* Like the pool, it leaves the jobs that these lead to for the next call. */
static size_t collect(struct machine *machine)
{
	struct world *world = world_of(machine);
	size_t finished = 0;

	for (size_t at = 0, count = world->jobs.len; at + finished < count;) {
		if (world->jobs.items[at].due_at > world->now) {
			at++;
			continue;
		}
		end_job(world, at, world->jobs.items[at].stalls);
		finished++;
	}
	return finished;
}

void world_drop_jobs(struct world *world)
{
	while (world->jobs.len)
		end_job(world, 0, true);
}

static int wait_for_work(struct machine *machine, pollfd_list *fds, uint64_t deadline)
{
	struct world *world = world_of(machine);
	uint64_t signal_at = world->signal_times.len ? world->signal_times.items[0] : UINT64_MAX;
	uint64_t until = world->has_side_band ? 0 : min_u64(deadline, signal_at);

	(void)fds;
	vec_each(waiting, &world->jobs)
		until = min_u64(until, waiting->due_at);
	world->now = max_u64(world->now, until);
	if (world->now < signal_at)
		return 0;
	vec_splice(&world->signal_times, 0, 1, 0);
	return SIGINT;
}

static struct fake_process *find(struct machine *machine, uint32_t pid)
{
	return map_get(&world_of(machine)->processes, pid);
}

static void list_processes(struct machine *machine, pid_list *ret)
{
	map_each(slot, &world_of(machine)->processes)
		vec_push(ret, (uint32_t)slot->key);
}

static void list_mapping(struct proc_snapshot *snapshot, uint64_t pc, const char *path)
{
	if (path)
		vec_push(&snapshot->maps,
		         (struct mmap_event){ pc, PROGRAM_BYTES, .path = xstrdup(path) });
}

static size_t read_maps(struct machine *machine, bool compares_text, struct proc_snapshot *snapshot)
{
	const struct fake_process *process = find(machine, snapshot->pid);

	(void)compares_text;
	if (!process)
		return 0;
	list_mapping(snapshot, PROGRAM_PC, process->program);
	list_mapping(snapshot, PLUGIN_PC, process->at_plugin_pc);
	list_mapping(snapshot, JIT_PC, process->has_jit_code ? "//anon" : NULL);
	return snapshot->maps.len * MAPS_LINE_BYTES;
}

static void scan(struct machine *machine, bool compares_text, struct proc_snapshot *snapshot)
{
	const struct fake_process *process = find(machine, snapshot->pid);
	struct proc_thread thread = { .tid = snapshot->pid };

	snapshot->is_gone = !process;
	if (!process)
		return;
	cur_copy_text(cur_of_text(base_name(process->program)), thread.comm, sizeof(thread.comm));
	vec_push(&snapshot->threads, thread);
	read_maps(machine, compares_text, snapshot);
}

static void place(struct machine *machine, struct placement *placement)
{
	const struct fake_process *process = find(machine, placement->pid);

	placement_deinit(placement);
	if (!process)
		return;
	placement->inner_pid = process->box ? 1 : process->pid;
	placement->namespaces = (struct namespaces){ HOST_MNT + process->box, INITIAL_PID_NAMESPACE,
		                                     INITIAL_CGROUP_NAMESPACE };
	placement->cgroup = xstrdup(world_of(machine)->boxes.items[process->box].cgroup);
	placement->cgroup_id = cgroup_id_of_box(process->box);
}

static bool has_process_in(struct machine *machine, const char *cgroup)
{
	const struct world *world = world_of(machine);

	map_each(slot, &world->processes) {
		const struct fake_process *process = slot->value;

		if (strcmp(world->boxes.items[process->box].cgroup, cgroup) == 0)
			return true;
	}
	return false;
}

static enum verdict name_container(struct machine *machine, const struct placement *placement,
                                   bool is_new_cgroup, struct container_names *ret)
{
	(void)is_new_cgroup;
	if (!has_process_in(machine, placement->cgroup))
		return NO_CONTAINER;
	*ret = (struct container_names){ .cgroup = xstrdup(placement->cgroup),
		                         .name = xstrdup(base_name(placement->cgroup)),
		                         .is_final = true };
	return KNOWN_RUNTIME;
}

static int read_cpu(struct machine *machine, const char *cgroup, struct cgroup_cpu *ret)
{
	*ret = (struct cgroup_cpu){ 0 };
	return has_process_in(machine, cgroup) ? 0 : fail_with(ENOENT);
}

static int open_nothing(void)
{
	int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	CHECK(fd >= 0 && fd < MAX_DESCRIPTORS);
	return fd;
}

/* A container's files can be reached only through a living process of it. The inode tells the box.
 */
static void open_file(struct machine *machine, const struct locate_request *request,
                      struct located_file *ret)
{
	const struct fake_process *process = find(machine, request->mapper.pid);

	if (!process)
		process = find(machine, request->mapper.relative_pid);
	*ret = (struct located_file){ .fd = -1, .gap = GAP_GONE };
	if (process || request->mapper.shares_our_mounts)
		*ret = (struct located_file){ true, open_nothing(),
			                      .identity.inode = process ? process->box : 0 };
}

static void add_function(struct symtab_builder *builder, uint64_t start, const char *prefix,
                         const char *name)
{
	auto_free char *text = xasprintf("%s%s", prefix, name);

	symtab_add(builder, (struct symbol_candidate){ .start = start, .size = 0x100 },
	           cur_of_text(text));
}

/* A .debug_frame which says that main has no caller. */
static void add_rules(struct cfi *cfi, size_t nops)
{
	auto_made_elf struct made_elf made;
	auto_buffer struct buffer section = { 0 };

	/* Version 1; the CFA is rsp + 8, and the return address is undefined. */
	put_copies(&section,
	           MADE_BYTES("\x0e\0\0\0\xff\xff\xff\xff\x01\0\x01\x78\x10\x0c\x07\x08\x07\x10"),
	           1);
	put_frame_entry(&section, MADE_CODE_VADDR + 0x100, 0x100, 0);
	if (nops) {
		/* The CFA is rsp + 16, and the return address is just below it. */
		put_frame_entry(&section, MADE_CODE_VADDR + 0x300, 0x100, 4 + nops);
		put_copies(&section, MADE_BYTES("\x0e\x10\x90\x01"), 1);
		put_copies(&section, MADE_BYTES("\0"), nops);
	}
	made_init(&made);
	made_section(&made, ".debug_frame", SHT_PROGBITS, buffer_cursor(&section));
	cfi_add_elf(cfi, made_open(&made));
}

static void describe_python(struct interpreter *ret)
{
	*ret = fake_python_build(312);
	ret->root_vaddr -= PROGRAM_PC - MADE_CODE_VADDR;
	ret->known_object_vaddr -= PROGRAM_PC - MADE_CODE_VADDR;
	ret->evaluator[0] =
		(struct vaddr_range){ MADE_CODE_VADDR + 0x200, MADE_CODE_VADDR + 0x300 };
}

static void load(struct machine *machine, const struct load_request *request,
                 struct image_tables *ret)
{
	static const char *const names[] = { "_main", "_hot", "_cold" };
	const struct box *box = &world_of(machine)->boxes.items[request->identity.inode];
	struct symtab_builder builder = { 0 };
	struct error err;

	CHECK(fcntl(request->fd, F_GETFD) >= 0);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		add_function(&builder, MADE_CODE_VADDR + 0x100 * (i + 1), base_name(request->path),
		             names[i]);
	CHECK_EQ(symtab_finish(&builder, &ret->symbols, &err), 0);
	vec_push(&ret->code,
	         (struct elf_segment){ .vaddr = MADE_CODE_VADDR, .file_size = PROGRAM_BYTES });
	add_rules(&ret->cfi, box->rule_nops);
	ret->lines_bytes = box->table_bytes;
	if (strcmp(request->path, PYTHON_PATH) == 0)
		describe_python(&ret->interpreter);
	if (strcmp(request->path, JVM_PATH) == 0) {
		ret->interpreter = ((const struct world *)machine)->jvm;
		ret->bare.instruction_set = &x86_64_instructions;
	}
}

static void read_kernel(struct machine *machine, struct kernel_reading *reading)
{
	struct symtab_builder builder = { 0 };
	struct error err;

	(void)machine;
	add_function(&builder, KERNEL_TEXT_PC, "", "idle");
	CHECK_EQ(symtab_finish(&builder, &reading->symbols.core, &err), 0);
	reading->symbols.text_pc = KERNEL_TEXT_PC;
}

static void read_jit_file(struct machine *machine, struct jit_file *file,
                          const struct jit_target *target, const char *dump_path,
                          struct jit_piece *ret)
{
	const struct fake_process *process = find(machine, target->pid);

	if (process && file->fd < 0 && file->directory < 0)
		file->directory = open_nothing();
	if (!process && (file->fd >= 0 || file->directory >= 0))
		process = map_get(&world_of(machine)->ended, target->pid);
	if (!process || !(dump_path || process->jit_map)) {
		ret->gap = file->fd >= 0 ? JIT_GAP_NONE : process ? JIT_GAP_NO_MAP : JIT_GAP_GONE;
		return;
	}

	struct cursor whole = dump_path ? cur_make(process->jit_dump, process->jit_dump_len)
	                                : cur_of_text(process->jit_map);
	struct cursor rest = cur_from(whole, file->offset);

	if (file->fd < 0)
		file->fd = take_fd(&file->directory);
	buffer_put(&ret->bytes, rest.at, rest.left);
	ret->written_ns = process->jit_written_ns;
}

static struct user_place find_sleeper(struct machine *machine, uint32_t tid)
{
	const struct fake_process *process = find(machine, tid);

	return process ? process->sleeps_at : (struct user_place){ 0 };
}

static struct thread_queueing read_queueing(struct machine *machine, uint32_t tid)
{
	const struct fake_process *process = find(machine, tid);

	return process ? process->queueing : (struct thread_queueing){ 0 };
}

/* It takes as long as a delay of the class "attach" says. */
static enum jit_gap attach_jvm(struct machine *machine, const struct jit_target *target)
{
	return find(machine, target->pid) ? JIT_GAP_NONE : JIT_GAP_JVM_NOT_READY;
}

static size_t read_memory(struct machine *machine, uint32_t pid, uint64_t address, void *ret,
                          size_t len)
{
	const struct fake_process *process = find(machine, pid);

	return process && process->memory &&
	                       process->memory->read(process->memory, address, ret, len)
	               ? len
	               : 0;
}

static uint32_t inner_id(struct machine *machine, uint32_t tid)
{
	return find(machine, tid) ? FAKE_PYTHON_TID : 0;
}

void world_init(struct world *world)
{
	*world = (struct world){
		.machine = { .host = { .home.mnt_inode = HOST_MNT, .mnt_inode = HOST_MNT },
		             .max_leases = 512,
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
		             .open = open_file,
		             .load = load,
		             .read_kernel = read_kernel,
		             .read_jit_file = read_jit_file,
		             .attach_jvm = attach_jvm,
		             .find_sleeper = find_sleeper,
		             .read_queueing = read_queueing,
		             .read_memory = read_memory,
		             .inner_id = inner_id },
		.now = 1000 * NS_PER_S,
	};
	vec_push(&world->boxes, (struct box){ .cgroup = xstrdup("/") });
}

void world_deinit(struct world *world)
{
	world_drop_jobs(world);
	map_each(slot, &world->processes)
		free(slot->value);
	map_deinit(&world->processes);
	map_free_values(&world->ended);
	vec_each(box, &world->boxes)
		free(box->cgroup);
	vec_free(&world->boxes);
	vec_free(&world->delays);
	vec_free(&world->jobs);
	vec_free(&world->signal_times);
	buffer_deinit(&world->job_log);
}
