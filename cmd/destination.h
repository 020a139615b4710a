/* Where a reader's -o sends its result. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* NULL and "-" are stdout. Returns NULL on failure. */
FILE *destination_open(const char *path, struct error *err);
/* Fails if anything could not be written. prof.c checks stdout, which stays open. */
int destination_close(FILE *out, const char *path, struct error *err);
