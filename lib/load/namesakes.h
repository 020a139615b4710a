/* Source files go by their base names, and a program has many an __init__.py or views.py. */
#pragma once

#include "model/profile.h"

/* Gives each source file that has a namesake an `origin`: as few of its innermost directories as
 * tell it from the others, as in "shop/". */
void namesakes_tell_apart(struct profile *profile);
