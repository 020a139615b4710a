#include "branch/step_machine.h"

#ifdef __aarch64__

#define INSTRUCTION_BYTES 4
#define MAX_SEQUENCE_LENGTH 32 /* beyond this the architecture promises no progress */
#define MAX_FORKS 4
#define LINK_REGISTER 30
#define SYSTEM_CALL_REGISTER 8
#define BREAK_IN_USER_MODE 0x1e5 /* enabled, at EL0, on all four bytes */

/* The start of the kernel's user_hwdebug_state. */
struct debug_registers {
	uint32_t info; /* its low byte is the number of slots */
	uint32_t padding;
	struct {
		uint64_t pc;
		uint32_t control;
		uint32_t padding;
	} slots[MAX_BREAKPOINTS];
};

int step_read_registers(uint32_t tid, struct step_registers *ret)
{
	struct user_regs_struct registers;

	if (trace_read_registers(tid, &registers) < 0)
		return -1;
	*ret = (struct step_registers){ .pc = registers.pc,
		                        .sp = registers.sp,
		                        .link_pc = registers.regs[LINK_REGISTER],
		                        .system_call = registers.regs[SYSTEM_CALL_REGISTER],
		                        .next_system_call = registers.regs[SYSTEM_CALL_REGISTER] };
	return 0;
}

/* 0, which is no instruction, if it cannot be read. */
static uint32_t word_at(uint32_t tid, uint64_t pc)
{
	uint64_t pair = 0;

	trace_read_word(tid, pc & ~7ULL, &pair);
	return (uint32_t)(pc & INSTRUCTION_BYTES ? pair >> 32 : pair);
}

static bool is_test_branch(uint32_t word)
{
	return (word & 0x7e000000) == 0x36000000;
}

static enum step_flow flow_of(uint32_t word)
{
	bool is_direct = (word & 0x7c000000) == 0x14000000;
	bool is_indirect = (word & 0xfe000000) == 0xd6000000;
	bool is_on_flags = (word & 0xff000000) == 0x54000000;
	bool is_on_zero = (word & 0x7e000000) == 0x34000000;
	bool is_svc = (word & 0xffe0001f) == 0xd4000001;

	if (!word)
		return FLOW_UNREADABLE;
	if (is_direct || is_indirect)
		return FLOW_ALWAYS_TAKEN;
	if (is_on_flags || is_on_zero || is_test_branch(word))
		return FLOW_CONDITIONAL;
	return is_svc ? FLOW_SYSTEM_CALL : FLOW_STRAIGHT;
}

static bool is_plain_jump(uint32_t word)
{
	return (word & 0xfc000000) == 0x14000000;
}

/* Of a conditional branch or a plain jump. */
static uint64_t target_of(uint32_t word, uint64_t pc)
{
	unsigned width = is_test_branch(word) ? 14 : 19;
	uint64_t sign = 1ULL << (is_plain_jump(word) ? 25 : width - 1);
	uint64_t distance = (is_plain_jump(word) ? word : word >> 5) & (2 * sign - 1);

	return pc + ((distance ^ sign) - sign) * INSTRUCTION_BYTES;
}

/* Of one register or of a pair. CASP differs from the latter in the top bit only. */
static bool is_exclusive(uint32_t word, bool is_load)
{
	uint32_t direction = is_load ? 0x00400000 : 0;

	return (word & 0x3fe00000) == (0x08000000 | direction) ||
	       (word & 0xbfe00000) == (0x88200000 | direction);
}

/* A compiler may put the store anywhere near the load, even ahead of it. So every way from the load
 * is followed, and one that reaches no store is an exit where it parts from one that does. */
struct search {
	uint32_t tid;
	struct step_instruction sequence;
	bool has_failed;
};

struct position {
	uint64_t pc;
	struct step_way way;
	unsigned length;
	unsigned forks;
};

/* Of two ways to one exit, only the branches that they begin with are known to be taken. */
static void keep_common_start(struct step_way *way, const struct step_way *other)
{
	size_t same = 0;

	while (same < way->count && same < other->count &&
	       way->taken[same].from_pc == other->taken[same].from_pc)
		same++;
	way->count = same;
}

static void add_exit(struct search *search, const struct position *exit)
{
	struct step_instruction *sequence = &search->sequence;

	for (size_t i = 0; i < sequence->exit_count; i++) {
		if (sequence->exit_pcs[i] == exit->pc) {
			keep_common_start(&sequence->ways[i], &exit->way);
			return;
		}
	}
	/* A breakpoint on the load itself would be hit at once. */
	if (sequence->exit_count == MAX_BREAKPOINTS || exit->pc == sequence->pc) {
		search->has_failed = true;
		return;
	}
	sequence->exit_pcs[sequence->exit_count] = exit->pc;
	sequence->ways[sequence->exit_count++] = exit->way;
}

static struct position step_over(struct position at)
{
	at.pc += INSTRUCTION_BYTES;
	at.length++;
	return at;
}

static struct position take_branch(struct position at, uint32_t word)
{
	struct branch branch = { at.pc, target_of(word, at.pc) };

	at.way.taken[at.way.count++] = branch;
	at.pc = branch.to_pc;
	at.length++;
	return at;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_FORKS bounds it. */
static bool reaches_store(struct search *search, struct position at)
{
	uint32_t word = word_at(search->tid, at.pc);

	while (flow_of(word) != FLOW_CONDITIONAL && !is_exclusive(word, false)) {
		if (at.length >= MAX_SEQUENCE_LENGTH || is_exclusive(word, true))
			return false;
		if (is_plain_jump(word) && at.way.count < MAX_WAY_BRANCHES)
			at = take_branch(at, word);
		else if (flow_of(word) == FLOW_STRAIGHT)
			at = step_over(at);
		else
			return false;
		word = word_at(search->tid, at.pc);
	}
	if (is_exclusive(word, false)) {
		at = step_over(at);
		add_exit(search, &at);
		return true;
	}
	if (at.forks++ == MAX_FORKS || at.way.count == MAX_WAY_BRANCHES)
		return false;

	struct position taken = take_branch(at, word);
	struct position passed = step_over(at);
	bool taken_stores = reaches_store(search, taken);
	bool passed_stores = reaches_store(search, passed);

	if (taken_stores != passed_stores)
		add_exit(search, taken_stores ? &passed : &taken);
	return taken_stores || passed_stores;
}

struct step_instruction step_read_instruction(uint32_t tid, uint64_t pc)
{
	uint32_t word = word_at(tid, pc);
	struct position next = { .pc = pc + INSTRUCTION_BYTES };
	struct search search = { .tid = tid, .sequence = { .flow = FLOW_EXCLUSIVE, .pc = pc } };

	if (is_exclusive(word, true) && reaches_store(&search, next) && !search.has_failed)
		return search.sequence;
	return (struct step_instruction){ .flow = flow_of(word), .pc = pc, .next_pc = next.pc };
}

int step_set_breakpoints(uint32_t tid, const uint64_t *pcs, size_t count)
{
	struct debug_registers registers = { 0 };
	struct iovec room = { &registers, offsetof(struct debug_registers, slots) };

	if (trace_request(PTRACE_GETREGSET, tid, NT_ARM_HW_BREAK, (uintptr_t)&room) < 0)
		return -1;

	size_t slot_count = registers.info & 0xff;

	if (count > slot_count)
		return fail_with(ENOSPC);
	for (size_t i = 0; i < count; i++) {
		registers.slots[i].pc = pcs[i];
		registers.slots[i].control = BREAK_IN_USER_MODE;
	}
	if (slot_count > MAX_BREAKPOINTS)
		slot_count = MAX_BREAKPOINTS;
	room.iov_len += slot_count * sizeof(*registers.slots);
	return (int)trace_request(PTRACE_SETREGSET, tid, NT_ARM_HW_BREAK, (uintptr_t)&room);
}

bool step_ends_system_call(const siginfo_t *info)
{
	return info->si_code == SI_USER && info->si_pid == 0;
}

/* The kernel keeps the state of stepping out of a program's reach. */
void step_clean_registers(uint32_t tid)
{
	(void)tid;
}

int step_clean_pushed_flags(uint32_t tid)
{
	(void)tid;
	return 0;
}

#endif
