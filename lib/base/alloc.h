/* Allocation that succeeds or ends the program. Cap a size that came from outside first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Called before running out of memory is reported. It must not allocate. May be NULL. */
extern void (*alloc_before_exit)(void);

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *bytes, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t max_len);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1);
/* A z_stream's zalloc. With it, nothing makes zlib fail on our own bytes, so callers check nothing.
 */
void *alloc_for_zlib(void *unused, unsigned count, unsigned size);
/* zlib's largest window, within the frame of gzip. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

/* Inlined, it lets the variable stay in a register. */
__attribute__((always_inline)) static inline void free_variable(void *variable)
{
	free(*(void **)variable);
}

/* Frees the pointer when its scope ends. */
#define auto_free __attribute__((cleanup(free_variable)))

enum arena_use {
	ARENA_OF_READER,
	ARENA_OF_RECORDER,
};

/* musl's malloc maps and unmaps pages all the time, which takes a quarter of a short report's time
 * and a sixth of a recorder's. After this call, the functions above take from an arena first, which
 * never shrinks. Only the first call counts, and it must come before any thread is started. */
void alloc_keep_pages(enum arena_use use);
bool alloc_is_in_arena(const void *memory);
/* For a large block that is about to be filled: one call is cheaper than a fault for each page. */
void alloc_prefault(void *memory, size_t size);
/* A zeroed block of HUGE_BLOCK_BYTES for a table that is read at random: where the kernel has huge
 * pages it takes one entry of the TLB. */
#define HUGE_BLOCK_BYTES (2U << 20)
void *alloc_huge_block(void);
/* Takes NULL. */
void free_huge_block(void *block);
