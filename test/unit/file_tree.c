#include "file_tree.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "check.h"

struct tree tree_create(void)
{
	struct tree tree = { .path = "/tmp/prof-unit-XXXXXX" };

	CHECK(mkdtemp(tree.path));
	tree.root = open(tree.path, O_PATH | O_CLOEXEC);
	return tree;
}

void tree_put(const struct tree *tree, const char *path, const char *text)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		auto_free char *directory = xstrndup(path, (size_t)(slash - path));

		mkdirat(tree->root, directory, 0700);
	}

	auto_close int fd = openat(tree->root, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	CHECK_EQ(write_all(fd, text, strlen(text)), 0);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st;
	(void)type;
	(void)place;
	return remove(path);
}

void tree_remove(struct tree *tree)
{
	close_fd(&tree->root);
	CHECK_EQ(nftw(tree->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}
