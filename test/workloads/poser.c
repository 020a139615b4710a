/* poser FILE...: looks like a JIT's runtime. It maps these files as code, catches SIGQUIT, and says
 * "ready" with the address of its generated loop in the file "address". Once there is a file "go"
 * it runs that loop, makes a file "done", and lives on until its input ends. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

#define PAGE 4096
#define RUN_CLOCKS (CLOCKS_PER_SEC / 8)

/* It counts its argument down to zero. */
#ifdef __x86_64__
static const uint8_t loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static void on_quit(int number)
{
	_exit(number);
}

int main(int argc, char **argv)
{
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(code != MAP_FAILED, "mmap");
	memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + sizeof(loop));
	for (int i = 1; i < argc; i++)
		require(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE, open(argv[i], O_RDONLY), 0) !=
		                MAP_FAILED,
		        argv[i]);
	signal(SIGQUIT, on_quit);
	dprintf(creat("address", 0644), "%lx", (unsigned long)code);
	puts("ready");
	fflush(stdout);
	while (access("go", F_OK) < 0)
		usleep(2000);
	for (clock_t end = clock() + RUN_CLOCKS; clock() < end;)
		((void (*)(long))code)(1000000);
	close(creat("done", 0644));
	return getchar() != EOF;
}
