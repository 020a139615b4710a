/* Functions with different kinds of stack frame. Only their unwind entries are looked at. */
#define EXPORTED __attribute__((visibility("default")))

long consume(void *bytes);

EXPORTED long leaf(long value)
{
	return value + 1;
}

EXPORTED long large(void)
{
	char bytes[70000];

	return consume(bytes);
}

EXPORTED long realigned(long size)
{
	_Alignas(64) char fixed[64];

	return consume(fixed) + consume(__builtin_alloca(size));
}

EXPORTED long two_exits(char *bytes)
{
	if (consume(bytes))
		return consume(bytes + 1) * *bytes;
	return consume(bytes + 2) + consume(bytes + 3);
}

/* --gc-sections drops it, and leaves its entry in .debug_frame at address 0. */
__attribute__((visibility("hidden"))) long discarded(void)
{
	__asm__ volatile(".fill 8192");
	return consume(0) + 1;
}
