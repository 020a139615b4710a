#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_list(struct error *err, const char *format, va_list args)
{
	size_t used = strlen(err->text);

	vsnprintf(err->text + used, sizeof(err->text) - used, format, args);
}

PRINTF_LIKE(2) static void append(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
}

static const char *fix_of_shortage(int errnum)
{
	switch (errnum) {
	case EMFILE:
		return "descriptors are short: raise ulimit -n";
	case ENFILE:
		return "the machine's descriptors are short: raise the sysctl fs.file-max";
	case ENOMEM:
		return "raise the limit on memory (ulimit -v, or the cgroup's)";
	case EAGAIN:
		return "raise the limit on processes and threads (ulimit -u, or the cgroup's "
		       "pids.max)";
	case ENOSPC:
		return "free some space on that disk, or write to another";
	case EDQUOT:
		return "raise your disk quota, or write to another disk";
	case EFBIG:
		return "raise the limit on file size (ulimit -f)";
	default:
		return NULL;
	}
}

int err_fix_shortage(struct error *err)
{
	const char *fix = fix_of_shortage(err->errnum);

	if (fix) {
		err_fix(err, "%s", fix);
		err->is_shortage = true;
	}
	return -1;
}

int err_set(struct error *err, int errnum, const char *format, ...)
{
	va_list args;

	*err = (struct error){ .errnum = errnum };
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	if (errnum)
		append(err, ": %s", strerror(errnum));
	if (errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM)
		err_fix_shortage(err);
	return -1;
}

int err_usage(struct error *err, const char *format, ...)
{
	va_list args;

	*err = (struct error){ .is_usage = true };
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	return -1;
}

int err_wrap(struct error *err, const char *format, ...)
{
	struct error cause = *err;
	va_list args;

	err->text[0] = '\0';
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	append(err, ": %s", cause.text);
	return -1;
}

int err_fix(struct error *err, const char *format, ...)
{
	va_list args;

	if (err->is_shortage)
		return -1;
	append(err, "; ");
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	return -1;
}
