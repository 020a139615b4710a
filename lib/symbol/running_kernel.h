/* What sysfs says of the kernel that prof runs on. */
#pragma once

#include "base/build_id.h"

/* No id if /sys is not there. */
struct build_id kernel_build_id(void);
/* From a file that holds a bare run of notes, as the kernel and each module have. */
struct build_id build_id_in_notes_file(const char *path);
