/* Works out from return addresses how far KASLR moved a kernel from its link-time addresses. */
#pragma once

#include "base/cursor.h"

struct kernel_code {
	uint16_t machine; /* EM_X86_64 or EM_AARCH64; any other proves nothing */
	uint64_t vaddr;
	struct cursor bytes;
};

struct slide {
	uint64_t distance; /* run-time less link-time address, modulo 2^64 */
	size_t inside;     /* return addresses that it puts into the code */
	size_t fitting;    /* those of them that follow a call */
};

/* The addresses must be distinct. Returns whether they prove *ret, which is the best fit. */
bool slide_find(const struct kernel_code *code, const uint64_t *return_pcs, size_t count,
                struct slide *ret);
