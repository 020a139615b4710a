/* What a process that stops other programs' threads must see to in itself. Main thread only. */
#pragma once

#include <stdbool.h>

/* Call it before there are other threads, which inherit what it sets. */
void tracer_set_up(void);
/* If we were stopped while we held a thread, that would stay stopped with us. So Ctrl-Z and the
 * terminal's other stops wait until the second of these is called. */
bool tracer_is_to_pause(void);
void tracer_pause(void);
