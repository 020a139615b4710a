/* Passes the signals that stop a recording from the supervisor on to another process. It does so in
 * a handler, because the supervisor itself may be stuck in a write to stderr. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The signals of stop_signals_list must be blocked. SIGCHLD stays so. */
void signal_relay_start(pid_t to);
/* Changes who gets them, and sends it the last one, if any. With 0 they are dropped, unless stderr
 * is stalled: then they end us, since nothing else would. */
void signal_relay_to(pid_t to);
/* The last signal that has come, or 0. */
int signal_relay_last(void);
/* Returns at a SIGCHLD or after that time, and may return sooner. */
void signal_relay_await_child(uint64_t timeout_ns);
