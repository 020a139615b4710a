/* What a program's tables say about an address in its code. Addresses are link-time ones. */
#pragma once

#include "isa/transfer.h"
#include "probe/functions.h"

struct program_code {
	const struct elf *elf;
	const struct functions *functions;
	struct cfi cfi;
};

enum frame_state {
	FRAME_UNKNOWN,
	FRAME_EMPTY, /* the stack is as it was at the function's entry */
	FRAME_BUILT,
};

/* It borrows both. */
void program_code_init(struct program_code *code, struct elf *elf,
                       const struct functions *functions);
void program_code_deinit(struct program_code *code);

#define auto_program_code __attribute__((cleanup(program_code_deinit)))

/* The function, or part of one, that covers the address. Its name is "" if it has none. */
bool code_find_function(const struct program_code *code, uint64_t vaddr,
                        struct vaddr_range *ret_range, const char **ret_name);
enum frame_state code_frame_at(const struct program_code *code, uint64_t vaddr);
bool code_is_go(const struct program_code *code, uint64_t vaddr);
bool code_is_stub(const struct program_code *code, uint64_t vaddr);
/* The address must be known to start an instruction. */
struct transfer code_decode(const struct program_code *code, uint64_t vaddr);
/* The 64-bit word there, as the file has it; 0 if it has none. */
uint64_t code_word_at(const struct program_code *code, uint64_t vaddr);
/* The function of this file that a stub of the PLT, or a slot of the GOT, is meant for; or 0.
 * Another file's function of the same name can take its place at run time. */
uint64_t code_function_behind_stub(const struct program_code *code, uint64_t vaddr);
uint64_t code_function_in_slot(const struct program_code *code, uint64_t vaddr);
