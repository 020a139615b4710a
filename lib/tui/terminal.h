/* The process's one terminal, driven by a few ANSI sequences. It is put back as it was on a signal,
 * on Ctrl-Z and when memory runs out. For a program with one thread. */
#pragma once

#include "base/buffer.h"

/* Other keys are their bytes. */
enum key {
	KEY_NONE = 0,
	KEY_ESCAPE = 0x1b,
	KEY_UP = 0x100,
	KEY_DOWN,
	KEY_RIGHT,
	KEY_LEFT,
	KEY_HOME,
	KEY_END,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_HANGUP,
};

struct terminal_size {
	size_t lines;
	size_t columns;
};

/* Standard output is a terminal that can move its cursor. */
bool terminal_is_capable(void);
/* From now on SIGINT, SIGTERM and SIGHUP end the program with status 0. */
void terminal_catch_signals(void);
int terminal_open(struct error *err);
/* Does nothing unless it is open. */
void terminal_close(void);
struct terminal_size terminal_size(void);
/* Waits for a key. KEY_NONE: `other_fd` (which may be -1) can be read, or a redraw is due. */
int terminal_next_key(int other_fd);
