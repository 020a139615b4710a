#include "cmd/destination.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static int refuse(const char *path, struct error *err)
{
	err_set(err, errno, "cannot write %s", path);
	err_fix_shortage(err);
	return err_fix(err, "choose another place with -o");
}

FILE *destination_open(const char *path, struct error *err)
{
	struct stat st;

	if (!path || strcmp(path, "-") == 0)
		return stdout;
	if (stat(path, &st) == 0 && S_ISBLK(st.st_mode)) {
		err_set(err, 0, "%s is a block device; give -o a file", path);
		return NULL;
	}

	FILE *out = fopen(path, "we");

	if (!out)
		refuse(path, err);
	return out;
}

int destination_close(FILE *out, const char *path, struct error *err)
{
	bool has_failed = ferror(out);

	if (out == stdout || (fclose(out) == 0 && !has_failed))
		return 0;
	return refuse(path, err);
}
