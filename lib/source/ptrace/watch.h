/* Finds the threads of a process that have run since the last look, and has those sampled. */
#pragma once

#include "source/ptrace/look.h"

void watch_add_thread(struct watch *watch, uint32_t tid);
bool watch_is_due(const struct watch *watch, const struct tick *tick);
void watch_deinit(struct watch *watch);

/* For a job. */
void look_run(struct machine *machine, struct look *look);
void look_deinit(struct look *look);
