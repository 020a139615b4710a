/* moved_text mremap|overwrite: replaces a function's page by an anonymous copy, as huge-page
 * loaders do, and then runs it. With a second argument it first changes a byte of the copy. Its
 * gate comes after the move. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "workload.h"

#define PAGE 4096

__attribute__((noinline, aligned(PAGE), section("moved"))) static void in_moved_text(void)
{
	for (volatile int i = 0; i < 5000000; i++)
		continue;
}

/* Fills the page, so that nothing else lies in it. */
__asm__(".pushsection moved, \"ax\", @progbits\n.subsection 1\n.balign 4096\n.popsection");

int main(int argc, char **argv)
{
	void *text = (void *)(uintptr_t)in_moved_text;
	int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	char *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, anonymous, -1, 0);

	memcpy(copy, text, PAGE);
	if (argc > 2)
		copy[PAGE - 1] ^= 1;
	if (strcmp(argv[1], "mremap") == 0) {
		mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
		mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text);
	} else {
		memcpy(mmap(text, PAGE, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1, 0), copy,
		       PAGE);
		mprotect(text, PAGE, PROT_READ | PROT_EXEC);
	}
	begin();
	while (clock() < CLOCKS_PER_SEC / 4)
		in_moved_text();
	return 0;
}
