/* A hit's registers to the marks by which it is paired. Pure, and for both architectures. */
#pragma once

#include "model/open_calls.h"
#include "probe/probe.h"
#include "unwind/arch.h"

/* `registers` may be NULL, and then the marks are 0 but for the roles. */
struct call_marks call_marks_of(const struct unwind_arch *arch, const struct probe *probe,
                                const struct probe_site *site, const struct registers *registers);
