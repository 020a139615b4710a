/* A hit's registers and stack bytes to the text of its arguments. Pure, and for both
 * architectures. */
#pragma once

#include "base/buffer.h"
#include "probe/probe.h"
#include "source/event.h"
#include "unwind/arch.h"

/* Appends "arg1=5 arg2=-3" or "ret=0x2a". A value that the hit does not hold is "?". */
void arguments_describe(const struct unwind_arch *arch, enum probe_kind kind,
                        const struct probe_site *site, const struct sample_event *hit,
                        struct buffer *out);
