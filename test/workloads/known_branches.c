/* A program without libc whose taken branches are known: harness/steps.py lists them by these
 * labels. It also has what moves the pc, or holds it still, and is no branch. */

#ifdef __x86_64__
__asm__(".globl _start\n"
        "_start:       mov $3, %ebx\n"
        "again:        call leaf\n"
        "called:       dec %ebx\n"
        "repeat:       jnz again\n"
        "              jnz _start\n"
        "to_next:      jmp next\n"
        "next:         lea -512(%rsp), %rdi\n"
        "              mov $100, %ecx\n"
        "              rep stosb\n"
        "              pushf\n"
        "              testb $1, 1(%rsp)\n" /* the trap flag must not show */
        "              jnz end\n"
        "              popf\n"
        "              mov $39, %eax\n" /* getpid */
        "              syscall\n"
        "              mov $3, %ecx\n"
        "to_itself:    loop to_itself\n"
        "              lea leaf(%rip), %r11\n"
        "indirect:     call *%r11\n"
        "called_again: lea end(%rip), %rax\n"
        "to_end:       notrack jmp *%rax\n"
        "leaf:         rep ret\n"
        "end:          mov $60, %eax\n" /* exit */
        "              xor %edi, %edi\n"
        "              syscall\n");
#else
__asm__(".globl _start\n"
        "_start:       mov x19, #3\n"
        "again:        bl leaf\n"
        "called:       subs x19, x19, #1\n"
        "repeat:       b.ne again\n"
        "              cbnz x19, _start\n"
        "to_next:      b next\n"
        "next:         str xzr, [sp, #-16]!\n"
        "retry:        ldaxr x0, [sp]\n" /* stores 1, and then leaves early */
        "leave:        tbnz x0, #0, left\n"
        "              add x0, x0, #1\n"
        "              stlxr w1, x0, [sp]\n"
        "stored:       b retry\n"
        "store_ahead:  stlxr w1, x0, [sp]\n"
        "stored_ahead: b done\n"
        "left:         ldaxr x0, [sp]\n" /* its store lies ahead of it */
        "to_store:     cbnz x0, store_ahead\n"
        "done:         mov x8, #172\n" /* getpid */
        "              svc #0\n"
        "              adr x1, leaf\n"
        "indirect:     blr x1\n"
        "called_again: adr x1, end\n"
        "to_end:       br x1\n"
        "leaf:         ret\n"
        "end:          mov x8, #93\n" /* exit */
        "              mov x0, #0\n"
        "              svc #0\n");
#endif
