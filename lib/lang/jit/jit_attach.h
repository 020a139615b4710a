/* HotSpot's attach protocol, as far as `jcmd PID Compiler.perfmap` needs it. It waits for the JVM,
 * for a few seconds at most, so it belongs in a job. */
#pragma once

#include "lang/jit/jit_file.h"

/* JIT_GAP_NONE if the JVM has written its map anew. */
enum jit_gap jit_attach(const struct jit_target *target);
