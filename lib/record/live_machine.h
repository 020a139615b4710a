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
/* Takes note of a signal that has come, with its si_code. A handler may call it. */
void stop_signal_note(int number, int code);
/* Whether that process got the last one too. A terminal sends Ctrl-C to its whole foreground
 * process group, and many programs take a second one as the order to quit without cleaning up. */
bool stop_signal_has_reached(pid_t pid);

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
/* Nobody will collect its jobs any more, and its descriptors are about to be closed. */
void live_machine_abandon(struct machine *machine);
