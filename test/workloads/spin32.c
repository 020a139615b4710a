/* Burns 300 ms in _start > hot, as an i386 program. It has no libc, so that building it needs no
 * 32-bit packages. */
#ifdef __i386__

enum {
	SYS_EXIT = 1,
	SYS_CLOCK_GETTIME = 265,
	CLOCK_THREAD_CPUTIME = 3
};

static void call_kernel(int number, long first, void *second)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second) : "memory");
}

__attribute__((noinline)) void hot(void)
{
	struct {
		long seconds;
		long nanoseconds;
	} used = { 0, 0 };

	while (used.seconds == 0 && used.nanoseconds < 300000000) {
		for (int i = 0; i < 1000000; i++)
			__asm__ volatile("");
		call_kernel(SYS_CLOCK_GETTIME, CLOCK_THREAD_CPUTIME, &used);
	}
}

void _start(void)
{
	hot();
	call_kernel(SYS_EXIT, 0, 0);
}

#endif
