/* Why a recording ends before its time: a signal, or the end of the tasks that it follows. */
#pragma once

#include <signal.h>

#include "track/capture.h"

struct stop_signals {
	int fd;
	int received; /* 0 until one has come */
};

/* They include SIGCHLD. */
void stop_signals_list(sigset_t *ret);
/* Blocks the signals for good. SIGCHLD wakes `fd` too, but stops nothing. */
int stop_signals_catch(struct stop_signals *signals, struct error *err);
bool stop_signals_have_come(struct stop_signals *signals);
/* False unless -p or -t chose the target. */
bool listed_tasks_have_ended(struct capture *capture);
