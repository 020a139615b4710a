/* What the options of a recording mean to the ptrace sampler. */
#pragma once

#include "source/perf/sampler.h"

/* Fails, as wrong usage, if they ask for what only perf events can give. */
int ptrace_options_check(const struct sampler_options *options, struct error *err);
struct sample_kind ptrace_options_kind(const struct sampler_options *options);
