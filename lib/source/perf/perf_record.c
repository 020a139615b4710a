#include "source/perf/perf_record.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/number.h"
#include "system/perf_abi.h"
#include "unwind/arch.h"

#define WORD sizeof(uint64_t)
#define MMAP_BUILD_ID_BYTES 20
#define MINOR_BITS 20

/* What sample_id_all appends to every record that is not a sample. */
#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define BRANCH_ENTRY_WORDS 3

static uint64_t word_if(struct cursor *cur, uint64_t is_present)
{
	return is_present ? cur_u64(cur) : 0;
}

static struct cursor take_words(struct cursor *cur, uint64_t count)
{
	return cur_slice(cur, count <= cur->left / WORD ? count * WORD : UINT64_MAX);
}

static void parse_task(struct cursor *cur, struct event *event)
{
	event->pid = cur_u32(cur);
	event->tid = cur_u32(cur);
}

static void parse_origin(uint64_t type, struct cursor *cur, struct event *event)
{
	if (type & PERF_SAMPLE_TID)
		parse_task(cur, event);
	event->time = word_if(cur, type & PERF_SAMPLE_TIME);
	if (type & PERF_SAMPLE_ADDR)
		event->sample.fault.address = cur_u64(cur);
	event->id = word_if(cur, type & PERF_SAMPLE_ID);
	word_if(cur, type & PERF_SAMPLE_STREAM_ID);
	event->cpu = (uint32_t)word_if(cur, type & PERF_SAMPLE_CPU);
}

static void parse_user_stack(struct cursor *cur, struct sample_event *sample)
{
	struct cursor copy = cur_slice(cur, cur_u64(cur));
	struct cursor valid = cur_slice(&copy, word_if(cur, copy.left));

	if (valid.failed)
		cur_fail(cur);
	sample->user_stack = valid;
	sample->is_copy_short = copy.left > 0;
}

/* One word for each bit. */
static struct cursor take_fields(struct cursor *cur, uint64_t bits)
{
	return take_words(cur, (uint64_t)__builtin_popcountll(bits));
}

/* A group's times come before its counts, and a lone event's in the midst of its fields. */
static struct cursor take_counts(uint64_t format, struct cursor *cur)
{
	uint64_t fields =
		1 + (uint64_t)__builtin_popcountll(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
	uint64_t times = (uint64_t)__builtin_popcountll(format & READ_FORMAT_TIMES);

	if (!(format & PERF_FORMAT_GROUP))
		return take_words(cur, fields + times);

	uint64_t count = min_u64(cur_u64(cur), UINT32_MAX);

	take_words(cur, times);
	return take_words(cur, count * fields);
}

static struct cursor take_branches(uint64_t branch_type, struct cursor *cur)
{
	uint64_t count = min_u64(cur_u64(cur), UINT32_MAX);

	word_if(cur, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);

	struct cursor branches = take_words(cur, count * BRANCH_ENTRY_WORDS);

	if (branch_type & BRANCH_SAMPLE_COUNTERS)
		take_words(cur, count);
	return branches;
}

/* What lies between the copy of the stack and the physical address. */
static void skip_details(const struct event_layout *layout, struct cursor *cur)
{
	uint64_t type = layout->sample_type;

	take_fields(cur, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT |
	                         PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if (word_if(cur, type & PERF_SAMPLE_REGS_INTR))
		take_fields(cur, layout->interrupt_regs_mask);
}

/* The addresses that follow one context marker in the kernel's chain. */
static struct cursor chain_part(struct cursor chain, uint64_t marker)
{
	size_t len = 0;

	while (chain.left && cur_u64(&chain) != marker)
		continue;
	for (struct cursor rest = chain; rest.left && cur_u64(&rest) < PERF_CONTEXT_MAX;)
		len += WORD;
	return cur_slice(&chain, len);
}

static void parse_callchain(struct cursor *cur, struct sample_event *sample)
{
	struct cursor chain = take_words(cur, cur_u64(cur));

	sample->has_stack = chain.left > 0;
	sample->kernel_chain = chain_part(chain, PERF_CONTEXT_KERNEL);
	sample->user_chain = chain_part(chain, PERF_CONTEXT_USER);

	struct cursor cookie = chain_part(chain, CONTEXT_USER_DEFERRED);

	sample->is_user_chain_withheld = cookie.left > 0;
	sample->chain_cookie = cur_u64(&cookie);
}

/* perf samples more registers than a walk takes. Too few are of no use, and without a copy of the
 * stack they tell only where the thread is. */
static void parse_registers(const struct event_layout *layout, struct cursor *cur,
                            struct sample_event *sample, struct registers *registers)
{
	uint64_t wanted = UNWIND_NATIVE->sampled_mask;
	uint64_t abi = cur_u64(cur);
	struct cursor sampled = take_fields(cur, abi ? layout->user_regs_mask : 0);
	uint64_t words[REGISTER_COUNT + 1];
	size_t count = 0;

	if (!abi || !registers || (wanted & ~layout->user_regs_mask))
		return;
	sample->has_user_part = layout->sample_type & PERF_SAMPLE_STACK_USER;
	if (abi != PERF_SAMPLE_REGS_ABI_64)
		return;
	for (uint64_t left = layout->user_regs_mask; left; left &= left - 1) {
		words[count] = cur_u64(&sampled);
		count += (wanted >> __builtin_ctzll(left)) & 1;
	}
	*registers = UNWIND_NATIVE->read_sampled(cur_make(words, count * WORD));
	sample->user_place = (struct user_place){ .sp = registers->values[UNWIND_NATIVE->sp],
		                                  .pc = registers->values[UNWIND_NATIVE->pc] };
	sample->registers = sample->has_user_part ? registers : NULL;
}

static void parse_sample(const struct event_layout *layout, uint16_t misc, struct cursor *cur,
                         struct event *event, struct registers *registers,
                         struct sample_extras *extras)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct sample_event *sample = &event->sample;
	uint64_t type = layout->sample_type;

	event->type = EVENT_SAMPLE;
	*sample = (struct sample_event){
		.in_kernel = mode == PERF_RECORD_MISC_KERNEL,
		.in_guest = mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER,
	};
	word_if(cur, type & PERF_SAMPLE_IDENTIFIER);
	sample->pc = word_if(cur, type & PERF_SAMPLE_IP);
	parse_origin(type, cur, event);
	sample->period = word_if(cur, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		extras->counts = take_counts(layout->read_format, cur);
	if (type & PERF_SAMPLE_CALLCHAIN)
		parse_callchain(cur, sample);
	if (type & PERF_SAMPLE_RAW)
		cur_take(cur, cur_u32(cur));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		extras->branches = take_branches(layout->branch_sample_type, cur);
	if (type & PERF_SAMPLE_REGS_USER)
		parse_registers(layout, cur, sample, registers);
	if (type & PERF_SAMPLE_STACK_USER)
		parse_user_stack(cur, sample);
	skip_details(layout, cur);
	sample->fault.physical_address = word_if(cur, type & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup_id = word_if(cur, type & PERF_SAMPLE_CGROUP);
	sample->fault.page_bytes = word_if(cur, type & PERF_SAMPLE_DATA_PAGE_SIZE);
}

/* The flag can leak from another profiler's event, so it counts if the event asked for build-ids.
 * perf inject adds them unasked. Then the bytes must be too large for a minor number or a
 * generation. */
static bool holds_build_id(const struct event_layout *layout, uint16_t misc, struct cursor identity)
{
	uint64_t minor = cur_u64(&identity) >> 32;

	cur_u64(&identity); /* the inode */

	bool is_no_inode = minor >> MINOR_BITS || cur_u64(&identity) > UINT32_MAX;

	return (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) &&
	       (layout->has_build_ids || (layout->may_be_injected && is_no_inode));
}

static void parse_file_identity(bool is_build_id, struct cursor *cur, struct mmap_event *mmap)
{
	if (is_build_id) {
		uint8_t len = (uint8_t)cur_u32(cur);
		struct cursor field = cur_slice(cur, MMAP_BUILD_ID_BYTES);

		mmap->build_id = build_id_of_bytes(cur_slice(&field, len));
		return;
	}

	uint32_t major = cur_u32(cur);
	uint32_t minor = cur_u32(cur);

	mmap->device = makedev(major, minor);
	mmap->inode = cur_u64(cur);
	mmap->generation = (uint32_t)cur_u64(cur);
}

static void parse_mmap(const struct event_layout *layout, const struct perf_event_header *header,
                       struct cursor *cur, struct event *event)
{
	struct mmap_event *mmap = &event->mmap;

	event->type = header->misc & PERF_RECORD_MISC_MMAP_DATA ? EVENT_OTHER : EVENT_MMAP;
	*mmap = (struct mmap_event){ 0 };
	parse_task(cur, event);
	mmap->start_pc = cur_u64(cur);
	mmap->len = cur_u64(cur);
	mmap->file_off = cur_u64(cur);
	if (header->type == PERF_RECORD_MMAP2) {
		parse_file_identity(holds_build_id(layout, header->misc, *cur), cur, mmap);
		cur_u32(cur); /* the protection */
		mmap->is_shared = cur_u32(cur) & MAP_SHARED;
	}
	mmap->path = cur_string(cur);
	/* perf makes up the kernel's mappings, with no length or an endless one where it knows
	 * none. */
	if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		mmap->len = min_u64(max_u64(mmap->len, 1), UINT64_MAX - mmap->start_pc);
	if (!mmap->len || mmap->len > UINT64_MAX - mmap->start_pc)
		cur_fail(cur);
}

static void parse_fork_or_exit(struct cursor *cur, struct event *event)
{
	event->pid = cur_u32(cur);
	event->parent.pid = cur_u32(cur);
	event->tid = cur_u32(cur);
	event->parent.tid = cur_u32(cur);
}

static uint32_t namespace_inode(struct cursor links, size_t index)
{
	struct cursor inode = cur_from(links, (2 * index + 1) * WORD);

	return (uint32_t)cur_u64(&inode);
}

static void parse_namespaces(struct cursor *cur, struct event *event)
{
	parse_task(cur, event);
	cur_u64(cur); /* their number, which the record's size also tells */
	event->namespaces = (struct namespaces){
		.mnt = namespace_inode(*cur, MNT_NS_INDEX),
		.pid = namespace_inode(*cur, PID_NS_INDEX),
		.cgroup = namespace_inode(*cur, CGROUP_NS_INDEX),
	};
}

static void parse_kernel_code(struct cursor *cur, struct event *event)
{
	event->type = EVENT_KERNEL_CODE;
	event->code.start_pc = cur_u64(cur);
	event->code.len = cur_u32(cur);
	cur_u16(cur); /* its kind */
	event->code.is_unloaded = cur_u16(cur) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	event->code.name = cur_string(cur);
}

static void parse_bpf_event(struct cursor *cur, struct event *event)
{
	event->type = cur_u16(cur) == PERF_BPF_EVENT_PROG_LOAD ? EVENT_BPF_LOAD : EVENT_OTHER;
	cur_u16(cur); /* flags */
	event->bpf_program_id = cur_u32(cur);
}

static void parse_side_band(const struct event_layout *layout,
                            const struct perf_event_header *header, struct cursor *cur,
                            struct event *event)
{
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		parse_mmap(layout, header, cur, event);
		break;
	case PERF_RECORD_COMM:
		event->type = EVENT_COMM;
		parse_task(cur, event);
		event->comm.name = cur_string(cur);
		event->comm.is_exec =
			!layout->lacks_exec_flag && (header->misc & PERF_RECORD_MISC_COMM_EXEC);
		event->comm.may_be_exec = layout->lacks_exec_flag;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type = header->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
		parse_fork_or_exit(cur, event);
		break;
	case PERF_RECORD_NAMESPACES:
		event->type = EVENT_NAMESPACES;
		parse_namespaces(cur, event);
		break;
	case PERF_RECORD_CGROUP:
		event->type = EVENT_CGROUP;
		event->cgroup.id = cur_u64(cur);
		event->cgroup.path = cur_string(cur);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		event->type = EVENT_SWITCH;
		event->context_switch.is_out = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
		event->context_switch.is_preempted =
			header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		break;
	case PERF_RECORD_KSYMBOL:
		parse_kernel_code(cur, event);
		break;
	case PERF_RECORD_BPF_EVENT:
		parse_bpf_event(cur, event);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		event->type = EVENT_LOST;
		word_if(cur, header->type == PERF_RECORD_LOST); /* the event's id */
		event->lost = cur_u64(cur);
		break;
	default:
		event->type = header->type == PERF_RECORD_THROTTLE ? EVENT_THROTTLE : EVENT_OTHER;
	}
}

bool event_parse_fully(const struct event_layout *layout, struct cursor record, struct event *ret,
                       struct registers *registers, struct sample_extras *extras)
{
	struct perf_event_header header;

	header.type = cur_u32(&record);
	header.misc = cur_u16(&record);
	header.size = cur_u16(&record);
	*ret = (struct event){ 0 };
	if (header.type == PERF_RECORD_SAMPLE) {
		parse_sample(layout, header.misc, &record, ret, registers, extras);
		return !record.failed;
	}

	uint64_t trailer = layout->lacks_trailer ? 0 : layout->sample_type & TRAILER_FIELDS;
	size_t trailer_len = (size_t)__builtin_popcountll(trailer) * WORD;
	struct cursor body = cur_slice(
		&record, record.left >= trailer_len ? record.left - trailer_len : UINT64_MAX);

	parse_origin(trailer, &record, ret);
	parse_side_band(layout, &header, &body, ret);
	return !body.failed;
}

bool event_parse(const struct event_layout *layout, struct cursor record, struct event *ret,
                 struct registers *registers)
{
	struct sample_extras unused;

	return event_parse_fully(layout, record, ret, registers, &unused);
}
