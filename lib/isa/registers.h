/* Registers by their DWARF numbers, which every part of prof uses for them. */
#pragma once

#define X86_64_RBX 3
#define X86_64_RBP 6
#define X86_64_RSP 7
#define X86_64_RIP 16
#define ARM64_X19 19
#define ARM64_FP 29
#define ARM64_LR 30
#define ARM64_SP 31
#define ARM64_PC 32
#define REGISTER_COUNT 33

/* The registers that a walk recovers. The caller's stack pointer is the CFA. */
enum saved_slot {
	SLOT_RETURN,        /* the return address; SAVED_SAME on arm64 means the link register */
	SLOT_FRAME_POINTER, /* rbp, x29 */
	SLOT_BASE,          /* rbx, x19: code that realigns its stack keeps the CFA there */
	SLOT_COUNT,
};
