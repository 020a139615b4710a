/* causes MS: for so long, threads wait for every kind of thing, each under its own name. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "workload.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int sockets[2];

static void *lock(void *unused)
{
	prctl(PR_SET_NAME, "lock");
	pthread_mutex_lock(&held);
	return unused;
}

static void *condition(void *unused)
{
	prctl(PR_SET_NAME, "condition");
	pthread_mutex_lock(&guard);
	while (pthread_cond_wait(&never, &guard) == 0)
		continue;
	return unused;
}

static void *network(void *unused)
{
	char byte;

	prctl(PR_SET_NAME, "network");
	require(read(sockets[0], &byte, 1) == 1, "read");
	return unused;
}

static void *poller(void *unused)
{
	prctl(PR_SET_NAME, "poll");
	poll(NULL, 0, -1);
	return unused;
}

static void *disk(void *unused)
{
	int file = open("journal", O_WRONLY | O_CREAT, 0600);

	prctl(PR_SET_NAME, "disk");
	for (int i = 0; i < 20; i++)
		require(write(file, "x", 1) == 1 && fsync(file) == 0, "fsync");
	return unused;
}

int main(int argc, char **argv)
{
	void *(*const waiters[])(void *) = { lock, condition, network, poller, disk };
	pthread_t thread;

	require(argc == 2, "usage: causes MS");
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0, "socketpair");
	pthread_mutex_lock(&held);
	begin();
	for (size_t i = 0; i < sizeof(waiters) / sizeof(waiters[0]); i++)
		require(pthread_create(&thread, NULL, waiters[i], NULL) == 0, "pthread_create");
	pthread_join(thread, NULL);
	usleep(milliseconds(argv[1]) / 1000);
	return 0;
}
