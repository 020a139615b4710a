#include "probe/call_marks.h"

#include "base/hash.h"

/* Bits by DWARF number: rbx, rbp and r12 to r15; x19 to x28. A site that stands for retaa
 * mostly comes before x29 is restored. */
#define X86_64_PRESERVED 0xf048ULL
#define ARM64_PRESERVED 0x1ff80000ULL
#define X86_64_GOROUTINE 14
#define ARM64_GOROUTINE 28
#define GOROUTINE_ALIGNMENT 16

static uint64_t value_of(const struct registers *registers, unsigned number)
{
	uint64_t value = 0;

	register_get(registers, number, &value);
	return value;
}

static uint32_t caller_mark(const struct unwind_arch *arch, uint32_t roles, uint64_t entry_sp,
                            const struct registers *registers)
{
	bool is_arm64 = arch->pc == ARM64_PC;
	uint64_t preserved = is_arm64 ? ARM64_PRESERVED : X86_64_PRESERVED;
	uint64_t hash = entry_sp;

	if (roles & SITE_IN_GOROUTINE)
		return (uint32_t)(value_of(registers,
		                           is_arm64 ? ARM64_GOROUTINE : X86_64_GOROUTINE) /
		                  GOROUTINE_ALIGNMENT);
	if (roles & (SITE_BEFORE_RESTORE | SITE_HAS_TRAMPOLINE))
		return 0;
	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		if (preserved >> number & 1)
			hash = hash_mix(hash, value_of(registers, number));
	}
	return (uint32_t)hash | 1;
}

/* A jump through a register shows where it leads, and that can be a place with a probe. */
static uint32_t role_of_jump(const struct unwind_arch *arch, const struct probe *probe,
                             const struct probe_site *jump, const struct registers *registers)
{
	uint64_t target;

	if (!register_get(registers, jump->meaning.jump_register, &target))
		return SITE_JUMP_AWAY;
	vec_each(site, &probe->sites) {
		if (site->off - jump->off != target - value_of(registers, arch->pc))
			continue;
		if (site->meaning.roles & SITE_ENTRY)
			return SITE_JUMP_TO_ENTRY;
		if (site->meaning.roles & SITE_ARRIVAL)
			return SITE_JUMP_TO_TARGET;
	}
	return SITE_JUMP_AWAY;
}

struct call_marks call_marks_of(const struct unwind_arch *arch, const struct probe *probe,
                                const struct probe_site *site, const struct registers *registers)
{
	struct call_marks marks = { .roles = site->meaning.roles };
	uint64_t sp;

	if (!registers || !register_get(registers, arch->sp, &sp))
		return marks;
	sp += site->meaning.sp_to_entry;
	/* A stack pointer is even, so this bit loses nothing and keeps the mark from being 0. */
	marks.stack = (uint32_t)sp | 1;
	marks.caller = caller_mark(arch, marks.roles, sp, registers);
	if (marks.roles & SITE_JUMP_AWAY)
		marks.roles = (marks.roles & ~SITE_JUMP_AWAY) |
		              role_of_jump(arch, probe, site, registers);
	return marks;
}
