/* reload (LIBRARY MS)...: loads, runs and unloads each plugin in turn, and prints where it lay. */
#include <dlfcn.h>

#include "workload.h"

int main(int argc, char **argv)
{
	begin();
	for (int i = 1; i + 1 < argc; i += 2) {
		void *library = dlopen(argv[i], RTLD_NOW);

		require(library != NULL, argv[i]);
		void (*run)(uint64_t) = dlsym(library, "plugin_run");

		run(milliseconds(argv[i + 1]));
		printf("%p\n", (void *)run);
		dlclose(library);
	}
	return 0;
}
