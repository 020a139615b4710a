/* exits COUNT: calls each of these functions COUNT times, and prints a sum of their results. They
 * end in the ways that compilers and hand-written code have. Build it with -O2 and sibling calls.
 */
#include <setjmp.h>

#include "workload.h"

#define KEEP(value) __asm__ volatile("" : "+r"(value))

static jmp_buf catcher;
static volatile long sink;

/* One call in five does not return. */
NAMED long shared(long number)
{
	if (number % 5 == 0)
		longjmp(catcher, 1);
	sink = number;
	return number + 1000;
}

NAMED long wrapper(long number)
{
	return shared(number + 5);
}

NAMED long exit_by_tail_calls(long number)
{
	return wrapper(number + 5);
}

NAMED long exit_by_switch(long number)
{
	switch (number % 7) {
	case 0:
		return sink = number * 3;
	case 1:
		return sink += number;
	case 2:
		return sink ^= 5;
	case 3:
		return sink - 9;
	case 4:
		return sink * number;
	case 5:
		return sink >> 2;
	default:
		return 0;
	}
}

__attribute__((cold)) NAMED void complain(long number)
{
	sink = number;
}

NAMED long exit_in_cold_part(long number)
{
	if (number % 2) {
		complain(number);
		return sink * 7;
	}
	return number;
}

__attribute__((visibility("hidden"))) NAMED long elsewhere(long number)
{
	KEEP(number);
	return number;
}

static long (*volatile pointer)(long) = elsewhere;

/* Odd numbers leave by a jump whose target only the run tells. */
NAMED long exit_by_pointer(long number)
{
	return number % 2 ? pointer(number) : 0;
}

/* Returns 0 for an even number, by a conditional tail call for an odd one. */
long exit_by_branch(long number);
/* Odd numbers go through a cold part, which jumps back to the epilogue. */
long exit_after_detour(long number);
/* Returns the bytes in its own code, which look like returns. */
long exit_after_data(long number);
/* Odd numbers take a switch whose table lies among its instructions. */
long table_in_code(long number);

#ifdef __x86_64__
__asm__(".text\n"
        ".type exit_by_branch, @function\n"
        "exit_by_branch: test $1, %dil; jnz elsewhere; xor %eax, %eax; rep ret\n"
        ".size exit_by_branch, . - exit_by_branch\n"
        ".type exit_after_detour, @function\n"
        "exit_after_detour: push %rbx; mov %edi, %eax; test $1, %al; jnz 2f; 1: pop %rbx; ret\n"
        ".size exit_after_detour, . - exit_after_detour\n"
        ".type exit_after_detour.cold, @function\n"
        "exit_after_detour.cold: 2: inc %eax; jmp 1b\n"
        ".size exit_after_detour.cold, . - exit_after_detour.cold\n"
        ".type exit_after_data, @function\n"
        "exit_after_data: mov 1f(%rip), %eax; jmp 2f\n"
        "1: .byte 0xc3, 0xc3, 0xc3, 0xb8\n"
        "2: ret; .long 0xc3c3c3c3\n"
        ".size exit_after_data, . - exit_after_data\n"
        ".type table_in_code, @function\n"
        "table_in_code: test $1, %dil; jnz 1f; xor %eax, %eax; ret\n"
        "1: lea 2f(%rip), %rdx; movzbl (%rdx), %eax; add %rdx, %rax; jmp *%rax\n"
        "2: .byte 3f - 2b, 0xc3\n"
        "3: movzbl 1(%rdx), %eax; ret\n"
        ".size table_in_code, . - table_in_code\n"
        /* Nothing calls it. The opcode of its first instruction is also that of jg. */
        ".type table_store, @function\n"
        "table_store: vmovdqu %xmm0, (%rdi); ret\n"
        ".size table_store, . - table_store\n");
#else
__asm__(".text\n"
        ".type exit_by_branch, @function\n"
        "exit_by_branch: tbnz x0, 0, elsewhere; mov x0, 0; ret\n"
        ".size exit_by_branch, . - exit_by_branch\n"
        ".type exit_after_detour, @function\n"
        "exit_after_detour: sub sp, sp, 16; tbnz x0, 0, 2f; 1: add sp, sp, 16; ret\n"
        ".size exit_after_detour, . - exit_after_detour\n"
        ".type exit_after_detour.cold, @function\n"
        "exit_after_detour.cold: 2: add x0, x0, 1; b 1b\n"
        ".size exit_after_detour.cold, . - exit_after_detour.cold\n"
        ".type exit_after_data, @function\n"
        "exit_after_data: nop; ldr w0, 1f; b 2f\n"
        "1: .word 0xd65f03c0\n"
        "2: ret\n"
        ".size exit_after_data, . - exit_after_data\n"
        ".type table_in_code, @function\n"
        "table_in_code: tbnz x0, 0, 1f; mov x0, 0; ret\n"
        "1: ldr w0, 2f; adr x1, 3f; add x1, x1, xzr; br x1\n"
        "2: .word 0xd65f03c0\n"
        "3: ret\n"
        ".size table_in_code, . - table_in_code\n");
#endif

/* Data among the code, under a name that globs match. */
extern const unsigned exit_label;
__asm__(".text\n.balign 4\n.globl exit_label\n.hidden exit_label\n"
        "exit_label: .long 0x91000050\n");

/* All calls come from one place, with the same stack pointer and registers. */
NAMED static long attempt(long (*function)(long), long number)
{
	if (setjmp(catcher))
		return -1;
	number = function(number);
	KEEP(number);
	return number;
}

int main(int argc, char **argv)
{
	static long (*const functions[])(
		long) = { exit_by_tail_calls, shared,           exit_by_branch, elsewhere,
		          exit_in_cold_part,  exit_by_pointer,  exit_by_switch, exit_after_data,
		          table_in_code,      exit_after_detour };
	static volatile unsigned long sum;
	static volatile long count;
	static volatile long number;
	static volatile size_t at;

	require(argc == 2, "usage: exits COUNT");
	begin();
	count = strtol(argv[1], NULL, 10);
	for (number = 0; number < count; number++) {
		for (at = 0; at < sizeof(functions) / sizeof(*functions); at++) {
			long result = attempt(functions[at], number + (at == 1));

			sum = sum * 31 + result;
		}
	}
	fprintf(stderr, "sum %lu\n", sum + exit_label);
	return 0;
}
