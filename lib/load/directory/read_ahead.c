#include "load/directory/read_ahead.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/number.h"
#include "store/chunk.h"

/* Both forms of a file are held whole. */
#define MAX_STORED_BYTES (8 * MIB)
#define MAX_INFLATED_BYTES (32 * MIB)

static void inflate_file(struct ahead *work)
{
	struct read_ahead *ahead = (struct read_ahead *)work;
	auto_close int fd = open(ahead->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	if (read_to_end(fd, MAX_STORED_BYTES, &ahead->stored) < 0 ||
	    !chunks_inflate(buffer_cursor(&ahead->stored), MAX_INFLATED_BYTES, &ahead->next))
		ahead->next.len = 0;
}

void read_ahead_start(struct read_ahead *ahead, const char *path)
{
	ahead->path = path;
	ahead_start(&ahead->work, inflate_file);
}

struct cursor read_ahead_take(struct read_ahead *ahead)
{
	ahead_wait(&ahead->work);

	struct buffer spare = ahead->taken;

	ahead->taken = ahead->next;
	ahead->next = spare;
	ahead->next.len = 0;
	return buffer_cursor(&ahead->taken);
}

void read_ahead_deinit(struct read_ahead *ahead)
{
	read_ahead_take(ahead);
	buffer_deinit(&ahead->stored);
	buffer_deinit(&ahead->next);
	buffer_deinit(&ahead->taken);
}
