/* HotSpot's attach protocol, as far as `jcmd PID Compiler.perfmap` needs it. It waits for the JVM,
 * for a few seconds at most, so it belongs in a job. */
#pragma once

#include "lang/jit/jit_file.h"

enum attach_result {
	ATTACH_DONE,       /* the JVM has written its map anew */
	ATTACH_NOT_READY,  /* nothing was done: it is gone, no JVM, or ignores the signal */
	ATTACH_DISABLED,   /* nothing was done */
	ATTACH_DENIED,     /* no trigger file or no signal was possible */
	ATTACH_UNANSWERED, /* it may have printed a thread dump instead */
	ATTACH_REFUSED,
};

enum attach_result jit_attach(const struct jit_target *target);
