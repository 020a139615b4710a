#include "base/alloc.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/number.h"

#define PREFAULT_MIN_BYTES (128 << 10)
/* MADV_POPULATE_WRITE, which older kernels refuse harmlessly. */
#define POPULATE_WRITE 23

/* What does not fit comes from malloc, which gives its pages back. So the arena's free blocks add
 * little to a large profile's memory. The recorder's is for what comes and goes, not for tables. */
static const struct arena_shape {
	size_t bytes;
	size_t max_block_bytes;
	int page_advice;
} arena_shapes[] = {
	[ARENA_OF_READER] = { 32 * MIB, 4 * MIB, MADV_HUGEPAGE },
	[ARENA_OF_RECORDER] = { 4 * MIB, 128 * KIB, MADV_NOHUGEPAGE },
};

void (*alloc_before_exit)(void);

static struct arena arena;
static size_t max_block_bytes;
static pthread_mutex_t arena_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_arena(void)
{
	pthread_mutex_lock(&arena_lock);
}

static void unlock_arena(void)
{
	pthread_mutex_unlock(&arena_lock);
}

/* With the linker's --wrap=free, all calls of free come to the second of these, also zlib's, and
 * the first is the C library's. Without it, as under the sanitizers, the first is NULL. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __real_free(void *memory);
__attribute__((used)) void __wrap_free(void *memory);

void __wrap_free(void *memory)
{
	if (!arena_owns(&arena, memory)) {
		__real_free(memory);
		return;
	}
	lock_arena();
	arena_free(&arena, memory);
	unlock_arena();
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* `old` is NULL or the arena's. Returns NULL if the arena cannot give a new block, or resize the
 * old one in place. */
static void *ask_arena(void *old, size_t size)
{
	if (!arena.size || size > max_block_bytes)
		return NULL;
	lock_arena();

	void *memory = old ? old : arena_alloc(&arena, size);

	if (old && !arena_resize(&arena, old, size))
		memory = NULL;
	unlock_arena();
	return memory;
}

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

static size_t bytes_of(size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		or_exit(NULL);
	return bytes ? bytes : 1;
}

void *xmalloc(size_t size)
{
	void *memory = ask_arena(NULL, size);

	return memory ? memory : or_exit(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	size_t bytes = bytes_of(count, size);
	void *memory = ask_arena(NULL, bytes);

	return memory ? memset(memory, 0, bytes) : or_exit(calloc(1, bytes));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	size_t bytes = bytes_of(count, size);

	if (old && !arena_owns(&arena, old))
		return or_exit(realloc(old, bytes));

	void *memory = ask_arena(old, bytes);

	if (memory)
		return memory;
	if (!old)
		return or_exit(malloc(bytes));
	memory = memcpy(xmalloc(bytes), old, min_u64(bytes, arena_size_of(old)));
	free(old);
	return memory;
}

void *alloc_for_zlib(void *unused, unsigned count, unsigned size)
{
	(void)unused;
	return xcalloc(count, size);
}

void alloc_prefault(void *memory, size_t size)
{
	size_t skipped = -(uintptr_t)memory % (size_t)getpagesize();

	if (size >= PREFAULT_MIN_BYTES && !arena_owns(&arena, memory))
		madvise((char *)memory + skipped, size - skipped, POPULATE_WRITE);
}

/* `size` is a multiple of HUGE_BLOCK_BYTES. NULL on failure. */
static void *map_aligned(size_t size, int page_advice)
{
	char *wide = mmap(NULL, size + HUGE_BLOCK_BYTES, PROT_READ | PROT_WRITE,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t skipped = -(uintptr_t)wide % HUGE_BLOCK_BYTES;

	if (wide == MAP_FAILED)
		return NULL;
	munmap(wide, skipped);
	munmap(wide + skipped + size, HUGE_BLOCK_BYTES - skipped);
	madvise(wide + skipped, size, page_advice);
	return wide + skipped;
}

static bool is_limited(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) < 0 || limit.rlim_cur != RLIM_INFINITY;
}

void alloc_keep_pages(enum arena_use use)
{
	const struct arena_shape *shape = &arena_shapes[use];

	/* Those limits would count the part of the arena that is never touched. */
	if (!__real_free || arena.size || is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
		return;

	void *memory = map_aligned(shape->bytes, shape->page_advice);

	max_block_bytes = shape->max_block_bytes;
	/* A child must not inherit the lock from a thread that it does not have. */
	if (memory && pthread_atfork(lock_arena, unlock_arena, unlock_arena) == 0)
		arena_init(&arena, memory, shape->bytes);
}

bool alloc_is_in_arena(const void *memory)
{
	return arena_owns(&arena, memory);
}

void *alloc_huge_block(void)
{
	return or_exit(map_aligned(HUGE_BLOCK_BYTES, MADV_HUGEPAGE));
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
