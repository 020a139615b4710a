/* The program that runs at every sample. For most processes it does one look-up. */
#include "source/chains/program_parts.h"

/* Words of the interrupted registers, with which the program's context begins. */
#if defined(__x86_64__)
#define FRAME_REGISTER_WORD 1 /* r14 */
#define POSITION_REGISTER_WORD 0
#define PC_WORD 16
#define SP_WORD 19
#define FP_WORD 4
#else
#define FRAME_REGISTER_WORD 27
#define POSITION_REGISTER_WORD 28
#define PC_WORD 32
#define SP_WORD 31
#define FP_WORD 29
#endif

#define TARGET R8
#define TARGET_AT(field) ((int)offsetof(struct chain_target, field))
#define INNER_IDS_AT (-16)
#define BEGIN_BYTES (2 * WORD_BYTES)
#define KERNEL_IDS_AT (SCRATCH_AT(out) + WORD_BYTES)
#define INSTANCE_AT (KERNEL_IDS_AT + WORD_BYTES)

static void emit_copy(struct assembler *out, size_t size, int to, enum bpf_register base, int from)
{
	asm_load(out, size, R1, base, from);
	asm_store(out, WORD_BYTES, SCRATCH, to, R1);
}

/* Leaves the process's key in R1. */
static void emit_begin_chain(struct assembler *out)
{
	emit_item(out, SCRATCH, ITEM_BEGIN, 0);
	asm_store_number(out, sizeof(uint32_t), SCRATCH, ITEM_AT(len), BEGIN_BYTES);
	asm_store_number(out, WORD_BYTES, SCRATCH, INSTANCE_AT, 0);
	asm_store_number(out, WORD_BYTES, SCRATCH, SCRATCH_AT(used_bytes),
	                 WORD_BYTES + BEGIN_BYTES);
	asm_call(out, BPF_FUNC_get_current_pid_tgid);
	asm_store(out, WORD_BYTES, SCRATCH, KERNEL_IDS_AT, R0);
	asm_store(out, WORD_BYTES, SCRATCH, SCRATCH_AT(kernel_ids), R0);
	asm_combine(out, BPF_MOV, R1, R0);
	asm_compute(out, BPF_RSH, R1, 32);
}

/* An interpreter knows its threads by their ids in its own pid namespace. */
static void emit_inner_ids(struct assembler *out, uint64_t pid_device, bpf_label if_elsewhere)
{
	asm_wide_number(out, R1, pid_device);
	asm_load(out, sizeof(uint32_t), R2, TARGET, TARGET_AT(pid_inode));
	asm_address(out, R3, R10, INNER_IDS_AT);
	asm_compute(out, BPF_MOV, R4, sizeof(struct bpf_pidns_info));
	asm_call(out, BPF_FUNC_get_ns_current_pid_tgid);
	asm_jump_if(out, R0, BPF_JNE, 0, if_elsewhere);
	emit_copy(out, sizeof(uint32_t), VARIABLE_AT(VAR_TID), R10,
	          INNER_IDS_AT + (int)offsetof(struct bpf_pidns_info, pid));
	emit_copy(out, sizeof(uint32_t), VARIABLE_AT(VAR_PID), R10,
	          INNER_IDS_AT + (int)offsetof(struct bpf_pidns_info, tgid));
}

static void emit_user_place(struct assembler *out, enum bpf_register registers)
{
	emit_copy(out, WORD_BYTES, VARIABLE_AT(VAR_USER_PC), registers, PC_WORD * WORD_BYTES);
	emit_copy(out, WORD_BYTES, VARIABLE_AT(VAR_USER_SP), registers, SP_WORD * WORD_BYTES);
	emit_copy(out, WORD_BYTES, VARIABLE_AT(VAR_USER_FP), registers, FP_WORD * WORD_BYTES);
}

/* The kernel's addresses are negative. */
static void emit_user_registers(struct assembler *out, bool asks_task)
{
	bpf_label in_kernel = asm_label(out);
	bpf_label done = asm_label(out);

	asm_load(out, WORD_BYTES, R1, CONTEXT, PC_WORD * WORD_BYTES);
	asm_jump_if(out, R1, BPF_JSLT, 0, in_kernel);
	emit_user_place(out, CONTEXT);
	emit_copy(out, WORD_BYTES, VARIABLE_AT(VAR_FRAME_REGISTER), CONTEXT,
	          FRAME_REGISTER_WORD * WORD_BYTES);
	emit_copy(out, WORD_BYTES, VARIABLE_AT(VAR_POSITION_REGISTER), CONTEXT,
	          POSITION_REGISTER_WORD * WORD_BYTES);
	asm_jump(out, done);
	asm_place(out, in_kernel);
	if (asks_task) {
		asm_call(out, BPF_FUNC_get_current_task_btf);
		asm_combine(out, BPF_MOV, R1, R0);
		asm_call(out, BPF_FUNC_task_pt_regs);
		emit_user_place(out, R0);
	}
	asm_place(out, done);
}

static void emit_take_hint(struct assembler *out, const struct chain_maps *maps)
{
	bpf_label done = asm_label(out);

	emit_find_hint(out, maps, done);
	asm_load(out, WORD_BYTES, R1, R0, offsetof(struct hint, kernel_ids));
	asm_load(out, WORD_BYTES, R2, SCRATCH, SCRATCH_AT(kernel_ids));
	asm_jump_if_registers(out, R1, BPF_JNE, R2, done);
	emit_copy(out, WORD_BYTES, VARIABLE_AT(VAR_THREAD), R0, offsetof(struct hint, thread));
	asm_place(out, done);
}

static int load(const struct chain_maps *maps, uint64_t pid_device, bool tells_ids, bool asks_task)
{
	struct assembler program = { 0 };
	struct assembler *out = &program;
	bpf_label unread = asm_label(out);
	bpf_label leave = asm_label(out);

	emit_prologue(out, maps, leave);
	emit_begin_chain(out);
	emit_look_up(out, maps->processes, tells_ids ? unread : leave);
	asm_combine(out, BPF_MOV, TARGET, R0);
	for (int at = 0; at < SCRATCH_AT(used_bytes); at += WORD_BYTES)
		asm_store_number(out, WORD_BYTES, SCRATCH, at, 0);
	emit_inner_ids(out, pid_device, unread);
	emit_user_registers(out, asks_task);
	emit_take_hint(out, maps);
	emit_copy(out, WORD_BYTES, VARIABLE_AT(VAR_ROOT), TARGET, TARGET_AT(root));
	emit_copy(out, WORD_BYTES, VARIABLE_AT(VAR_KNOWN_OBJECT), TARGET, TARGET_AT(known_object));
	emit_copy(out, WORD_BYTES, INSTANCE_AT, TARGET, TARGET_AT(instance));
	emit_copy(out, sizeof(uint32_t), SCRATCH_AT(program), TARGET, TARGET_AT(program));
	emit_tail_call(out, maps);
	asm_place(out, unread);
	asm_compute(out, BPF_MOV, R9, CHAIN_BROKEN);
	emit_finish(out, maps);
	asm_place(out, leave);
	asm_return(out, KEEP_SAMPLE);
	return asm_load_program(out, "prof_entry");
}

/* Only a kernel with BTF, from 5.15 on, tells a task's user registers while it is in the kernel. */
int entry_program_load(const struct chain_maps *maps, uint64_t pid_device, bool tells_ids)
{
	int program = load(maps, pid_device, tells_ids, true);

	return program >= 0 ? program : load(maps, pid_device, tells_ids, false);
}
