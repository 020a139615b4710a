#include "base/alloc.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PREFAULT_MIN_BYTES (128 << 10)
/* MADV_POPULATE_WRITE, which older kernels refuse harmlessly. */
#define POPULATE_WRITE 23

void (*alloc_before_exit)(void);

static void *or_exit(void *memory)
{
	if (memory)
		return memory;
	if (alloc_before_exit)
		alloc_before_exit();
	fputs("prof: out of memory; raise the limit on memory (ulimit -v, or the cgroup's)\n",
	      stderr);
	_exit(1);
}

void *xmalloc(size_t size)
{
	return or_exit(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		return or_exit(NULL);
	return or_exit(realloc(old, bytes ? bytes : 1));
}

void *alloc_for_zlib(void *unused, unsigned count, unsigned size)
{
	(void)unused;
	return xcalloc(count, size);
}

void alloc_prefault(void *memory, size_t size)
{
	size_t skipped = -(uintptr_t)memory % (size_t)getpagesize();

	if (size >= PREFAULT_MIN_BYTES)
		madvise((char *)memory + skipped, size - skipped, POPULATE_WRITE);
}

void *alloc_huge_block(void)
{
	const size_t size = HUGE_BLOCK_BYTES;
	char *wide =
		mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t skipped = -(uintptr_t)wide % size;

	if (wide == MAP_FAILED)
		return or_exit(NULL);
	munmap(wide, skipped);
	munmap(wide + skipped + size, size - skipped);
	madvise(wide + skipped, size, MADV_HUGEPAGE);
	return wide + skipped;
}

void free_huge_block(void *block)
{
	if (block)
		munmap(block, HUGE_BLOCK_BYTES);
}

void *xmemdup(const void *bytes, size_t size)
{
	void *copy = xmalloc(size);

	if (size)
		memcpy(copy, bytes, size);
	return copy;
}

char *xstrdup(const char *text)
{
	return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t max_len)
{
	return or_exit(strndup(text, max_len));
}

char *xasprintf(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	int len = vasprintf(&text, format, args);
	va_end(args);
	return or_exit(len < 0 ? NULL : text);
}
