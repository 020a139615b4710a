#include "bpf/assembler.h"

#include <errno.h>

/* BPF_JCOND, which older headers lack. */
#define MAY_GOTO 0xe0

static void put(struct assembler *out, unsigned code, enum bpf_register to, enum bpf_register from,
                int offset, int32_t number)
{
	vec_push(&out->instructions, (struct bpf_insn){ .code = (uint8_t)code,
	                                                .dst_reg = to,
	                                                .src_reg = from,
	                                                .off = (int16_t)offset,
	                                                .imm = number });
}

void asm_compute(struct assembler *out, unsigned operation, enum bpf_register to, int32_t number)
{
	put(out, BPF_ALU64 | operation | BPF_K, to, R0, 0, number);
}

void asm_combine(struct assembler *out, unsigned operation, enum bpf_register to,
                 enum bpf_register from)
{
	put(out, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

void asm_address(struct assembler *out, enum bpf_register to, enum bpf_register base,
                 int32_t offset)
{
	asm_combine(out, BPF_MOV, to, base);
	asm_compute(out, BPF_ADD, to, offset);
}

/* It takes the room of two instructions. `kind` stands where a source register would. */
static void put_wide(struct assembler *out, enum bpf_register to, unsigned kind, uint64_t number)
{
	put(out, BPF_LD | BPF_DW, to, kind, 0, (int32_t)number);
	put(out, 0, R0, R0, 0, (int32_t)(number >> 32));
}

void asm_wide_number(struct assembler *out, enum bpf_register to, uint64_t number)
{
	put_wide(out, to, 0, number);
}

void asm_map(struct assembler *out, enum bpf_register to, int map)
{
	put_wide(out, to, BPF_PSEUDO_MAP_FD, (uint32_t)map);
}

static unsigned access_of(size_t size)
{
	static const uint8_t sizes[] = { [1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW };

	return BPF_MEM | sizes[size];
}

void asm_load(struct assembler *out, size_t size, enum bpf_register to, enum bpf_register base,
              int offset)
{
	put(out, BPF_LDX | access_of(size), to, base, offset, 0);
}

void asm_store(struct assembler *out, size_t size, enum bpf_register base, int offset,
               enum bpf_register from)
{
	put(out, BPF_STX | access_of(size), base, from, offset, 0);
}

void asm_store_number(struct assembler *out, size_t size, enum bpf_register base, int offset,
                      int32_t number)
{
	put(out, BPF_ST | access_of(size), base, R0, offset, number);
}

void asm_call(struct assembler *out, enum bpf_func_id helper)
{
	put(out, BPF_JMP | BPF_CALL, R0, R0, 0, (int32_t)helper);
}

void asm_return(struct assembler *out, int32_t result)
{
	asm_compute(out, BPF_MOV, R0, result);
	put(out, BPF_JMP | BPF_EXIT, R0, R0, 0, 0);
}

bpf_label asm_label(struct assembler *out)
{
	vec_push(&out->places, 0);
	return (bpf_label)(out->places.len - 1);
}

void asm_place(struct assembler *out, bpf_label label)
{
	out->places.items[label] = out->instructions.len;
}

void asm_jump(struct assembler *out, bpf_label label)
{
	put(out, BPF_JMP | BPF_JA, R0, R0, label, 0);
}

void asm_jump_if(struct assembler *out, enum bpf_register left, unsigned test, int32_t number,
                 bpf_label label)
{
	put(out, BPF_JMP | test | BPF_K, left, R0, label, number);
}

void asm_jump_if_registers(struct assembler *out, enum bpf_register left, unsigned test,
                           enum bpf_register right, bpf_label label)
{
	put(out, BPF_JMP | test | BPF_X, left, right, label, 0);
}

void asm_jump_if_out_of_time(struct assembler *out, bpf_label label)
{
	put(out, BPF_JMP | MAY_GOTO, R0, R0, label, 0);
}

static bool is_jump(const struct bpf_insn *instruction)
{
	return BPF_CLASS(instruction->code) == BPF_JMP && BPF_OP(instruction->code) != BPF_CALL &&
	       BPF_OP(instruction->code) != BPF_EXIT;
}

int asm_load_program(struct assembler *out, const char *name)
{
	for (size_t at = 0; at < out->instructions.len; at++) {
		struct bpf_insn *instruction = &out->instructions.items[at];

		if (is_jump(instruction))
			instruction->off =
				(int16_t)(out->places.items[instruction->off] - (at + 1));
	}

	int fd = bpf_program_load(name, out->instructions.items, out->instructions.len);
	int errnum = errno;

	vec_free(&out->instructions);
	vec_free(&out->places);
	errno = errnum;
	return fd;
}
