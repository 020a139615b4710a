#pragma once

#include "record/sampling.h"

/* The wait of --when-cpu: returns once the target uses that many cores, and fails if a signal comes
 * first or the target ends. It is an ordinary pipeline, and so selects exactly as the recording
 * will. But it samples slowly and without addresses, and its profile is counted and thrown away. */
int sampling_await_load(const struct sampler_options *target, struct sampling_setup *setup,
                        double cores, struct error *err);
