/* The line of progress on stderr. That of a recording is drawn by plan_record. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool progress_is_wanted(void);
/* As struct debuginfod calls it. */
void progress_show_download(const char *path, uint64_t received, uint64_t length);
