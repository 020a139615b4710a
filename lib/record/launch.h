/* The user's COMMAND. It is forked before prof starts a thread, opens an event, blocks a signal or
 * raises a limit, so it inherits none of these; and it waits until the events are in place. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"

/* A shell adds the number of the signal that ended a program to this. */
#define STATUS_SIGNALLED 128
/* How long prof waits for a COMMAND that it has told to end. */
#define COMMAND_STOP_TIMEOUT_NS (3 * NS_PER_S)

struct launch {
	pid_t pid; /* 0 if there is none, or once it is reaped */
	int socket;
	const char *name;
	int status; /* as a shell would give it, once it is reaped */
};

/* `keep_stdout_clean` sends its stdout to stderr, for a recording that goes to stdout. */
int launch_prepare(struct launch *launch, char *const argv[], bool keep_stdout_clean,
                   struct error *err);
/* The file that a shell would run for this name; else the name itself. The caller frees it. */
char *launch_find_program(const char *name);
/* Lets it exec. If that fails, status is 126 or 127. */
int launch_release(struct launch *launch, struct error *err);
/* Reaps it if it has ended. */
bool launch_has_ended(struct launch *launch);
/* Ends a command that was never released, or passes the signal to one that was, and waits for it
 * for a short while. A signal of 0 only waits. */
void launch_stop(struct launch *launch, int signal);
