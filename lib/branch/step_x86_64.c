#include "branch/step_machine.h"

#ifdef __x86_64__

#include "isa/x86_64_encoding.h"

#define TRAP_FLAG 0x100
#define SYSCALL_BYTES 2
#define DEBUG_CONTROL 7
/* The kernel's own errors, from ERESTARTSYS to ERESTART_RESTARTBLOCK. */
#define FIRST_RESTART_ERROR 512
#define LAST_RESTART_ERROR 516

static bool will_restart(const struct user_regs_struct *registers)
{
	uint64_t errnum = -registers->rax;

	return (int64_t)registers->orig_rax >= 0 && errnum >= FIRST_RESTART_ERROR &&
	       errnum <= LAST_RESTART_ERROR;
}

int step_read_registers(uint32_t tid, struct step_registers *ret)
{
	struct user_regs_struct registers;

	if (trace_read_registers(tid, &registers) < 0)
		return -1;
	*ret = (struct step_registers){
		.pc = registers.rip - (will_restart(&registers) ? SYSCALL_BYTES : 0),
		.sp = registers.rsp,
		.system_call = registers.orig_rax,
		.next_system_call = registers.rax,
	};
	return 0;
}

static enum step_flow flow_of(const struct x86_encoding *encoding)
{
	unsigned operation = encoding->reg & 7;

	if (encoding->is_vector)
		return FLOW_STRAIGHT;
	switch (encoding->map << 8 | encoding->opcode) {
	case 0x70 ... 0x7f: /* jcc */
	case 0x180 ... 0x18f:
	case 0xe0 ... 0xe3: /* loop, jrcxz */
		return FLOW_CONDITIONAL;
	case 0xc2 ... 0xc3: /* ret */
	case 0xca ... 0xcb:
	case 0xcf:          /* iret */
	case 0xe8 ... 0xe9: /* call, jmp */
	case 0xeb:
		return FLOW_ALWAYS_TAKEN;
	case 0xff: /* /2 to /5 are the indirect calls and jumps */
		return operation >= 2 && operation <= 5 ? FLOW_ALWAYS_TAKEN : FLOW_STRAIGHT;
	case 0x9c:
		return FLOW_PUSH_FLAGS;
	case 0xcd:  /* int */
	case 0x105: /* syscall */
		return FLOW_SYSTEM_CALL;
	default:
		return FLOW_STRAIGHT;
	}
}

/* Aligned words are read, and no more than needed, since the next page may not be there. */
struct step_instruction step_read_instruction(uint32_t tid, uint64_t pc)
{
	uint64_t words[3];
	size_t skipped = pc % sizeof(*words);
	struct x86_encoding encoding;

	for (size_t len = 0; len < sizeof(words);) {
		if (!trace_read_word(tid, pc - skipped + len, &words[len / sizeof(*words)]))
			return (struct step_instruction){ .flow = FLOW_UNREADABLE, .pc = pc };
		len += sizeof(*words);
		if (x86_split(cur_from(cur_make(words, len), skipped), &encoding))
			return (struct step_instruction){ .flow = flow_of(&encoding),
				                          .pc = pc,
				                          .next_pc = pc + encoding.length };
	}
	return (struct step_instruction){ .flow = FLOW_STRAIGHT, .pc = pc };
}

static int set_debug_register(uint32_t tid, size_t number, uint64_t value)
{
	size_t offset = offsetof(struct user, u_debugreg) + number * sizeof(value);

	return (int)trace_request(PTRACE_POKEUSER, tid, offset, value);
}

int step_set_breakpoints(uint32_t tid, const uint64_t *pcs, size_t count)
{
	uint64_t enabled = 0;

	for (size_t i = 0; i < count; i++) {
		if (set_debug_register(tid, i, pcs[i]) < 0)
			return -1;
		enabled |= 1ULL << 2 * i;
	}
	return set_debug_register(tid, DEBUG_CONTROL, enabled);
}

bool step_ends_system_call(const siginfo_t *info)
{
	return info->si_code == TRAP_BRKPT;
}

/* After a step over popf the kernel takes the trap flag for the program's own, and leaves it set.
 */
void step_clean_registers(uint32_t tid)
{
	size_t offset = offsetof(struct user, regs.eflags);
	uint64_t flags;

	if (trace_request(PTRACE_PEEKUSER, tid, offset, (uintptr_t)&flags) == 0)
		trace_request(PTRACE_POKEUSER, tid, offset, flags & ~(uint64_t)TRAP_FLAG);
}

int step_clean_pushed_flags(uint32_t tid)
{
	struct step_registers registers;
	uint64_t flags;

	if (step_read_registers(tid, &registers) < 0 || !trace_read_word(tid, registers.sp, &flags))
		return -1;
	return (int)trace_request(PTRACE_POKEDATA, tid, registers.sp, flags & ~(uint64_t)TRAP_FLAG);
}

#endif
