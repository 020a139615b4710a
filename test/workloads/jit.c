/* A JIT in miniature: jit MEMORY FILE NAME...
 * It runs one loop in "anon" or "memfd" memory, or in a new file whose name has a dot, under each
 * name in turn, which it appends to FILE. Then it says "ready", and lives on until its input ends.
 * With WORKLOAD_GATE it also waits at a gate between two names. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define PAGE 4096
#define EMPTY_US 50000
#define TURN_CLOCKS (CLOCKS_PER_SEC * 3 / 10)

/* It counts its argument down to zero. */
#ifdef __x86_64__
static const uint8_t loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static char *make_code(const char *memory)
{
	int fd = strcmp(memory, "memfd") == 0 ? memfd_create("code", 0) : -1;

	if (strchr(memory, '.'))
		fd = open(memory, O_RDWR | O_CREAT | O_EXCL, 0600);
	if (strchr(memory, '.') && write(fd, loop, sizeof(loop)) < 0)
		return MAP_FAILED;
	if (fd >= 0 && ftruncate(fd, PAGE) < 0)
		return MAP_FAILED;
	return mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
	            fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
}

int main(int argc, char **argv)
{
	char *code = make_code(argv[1]);
	FILE *map = fopen(argv[2], "a");

	if (code == MAP_FAILED || !map)
		return 1;
	/* So that a recorder opens a memfd while it is still empty. */
	usleep(EMPTY_US);
	if (!strchr(argv[1], '.'))
		memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + sizeof(loop));
	for (int i = 3; i < argc; i++) {
		if (i > 3 && getenv("WORKLOAD_GATE"))
			wait_at_gate();
		fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(loop), argv[i]);
		fflush(map);
		for (clock_t end = clock() + TURN_CLOCKS; clock() < end;)
			((void (*)(long))code)(1000000);
	}
	puts("ready");
	fflush(stdout);
	return getchar() != EOF;
}
