/* Splits an x86-64 instruction into its fields, which gives its length. */
#pragma once

#include "base/cursor.h"

#define X86_NO_BASE 16 /* the address is absolute or has an index */
#define X86_RIP_BASE 17

struct x86_encoding {
	uint8_t length;
	uint8_t map; /* 0: one-byte opcodes, 1: 0f, 2: 0f 38, 3: 0f 3a */
	uint8_t opcode;
	uint8_t rex;
	bool has_size_prefix;
	bool is_vector; /* VEX or EVEX */
	bool is_memory;
	uint8_t reg;
	uint8_t rm; /* a register, or the base of the address if is_memory */
	int32_t displacement;
	int32_t immediate;
};

#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8

bool x86_split(struct cursor code, struct x86_encoding *ret);
/* The skip_plain of struct instruction_set. */
size_t x86_skip_plain(struct cursor code);
