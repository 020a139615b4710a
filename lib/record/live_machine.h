/* This machine. Its jobs run on the one pool of worker threads, and its `wait` is where the main
 * thread sleeps and where it hears of Ctrl-C. */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "machine/machine.h"
#include "symbol/debug_files.h"

/* The signals that end a recording, and SIGCHLD. */
void stop_signals_list(sigset_t *ret);
/* Blocks these signals for good, and no others. Returns their descriptor, or -1. SIGCHLD wakes that
 * too, but stops nothing. */
int stop_signals_catch(struct error *err);

/* How tables are loaded. */
struct naming {
	struct debug_places places;
	bool wants_lines;
	bool wants_code; /* to tell calls from jumps */
};

/* `signal_fd` is from stop_signals_catch. NULL on failure. A stuck job may use the result, `naming`
 * and the host's descriptors for as long as the process lives, so none of them is ever released. */
struct machine *live_machine_create(const struct host_view *host, const struct naming *naming,
                                    int signal_fd, struct error *err);
