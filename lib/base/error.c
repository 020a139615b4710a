#include "base/error.h"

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

int err_set(struct error *err, int errnum, const char *format, ...)
{
	va_list args;

	*err = (struct error){ .errnum = errnum };
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	if (errnum)
		append(err, ": %s", strerror(errnum));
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

	append(err, "; ");
	va_start(args, format);
	append_list(err, format, args);
	va_end(args);
	return -1;
}
