/* A directory for the parsers that read files. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "fuzz.h"

static char *directory;
static int root;
static int file;

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st;
	(void)type;
	(void)place;
	return remove(path);
}

static void remove_directory(void)
{
	nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_enter(void)
{
	const char *parent = getenv("TMPDIR");

	directory = xasprintf("%s/prof-fuzz-XXXXXX", parent ? parent : "/tmp");
	REQUIRE(mkdtemp(directory) && chdir(directory) == 0);
	atexit(remove_directory);
	setenv("HOME", directory, true);
	root = open(".", O_PATH | O_CLOEXEC);
	file = open(SCRATCH_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

int scratch_root(void)
{
	return root;
}

int scratch_fill(struct cursor content)
{
	REQUIRE(pwrite(file, content.at, content.left, 0) == (ssize_t)content.left);
	REQUIRE(ftruncate(file, (off_t)content.left) == 0);
	lseek(file, 0, SEEK_SET);
	return file;
}

static void link_one(const char *path)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		auto_free char *parent = xstrndup(path, (size_t)(slash - path));

		mkdir(parent, 0700);
	}
	REQUIRE(link(SCRATCH_FILE, path) == 0);
}

void scratch_link(const char *const *paths)
{
	if (access(*paths, F_OK) == 0)
		return;
	for (; *paths; paths++)
		link_one(*paths);
}
