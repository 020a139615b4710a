/* Usage: try_mounts FIRST OTHER...
 * Tries a look-up in all the other directories at once, then in the first, and prints whether that
 * was let in. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "base/fd.h"
#include "base/remote.h"

#define MAX_THREADS 64

static void *try_directory(void *path)
{
	auto_close int dir = open(path, O_PATH);

	return dir >= 0 && remote_try_look_up(dir, "name") == 0 ? "entered" : "refused";
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];

	if (argc < 2 || argc > MAX_THREADS)
		return 2;
	for (int i = 2; i < argc; i++)
		pthread_create(&threads[i], NULL, try_directory, argv[i]);
	for (int i = 2; i < argc; i++)
		pthread_join(threads[i], NULL);
	puts(try_directory(argv[1]));
	return 0;
}
