/* Runs one function on a stack that is not its thread's own: switched MILLISECONDS HOW
 * Each stack is made under a function that has returned by the time that it runs. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

#define STACK_BYTES (256 << 10)
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static uint64_t duration;
static char *stack;
static ucontext_t fiber;
static void *makers_frame;

NAMED static void work(void)
{
	burn(duration);
	NO_TAIL_CALL();
}

NAMED static void body(void)
{
	work();
	exit(0);
}

NAMED static void make_stack(void)
{
	stack = calloc(1, STACK_BYTES);
	require(stack && getcontext(&fiber) == 0, "getcontext");
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
	makecontext(&fiber, body, 0);
	makers_frame = __builtin_frame_address(0);
}

/* Its buffer keeps the dead frames from being overwritten. */
NAMED static void has_returned(void)
{
	volatile char buffer[4096];

	buffer[0] = 0;
	make_stack();
	buffer[1] = buffer[0];
}

NAMED static void handler(int signal)
{
	(void)signal;
	body();
}

NAMED static int in_clone(void *unused)
{
	(void)unused;
	body();
	return 0;
}

#ifdef __x86_64__
/* Three ways in which libraries start a fiber by hand, with no unwind rules. The first gives it a
 * zero to return to, the second some code that cleans up, and the third calls it. */
void start_with_zero(char *top, void (*function)(void));
void start_with_finish(char *top, void (*function)(void), void *frame_pointer);
void start_with_call(char *top, void (*function)(void), void *frame_pointer);
/* With rules, the second is like a glibc that has no padding before the code that cleans up. */
#ifdef WITH_CFI
#define CFI(directives) directives "\n"
#else
#define CFI(directives)
#endif
/* clang-format off */
__asm__(".text\n"
        "start_with_zero: mov %rdi, %rsp; xor %ebp, %ebp; push $0; jmp *%rsi\n"
        CFI(".type __makecontext, @function; __makecontext: .cfi_startproc")
        "start_with_finish: mov %rdi, %rsp; mov %rdx, %rbp\n"
        "	lea finish(%rip), %rax; push %rax; jmp *%rsi\n"
        CFI(".cfi_endproc; .size __makecontext, . - __makecontext; .cfi_startproc")
        ".type finish, @function\n"
        "finish: ud2\n"
        CFI(".cfi_endproc")
        ".size finish, . - finish\n"
        ".type start_with_call, @function\n"
        "start_with_call:\n"
        CFI(".cfi_startproc; .cfi_undefined %rip")
        "	mov %rdi, %rsp; mov %rdx, %rbp; call *%rsi; ud2\n"
        CFI(".cfi_endproc")
        ".size start_with_call, . - start_with_call\n");
/* clang-format on */
#endif

int main(int argc, char **argv)
{
	require(argc == 3, "arguments");
	begin();
	duration = milliseconds(argv[1]);
	has_returned();

	const char *how = argv[2];
	char *top = stack + STACK_BYTES;

	if (strcmp(how, "makecontext") == 0)
		setcontext(&fiber);
	if (strcmp(how, "clone") == 0)
		return waitpid(clone(in_clone, top, CLONE_VM | SIGCHLD, NULL), NULL, 0) < 0;
	if (strcmp(how, "sigaltstack") == 0) {
		sigaltstack(&fiber.uc_stack, NULL);
		sigaction(SIGUSR1,
		          &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		          NULL);
		raise(SIGUSR1);
	}
#ifdef __x86_64__
	if (strcmp(how, "zero") == 0)
		start_with_zero(top, body);
	if (strcmp(how, "finish") == 0)
		start_with_finish(top, body, makers_frame);
	if (strcmp(how, "call") == 0)
		start_with_call(top, body, makers_frame);
#endif
	return 1;
}
