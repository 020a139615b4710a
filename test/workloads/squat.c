/* squat file|anonymous FORMER LATER: loads and unloads the library FORMER, and then moves other
 * code onto its addresses with mremap: LATER's, or an anonymous copy of that. Its gate comes after
 * the move. Both libraries are builds of this file with -DIS_LIBRARY -DHOT=NAME. */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

#define SPINS 1000000

#ifdef IS_LIBRARY
/* It refers to nothing outside itself, so it runs at any address. */
NAMED static void HOT(void)
{
	for (int i = 0; i < SPINS; i++)
		__asm__ volatile("");
}

void (*const entry)(void) = HOT;
#else
static char *entry_of(void *library)
{
	require(library != NULL, "dlopen");
	return *(char **)dlsym(library, "entry");
}

int main(int argc, char **argv)
{
	require(argc == 4, "usage: squat file|anonymous FORMER LATER");

	size_t page = (size_t)getpagesize();
	void *former = dlopen(argv[2], RTLD_NOW);
	char *place = entry_of(former);
	char *code = entry_of(dlopen(argv[3], RTLD_NOW));
	size_t offset = (uintptr_t)code % page;

	place -= (uintptr_t)place % page;
	code -= offset;
	if (strcmp(argv[1], "anonymous") == 0) {
		code = memcpy(mmap(NULL, page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		              code, page);
		mprotect(code, page, PROT_READ | PROT_EXEC);
	}
	dlclose(former);
	require(mremap(code, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place, "mremap");
	begin();
	while (thread_time() < 300 * MILLISECOND)
		((void (*)(void))(place + offset))();
	/* The moved library's destructors are out of reach. */
	wait_at_gate();
	_exit(0);
}
#endif
