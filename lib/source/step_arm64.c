#include "source/step_machine.h"

#ifdef __aarch64__

#include <elf.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/fd.h"

#define INSTRUCTION_BYTES 4
#define MAX_EXCLUSIVE_BYTES 128 /* beyond this the architecture promises no progress */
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
	struct iovec room = { &registers, sizeof(registers) };

	if (trace_request(PTRACE_GETREGSET, tid, NT_PRSTATUS, (uintptr_t)&room) < 0)
		return -1;
	if (room.iov_len != sizeof(registers))
		return fail_with(ENOEXEC);
	*ret = (struct step_registers){ .pc = registers.pc,
		                        .sp = registers.sp,
		                        .link_pc = registers.regs[LINK_REGISTER],
		                        .system_call = registers.regs[SYSTEM_CALL_REGISTER] };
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

	if (is_direct || is_indirect)
		return FLOW_ALWAYS_TAKEN;
	if (is_on_flags || is_on_zero || is_test_branch(word))
		return FLOW_CONDITIONAL;
	return is_svc ? FLOW_SYSTEM_CALL : FLOW_STRAIGHT;
}

static uint64_t conditional_target(uint32_t word, uint64_t pc)
{
	uint64_t sign = is_test_branch(word) ? 1 << 13 : 1 << 18;
	uint64_t distance = word >> 5 & (2 * sign - 1);

	return pc + ((distance ^ sign) - sign) * INSTRUCTION_BYTES;
}

/* Of one register or of a pair. CASP differs from the latter in the top bit only. */
static bool is_exclusive(uint32_t word, bool is_load)
{
	uint32_t direction = is_load ? 0x00400000 : 0;

	return (word & 0x3fe00000) == (0x08000000 | direction) ||
	       (word & 0xbfe00000) == (0x88200000 | direction);
}

/* Follows the straight way from an exclusive load to its store. */
static bool read_sequence(uint32_t tid, uint64_t start_pc, struct step_instruction *ret)
{
	*ret = (struct step_instruction){ .flow = FLOW_EXCLUSIVE, .pc = start_pc, .exit_count = 1 };
	for (uint64_t pc = start_pc; pc < start_pc + MAX_EXCLUSIVE_BYTES; pc += INSTRUCTION_BYTES) {
		uint32_t word = word_at(tid, pc);
		enum step_flow flow = flow_of(word);

		if (is_exclusive(word, false)) {
			ret->next_pc = pc + INSTRUCTION_BYTES;
			ret->exit_pcs[0] = ret->next_pc;
			return true;
		}
		if (flow == FLOW_STRAIGHT)
			continue;
		/* A breakpoint on the load itself would be hit at once. */
		if (flow != FLOW_CONDITIONAL || ret->exit_count == MAX_BREAKPOINTS ||
		    conditional_target(word, pc) == start_pc)
			return false;
		ret->branch_pcs[ret->exit_count] = pc;
		ret->exit_pcs[ret->exit_count++] = conditional_target(word, pc);
	}
	return false;
}

struct step_instruction step_read_instruction(uint32_t tid, uint64_t pc)
{
	uint32_t word = word_at(tid, pc);
	struct step_instruction sequence;

	if (is_exclusive(word, true) && read_sequence(tid, pc, &sequence))
		return sequence;
	return (struct step_instruction){ .flow = flow_of(word),
		                          .pc = pc,
		                          .next_pc = pc + INSTRUCTION_BYTES };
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

#endif
