/* replayed: takes some 40,000 branches in no simple cycle.
 * replayed waits: waits for test/seams/bts_kernel.c to replay them.
 * replayed threads: waits so on a second thread, then on the first. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile unsigned sink;

__attribute__((noinline)) static void heads(void)
{
	sink++;
}

__attribute__((noinline)) static void tails(void)
{
	sink--;
}

static void toss(void)
{
	unsigned state = 1;

	for (int i = 0; i < 10000; i++) {
		state = state * 1103515245 + 12345;
		if (state >> 31)
			heads();
		else
			tails();
	}
}

static void *wait_for_replay(void *unused)
{
	char gate[32];

	snprintf(gate, sizeof(gate), "waits.%d", gettid());
	mkdir(gate, 0700);
	while (access(gate, F_OK) == 0)
		usleep(1000);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc == 1) {
		toss();
		return 0;
	}
	if (strcmp(argv[1], "threads") == 0 &&
	    pthread_create(&thread, NULL, wait_for_replay, NULL) == 0)
		pthread_join(thread, NULL);
	wait_for_replay(NULL);
	return 0;
}
