/* The capabilities that a recording needs. docs/security.md gives the reason for each. */
#pragma once

#include "source/capabilities.h"
#include "track/recorder.h"

/* Besides those below, until the rings are mapped. */
#define NEEDED_FOR_SET_UP (CAPABILITY_BIT(IPC_LOCK) | CAPABILITY_BIT(SYS_NICE))

uint64_t needed_while_recording(const struct recorder_options *options);
