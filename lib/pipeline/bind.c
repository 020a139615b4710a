#include "pipeline/bind.h"

#include "base/alloc.h"
#include "base/number.h"
#include "unwind/state.h"

/* Without copies of the stack, a program that is never caught in user mode may leave no sign that
 * its exec is over. These count from the mapping of the vDSO, and where there is none from the
 * exec. */
#define LONGEST_END_OF_EXEC_NS (100 * NS_PER_MS)
#define LONGEST_EXEC_NS (10 * NS_PER_S)

static struct sample_groups count_in_groups(struct groups *groups,
                                            const struct bound_sample *sample,
                                            struct membership membership,
                                            struct namespaces namespaces)
{
	membership.cgroup = groups_cgroup_of(groups, membership, sample->event.cgroup_id);
	return (struct sample_groups){
		.cgroup = membership.cgroup,
		.counted = groups_count_sample(groups, membership, sample->task.pid, namespaces),
	};
}

static bool has_moved(const struct process *process, uint64_t cgroup_id)
{
	const struct group *known = process->membership.cgroup;

	return cgroup_id && known && known->id && known->id != cgroup_id;
}

/* Moves to another cgroup mostly go untold, so the sample's own word is the only sure one. Nothing
 * tells of new namespaces either. They are mostly made early, so /proc is asked ever more rarely.
 */
static bool is_due_for_placement(const struct groups *groups, const struct process *process,
                                 const struct event *event)
{
	uint64_t id = event->sample.cgroup_id;
	const struct group *cgroup = groups_cgroup_of(groups, process->membership, id);
	bool is_sure = id && cgroup && cgroup->id == id && !has_moved(process, id);
	uint64_t age = process->placed_time - min_u64(process->placed_time, process->reset_time);

	return !process->placed_time ||
	       event->time > process->placed_time + max_u64(is_sure ? age : 0, PLACE_AGAIN_NS);
}

/* Asks for what is missing of the process. A machine that answers at once serves this sample. */
static void look_at(struct timeline *timeline, struct process *process, const struct event *event)
{
	timeline_scan_if_wanted(timeline, process);
	/* It may have left its namespaces too, which only a perf.data would have told. Threads
	 * other than the first can be in other cgroups than their process. */
	if (timeline->machine->scan && event->pid == event->tid && process->namespaces.mnt &&
	    has_moved(process, event->sample.cgroup_id)) {
		process->namespaces = (struct namespaces){ 0 };
		process->placed_time = 0;
	}
	if (is_due_for_placement(timeline->groups, process, event)) {
		process->placed_time = event->time;
		timeline_place(timeline, process, event->sample.cgroup_id, event->time);
		timeline_advance(timeline, event->time);
	}
}

/* The kernel sets the new program's registers last. Until then they hold addresses of the former
 * one, which the new maps would misname. */
static bool shows_new_registers(const struct process *process, const struct event *event)
{
	const struct sample_event *sample = &event->sample;

	if (!sample->in_kernel)
		return sample->pc && event->time >= process->reset_time;
	if (!process->loaded_time)
		return event->time >= process->reset_time + LONGEST_EXEC_NS;
	/* The former stack is gone, so a copy is one of the new stack. Without address
	 * randomisation both lie in one place, and so this counts only at the very end. */
	return sample->user_stack.left ||
	       event->time >= process->loaded_time + LONGEST_END_OF_EXEC_NS;
}

/* An exec may have gone untold, so the thread's name is as unsure as its maps. */
static void take_names_away(struct bound_sample *sample)
{
	sample->space.maps = NULL;
	sample->comm[0] = '\0';
}

static void bind_thread(struct timeline *timeline, const struct event *event,
                        struct bound_sample *sample)
{
	const struct thread *thread = tasks_thread(&timeline->tasks, event->pid, event->tid);
	struct process *process = thread->process;

	look_at(timeline, process, event);
	if (process->is_in_exec && shows_new_registers(process, event))
		process->is_in_exec = false;
	sample->task = (struct task_row){ .pid = event->pid,
		                          .tid = event->tid,
		                          .inner_pid = process->inner_pid };
	strcpy(sample->comm, event->pid ? thread->comm : "swapper");
	sample->groups =
		count_in_groups(timeline->groups, sample, process->membership, process->namespaces);
	sample->exec = timeline_open_exec(timeline, process->pid, event->time);
	sample->space = (struct address_space){
		.pid = process->pid,
		.container = groups_budget_key(timeline->groups,
		                               (struct membership){ sample->groups.counted, NULL }),
		.mnt_inode = process->namespaces.mnt,
		.time = event->time,
		.wall_time = event->time + timeline->wall_offset,
		.reset_time = process->reset_time,
		.maps = process->maps,
		.is_denied = process->is_denied,
		.is_guest = event->sample.in_guest,
		.is_in_exec = process->is_in_exec,
	};
	/* A sample that was told late may be from before its process's exec. */
	if (event->sample.in_guest || event->time < process->reset_time)
		sample->space.maps = NULL;
	else if (event->sample.pc)
		sample->ticket =
			maps_checker_count(&timeline->checker, process, sample->space.container,
		                           event->sample.in_kernel ? 0 : event->sample.pc);
	if (process->doubted_at && !sample->ticket.check)
		take_names_away(sample);
}

/* Beside a guest's address, the kernel gives the registers and the stack of the host's thread. */
static struct sample_event without_host_stack(const struct sample_event *sample)
{
	return (struct sample_event){ .pc = sample->pc,
		                      .period = sample->period,
		                      .cgroup_id = sample->cgroup_id,
		                      .in_guest = true };
}

void sample_bind(struct timeline *timeline, const struct event *event, struct bound_sample *ret)
{
	*ret = (struct bound_sample){
		.event =
			event->sample.in_guest ? without_host_stack(&event->sample) : event->sample,
		.kind = event->kind,
		.row = { .time = event->time,
		         .weight = event->sample.period,
		         .cpu = event->cpu,
		         .stack_mark = event->sample.stack_mark,
		         .caller_mark = event->sample.caller_mark,
		         .site_roles = event->sample.site_roles },
		.comm = "[exited]",
		.space.time = event->time,
	};
	/* Late in its exit a task has no number any more. */
	if (event->pid != UINT32_MAX && event->tid != UINT32_MAX)
		bind_thread(timeline, event, ret);
	else
		ret->groups.counted = groups_cgroup_of(timeline->groups, (struct membership){ 0 },
		                                       event->sample.cgroup_id);
}

struct pending *sample_follow_exec(struct groups *groups, struct bound_sample *sample)
{
	struct exec_placement *exec = sample->exec;

	if (!exec || pending_is_asked(&exec->answer))
		return exec ? &exec->answer : NULL;
	if (exec->membership.cgroup) {
		sample->groups =
			count_in_groups(groups, sample, exec->membership, exec->namespaces);
		sample->task.inner_pid = exec->inner_pid;
		sample->space.container = groups_budget_key(groups, exec->membership);
		sample->space.mnt_inode = exec->namespaces.mnt;
	}
	sample->exec = NULL;
	return NULL;
}

static bool was_replaced(const struct bound_sample *sample, uint64_t pc)
{
	const struct mapping *replaced = maps_find(sample->ticket.check->replaced, pc);
	const struct mapping *known = replaced ? maps_find(sample->space.maps, pc) : NULL;

	return known && known->file == replaced->file;
}

/* A scan in between gives each mapping a new file. */
static bool are_same_code(const struct mapping *first, const struct mapping *second, uint64_t pc)
{
	uint32_t inode = file_inode(first->file);

	return mapping_off(first, pc) == mapping_off(second, pc) &&
	       inode == file_inode(second->file) &&
	       (inode || strcmp(first->file->mapping.path, second->file->mapping.path) == 0);
}

/* Where code has taken turns before, it may have left and come back while events were missing. */
static bool is_confirmed(const struct bound_sample *sample, uint64_t pc)
{
	const struct mapping *known = maps_find(sample->space.maps, pc);
	const struct mapping *confirmed = maps_find(sample->ticket.check->confirmed, pc);

	return !known ||
	       (confirmed && are_same_code(known, confirmed, pc) && !known->file->replaces_code);
}

struct pending *sample_follow_check(struct bound_sample *sample)
{
	struct maps_check *check = sample->ticket.check;

	if (check && check->answered < sample->ticket.reading)
		return &check->answer;
	sample_end_check(sample);
	return NULL;
}

void sample_end_check(struct bound_sample *sample)
{
	const struct check_ticket *ticket = &sample->ticket;
	struct trace *trace = &sample->trace;

	if (!ticket->check)
		return;

	bool lacks_proof = ticket->needs_proof && ticket->check->confirmed_by < ticket->reading;

	/* The callers of such a frame were found by the wrong file's rules. */
	for (size_t i = trace->kernel_depth; i < trace->depth; i++) {
		lacks_proof |= ticket->needs_proof && !is_confirmed(sample, trace->frames[i].pc);
		if (!lacks_proof && !was_replaced(sample, trace->frames[i].pc))
			continue;
		trace->depth = i + 1;
		trace->end = trace->end == WALK_NOT_TRIED ? WALK_NOT_TRIED : WALK_NO_PROGRESS;
		sample->space.maps = NULL;
	}
	if (lacks_proof)
		take_names_away(sample);
	sample->ticket.check = NULL;
}

/* Copies the bytes to *room, moves that on, and returns the copy. NULL stays NULL. */
static const void *move_bytes(const void *bytes, size_t len, uint8_t **room)
{
	if (!bytes)
		return NULL;
	*room += len;
	return memcpy(*room - len, bytes, len);
}

struct bound_sample *sample_copy(const struct bound_sample *sample)
{
	struct bound_sample own = *sample;
	struct sample_event *event = &own.event;

	if (own.trace.depth)
		*event = (struct sample_event){ .cgroup_id = event->cgroup_id,
			                        .language_chain = event->language_chain,
			                        .thread_state = event->thread_state,
			                        .values = event->values,
			                        .fault = event->fault };

	size_t frame_bytes = own.trace.depth * sizeof(struct walk_frame);
	size_t register_bytes = event->registers ? sizeof(*event->registers) : 0;
	size_t value_bytes = event->values ? sizeof(*event->values) : 0;

	own.waiter.link.list = own.in_parked.list = NULL;
	own.bytes = sizeof(own) + frame_bytes + register_bytes + event->kernel_chain.left +
	            event->user_chain.left + event->user_stack.left + event->language_chain.left +
	            value_bytes;

	struct bound_sample *copy = xmalloc(own.bytes);
	uint8_t *room = (uint8_t *)(copy + 1);

	own.trace.frames = move_bytes(own.trace.frames, frame_bytes, &room);
	event->registers = move_bytes(event->registers, register_bytes, &room);
	event->values = move_bytes(event->values, value_bytes, &room);
	event->kernel_chain.at =
		move_bytes(event->kernel_chain.at, event->kernel_chain.left, &room);
	event->user_chain.at = move_bytes(event->user_chain.at, event->user_chain.left, &room);
	event->user_stack.at = move_bytes(event->user_stack.at, event->user_stack.left, &room);
	event->language_chain.at =
		move_bytes(event->language_chain.at, event->language_chain.left, &room);
	maps_ref(own.space.maps);
	group_ref(own.groups.cgroup);
	group_ref(own.groups.counted);
	exec_placement_ref(own.exec);
	maps_check_ref(own.ticket.check);
	*copy = own;
	return copy;
}

static bool are_same_bytes(struct cursor first, struct cursor second)
{
	return first.left == second.left &&
	       (!first.left || memcmp(first.at, second.at, first.left) == 0);
}

static bool is_same_trace(const struct trace *first, const struct trace *second)
{
	if (!first->depth || first->depth != second->depth ||
	    first->kernel_depth != second->kernel_depth || first->end != second->end)
		return false;
	for (size_t i = 0; i < first->depth; i++) {
		const struct walk_frame *one = &first->frames[i];
		const struct walk_frame *other = &second->frames[i];

		if (one->pc != other->pc || one->sp != other->sp || one->fp != other->fp ||
		    one->function != other->function || one->bytecode != other->bytecode ||
		    one->position != other->position || one->is_return != other->is_return)
			return false;
	}
	return true;
}

bool sample_is_alike(const struct bound_sample *first, const struct bound_sample *second)
{
	return is_same_trace(&first->trace, &second->trace) &&
	       are_same_bytes(first->event.language_chain, second->event.language_chain) &&
	       first->space.maps == second->space.maps &&
	       first->space.reset_time == second->space.reset_time &&
	       first->groups.cgroup == second->groups.cgroup &&
	       first->groups.counted == second->groups.counted &&
	       first->task.inner_pid == second->task.inner_pid && first->exec == second->exec &&
	       first->ticket.check == second->ticket.check &&
	       first->ticket.reading == second->ticket.reading &&
	       strcmp(first->comm, second->comm) == 0;
}

void sample_free(struct bound_sample *sample)
{
	if (!sample)
		return;
	maps_unref(sample->space.maps);
	group_unref(sample->groups.cgroup);
	group_unref(sample->groups.counted);
	exec_placement_unref(sample->exec);
	maps_check_unref(sample->ticket.check);
	free(sample);
}
