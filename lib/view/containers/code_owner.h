/* Whose code a frame is, as far as its path and name tell. It only ranks the frames of one stack,
 * so a wrong guess picks a less helpful function, and never a wrong one. */
#pragma once

#include "model/profile.h"

enum code_owner {
	OWNER_KERNEL = 1,
	OWNER_RUNTIME, /* the C library, or a language's standard library */
	OWNER_LIBRARY,
	OWNER_USER,
	OWNER_USER_MAIN, /* where the user's code starts, which nearly every stack has */
};

enum code_owner code_owner_of(const struct profile *profile, row_id frame);
