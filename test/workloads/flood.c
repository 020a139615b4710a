/* flood FIRST SECOND FLOODED_CPU OTHER_CPU: overflows one CPU's side-band ring with mappings, and
 * on that CPU puts the second plugin in the place of the first, which never runs. It runs the
 * second, stops itself, and runs it again. With another OTHER_CPU, the first is loaded anew there
 * after the overflow. */
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#include "workload.h"

#define MAPPINGS 20000
#define RUN_TIME (200 * MILLISECOND)

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	require(sched_setaffinity(0, sizeof(set), &set) == 0, "sched_setaffinity");
}

static void *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	require(library != NULL, path);
	return library;
}

int main(int argc, char **argv)
{
	require(argc == 5, "usage: flood FIRST SECOND FLOODED_CPU OTHER_CPU");

	int flooded_cpu = (int)strtol(argv[3], NULL, 10);
	int other_cpu = (int)strtol(argv[4], NULL, 10);
	void *first = load(argv[1]);

	move_to(flooded_cpu);
	begin();
	for (int i = 0; i < MAPPINGS; i++)
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	if (other_cpu != flooded_cpu) {
		move_to(other_cpu);
		dlclose(first);
		first = load(argv[1]);
		move_to(flooded_cpu);
	}
	printf("%p\n", dlsym(first, "plugin_run"));
	dlclose(first);

	void (*run)(uint64_t) = dlsym(load(argv[2]), "plugin_run");

	printf("%p\n", (void *)run);
	run(RUN_TIME);
	raise(SIGSTOP);
	run(RUN_TIME);
	return 0;
}
