/* A runtime that does what its arguments say, in their order. It notes the path of each map that it
 * opens in the file "opened", so that a test can remove them. */
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "workload.h"

#define PAGE 4096UL
#define NOBODY 65534
#define RUN_NS (100 * MILLISECOND)
#define LONGER_THAN_TICKS_US 30000
#define ALL_RIGHTS (PROT_READ | PROT_WRITE | PROT_EXEC)
/* The same after an exec, so that the former program's map fits. */
#define USUAL_PLACE ((void *)0x20000000)

/* It counts its argument down to zero. */
#ifdef __x86_64__
static const uint8_t loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static char *code;
static FILE *map;

static bool is(const char *step, const char *name)
{
	return strcmp(step, name) == 0;
}

static void place_code(char *writable, char *executable)
{
	require(writable != MAP_FAILED && executable != MAP_FAILED, "mmap");
	memcpy(writable, loop, sizeof(loop));
	code = executable;
	__builtin___clear_cache(code, code + sizeof(loop));
}

static void place_in(char *memory)
{
	place_code(memory, memory);
}

static void place_in_data(char *two_pages)
{
	char *page = two_pages + PAGE - (uintptr_t)two_pages % PAGE;

	require(mprotect(page, PAGE, ALL_RIGHTS) == 0, "mprotect");
	place_in(page);
}

static void place_in_segment(void)
{
	int id = shmget(IPC_PRIVATE, PAGE, 0700);

	place_in(shmat(id, NULL, SHM_EXEC));
	shmctl(id, IPC_RMID, NULL);
}

static void place_twice(int fd)
{
	require(ftruncate(fd, PAGE) == 0, "ftruncate");
	place_code(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0),
	           mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0));
}

static bool make_code(const char *step, char *stack)
{
	int anonymous = MAP_FIXED | MAP_ANONYMOUS;

	if (is(step, "private"))
		place_in(mmap(USUAL_PLACE, PAGE, ALL_RIGHTS, anonymous | MAP_PRIVATE, -1, 0));
	else if (is(step, "shared"))
		place_in(mmap(USUAL_PLACE, PAGE, ALL_RIGHTS, anonymous | MAP_SHARED, -1, 0));
	else if (is(step, "heap"))
		place_in_data(malloc(2 * PAGE));
	else if (is(step, "stack"))
		place_in_data(stack);
	else if (is(step, "sysv"))
		place_in_segment();
	else if (is(step, "memfd"))
		place_twice(memfd_create("code", 0));
	else if (is(step, "deleted"))
		place_twice(open(".", O_RDWR | O_TMPFILE, 0600));
	else
		return false;
	return true;
}

static void open_map(void)
{
	FILE *opened = fopen("opened", "a");
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "we");
	require(map != NULL, path);
	if (!opened)
		return;
	fprintf(opened, "%s\n", path);
	fclose(opened);
}

static bool use_map(const char *step)
{
	if (is(step, "open"))
		open_map();
	else if (is(step, "flush"))
		fflush(map);
	else if (is(step, "close"))
		fclose(map);
	else if (step[0] == '=')
		fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(loop), step + 1);
	else
		return false;
	return true;
}

static bool confine(const char *step)
{
	if (is(step, "setuid"))
		require(setuid(NOBODY) == 0, step);
	else if (is(step, "dumpable"))
		prctl(PR_SET_DUMPABLE, 1);
	else if (is(step, "chroot"))
		require(chroot(".") == 0, step);
	else if (is(step, "userns"))
		require(unshare(CLONE_NEWUSER) == 0, step);
	else if (is(step, "private-tmp"))
		require(unshare(CLONE_NEWNS) == 0 &&
		                mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
		                mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0,
		        step);
	else
		return false;
	return true;
}

/* The child takes the further steps. The parent waits for it, or with `leaves` exits. */
static void hand_over(bool leaves)
{
	pid_t parent = getpid();

	if (fork() != 0)
		_exit(!leaves && wait(NULL) < 0);
	while (leaves && getppid() == parent)
		usleep(1000);
}

static void run(void)
{
	for (uint64_t end = thread_time() + RUN_NS; thread_time() < end;)
		((void (*)(long))code)(1000000);
}

static void tell_pid(void)
{
	FILE *file = fopen("pid", "w");

	fprintf(file, "%d", getpid());
	fclose(file);
}

int main(int argc, char **argv)
{
	char stack[2 * PAGE];

	for (int i = 1; i < argc; i++) {
		const char *step = argv[i];

		if (is(step, "run"))
			run();
		else if (is(step, "pause"))
			usleep(LONGER_THAN_TICKS_US);
		else if (is(step, "gate"))
			wait_at_gate();
		else if (is(step, "pid"))
			tell_pid();
		else if (is(step, "fork") || is(step, "daemon"))
			hand_over(is(step, "daemon"));
		else if (is(step, "exec"))
			execv("/proc/self/exe", argv + i);
		else
			require(make_code(step, stack) || use_map(step) || confine(step), step);
	}
	return 0;
}
