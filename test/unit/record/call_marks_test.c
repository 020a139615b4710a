#include "probe/call_marks.h"

#include "check.h"

#define ENTRY_PC 0x401000
#define JUMP_PC 0x401020
#define STACK 0x7ffe00001000

static struct registers registers_at(const struct unwind_arch *arch, uint64_t sp)
{
	struct registers registers = { 0 };

	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		register_set(&registers, number, 0x1000 * (uint64_t)(number + 1));
	register_set(&registers, arch->sp, sp);
	return registers;
}

static struct call_marks marks_of(const struct unwind_arch *arch, struct site_meaning meaning,
                                  const struct registers *registers)
{
	struct probe_site sites[] = { { .off = ENTRY_PC, .meaning.roles = SITE_ENTRY },
		                      { .off = JUMP_PC, .meaning = meaning } };
	struct probe probe = { .sites = { sites, 2, 2 } };

	return call_marks_of(arch, &probe, &sites[1], registers);
}

/* A bit for each register that changes the caller's mark. */
static uint64_t marking_registers(const struct unwind_arch *arch, uint32_t roles)
{
	struct site_meaning meaning = { .roles = roles };
	struct registers plain = registers_at(arch, STACK);
	uint64_t found = 0;

	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		struct registers other = plain;

		other.values[number] += 0x100;
		if (marks_of(arch, meaning, &other).caller !=
		    marks_of(arch, meaning, &plain).caller)
			found |= 1ULL << number;
	}
	return found;
}

TEST(call_marks_depend_on_what_a_function_preserves)
{
	CHECK_EQ(marking_registers(&unwind_x86_64, SITE_ENTRY),
	         1 << X86_64_RBX | 1 << X86_64_RBP | 1 << X86_64_RSP | 0xf << 12);
	CHECK_EQ(marking_registers(&unwind_arm64, SITE_ENTRY), 0x3ffULL << 19 | 1ULL << ARM64_SP);
	CHECK_EQ(marking_registers(&unwind_x86_64, SITE_IN_GOROUTINE), 1 << 14);
	CHECK_EQ(marking_registers(&unwind_arm64, SITE_IN_GOROUTINE), 1 << 28);
	CHECK_EQ(marking_registers(&unwind_arm64, SITE_RETURN | SITE_BEFORE_RESTORE), 0);
}

TEST(call_marks_have_the_stack_pointer_of_the_entry)
{
	const struct unwind_arch *arch = &unwind_x86_64;
	struct registers entry = registers_at(arch, STACK);
	struct registers early = registers_at(arch, STACK - 32);
	struct call_marks begin = marks_of(arch, (struct site_meaning){ SITE_ENTRY, 0, 0 }, &entry);
	struct call_marks end = marks_of(arch, (struct site_meaning){ SITE_RETURN, 32, 0 }, &early);

	CHECK(begin.stack);
	CHECK_EQ(end.stack, begin.stack);
	CHECK_EQ(end.caller, begin.caller);
	CHECK_EQ(marks_of(arch, (struct site_meaning){ SITE_ENTRY, 0, 0 }, NULL).stack, 0);
}

TEST(call_marks_see_where_a_jump_through_a_register_leads)
{
	const struct unwind_arch *arch = &unwind_x86_64;
	const uint64_t bias = 0x550000000000;
	struct site_meaning jump = { SITE_JUMP_AWAY, 0, 2 };
	struct registers registers = registers_at(arch, STACK);

	register_set(&registers, arch->pc, bias + JUMP_PC);
	CHECK_EQ(marks_of(arch, jump, &registers).roles, SITE_JUMP_AWAY);
	register_set(&registers, 2, bias + ENTRY_PC);
	CHECK_EQ(marks_of(arch, jump, &registers).roles, SITE_JUMP_TO_ENTRY);
}
