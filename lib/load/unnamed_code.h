/* Generated code has no file, so its addresses mean nothing to a reader, and spread its time over
 * hundreds of rows. Tables for people therefore give all of it that has no name one name. */
#pragma once

#include "model/profile.h"

/* It edits the frames' rows. */
void unnamed_code_merge(struct profile *profile);
