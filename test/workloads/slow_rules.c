/* slow_rules MS: burns MS milliseconds in hot, below 1,500 frames whose unwind rule takes 990 steps
 * each. For x86-64. */
#include "workload.h"

#define DEPTH 1500

void descend(uint64_t duration, uint64_t depth);

NAMED void hot(uint64_t duration)
{
	burn(duration);
}

/* DW_CFA_def_cfa_expression, of 992 bytes: 990 times DW_OP_nop, then rsp + 16. */
__asm__(".text\n"
        ".type descend, @function\n"
        "descend:\n"
        "	.cfi_startproc\n"
        "	push %rax\n"
        "	.cfi_escape 0x0f, 0xe0, 0x07\n"
        "	.rept 990\n"
        "	.cfi_escape 0x96\n"
        "	.endr\n"
        "	.cfi_escape 0x77, 16\n"
        "	lea descend(%rip), %rax\n"
        "	lea hot(%rip), %rdx\n"
        "	dec %rsi\n"
        "	cmovz %rdx, %rax\n"
        "	call *%rax\n"
        "	pop %rax\n"
        "	.cfi_def_cfa %rsp, 8\n"
        "	ret\n"
        "	.cfi_endproc\n"
        ".size descend, . - descend\n");

int main(int argc, char **argv)
{
	require(argc == 2, "usage: slow_rules MS");
	begin();
	descend(milliseconds(argv[1]), DEPTH);
	return 0;
}
