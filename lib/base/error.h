/* An error gains context on its way up and is printed once, by prof.c.
 * Every function here returns -1, so that a caller can write `return err_set(...)`. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct error {
	int errnum;       /* the errno behind the failure, or 0 */
	bool is_usage;    /* the command line was wrong: exit status 2 */
	bool is_shortage; /* its fix names the limit to raise, and no other can help */
	int exit_status;  /* if neither 1 nor 2 is right; else 0 */
	char text[1024];
};

/* States the cause. A non-zero errnum appends ": " and its description, and the fix too if it is a
 * lack of descriptors or memory. */
int err_set(struct error *err, int errnum, const char *format, ...) PRINTF_LIKE(3);
int err_usage(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Puts "context: " in front. */
int err_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Appends "; " and what to type or change to get past the error. */
int err_fix(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* After err_set for a fork, a new thread or a write: appends the fix if the errnum is a lack of
 * processes or of room for a file. From other calls, the same numbers mean other things. */
int err_fix_shortage(struct error *err);
