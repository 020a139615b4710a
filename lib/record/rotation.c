#include "record/rotation.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"

#define MAX_LIST_BYTES (64 * MIB)
#define MAX_NAMESAKES 100
#define SUFFIX ".prof"

static void make_plain(char *name)
{
	for (char *at = name; *at; at++) {
		if (!isalnum((unsigned char)*at) && *at != '-' && (*at != '.' || at == name))
			*at = '_';
	}
}

static int open_list(struct rotation *rotation, const char *path, struct error *err)
{
	auto_free char *name = xasprintf(".%s.list", rotation->system.nodename);

	mkdir(path, 0700);
	rotation->dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (rotation->dir >= 0)
		rotation->list =
			openat(rotation->dir, name,
		               O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (rotation->list < 0) {
		err_set(err, errno, "cannot keep recordings in %s", path);
		return err_fix(err, "with --rotate, give -o a writable directory");
	}
	if (flock(rotation->list, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return err_set(err, 0,
		               "another prof rotates in %s; stop it, or give -o another directory",
		               path);
	return 0;
}

struct rotation *rotation_create(const char *path, uint64_t keep, struct handover sender,
                                 struct error *err)
{
	struct rotation *rotation = xmalloc(sizeof(*rotation));

	*rotation = (struct rotation){
		.dir = -1, .list = -1, .file = -1, .keep = keep, .sender = sender
	};
	system_name(&rotation->system);
	make_plain(rotation->system.nodename);
	if (open_list(rotation, path, err) == 0)
		return rotation;
	rotation_destroy(rotation);
	return NULL;
}

/* The name in a line of the list, if that file is still the one that we wrote; else NULL. */
static char *own_name(const struct rotation *rotation, struct cursor line)
{
	uint64_t inode = cur_number(&line, 10);
	char *name = cur_dup(cur_word(&line));
	struct stat st;

	if (!strchr(name, '/') && strstr(name, SUFFIX) &&
	    fstatat(rotation->dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) &&
	    st.st_ino == inode)
		return name;
	free(name);
	return NULL;
}

/* Deletes the oldest until there is room for one more, and appends the lines of the others. */
static void make_room(const struct rotation *rotation, struct cursor list, struct buffer *kept)
{
	auto_vec VEC(struct cursor) lines = { 0 };

	while (list.left) {
		struct cursor line = cur_until(&list, '\n');
		auto_free char *name = own_name(rotation, line);

		if (name)
			vec_push(&lines, line);
	}
	for (size_t i = 0; i < lines.len; i++) {
		bool is_surplus = rotation->keep && lines.len - i >= rotation->keep;
		auto_free char *name = is_surplus ? own_name(rotation, lines.items[i]) : NULL;

		if (name && unlinkat(rotation->dir, name, 0) == 0)
			continue;
		buffer_put(kept, lines.items[i].at, lines.items[i].left);
		buffer_put_byte(kept, '\n');
	}
}

/* A restart can fall into the same second, and so can a clock that was set back. */
static int create_file(struct rotation *rotation, uint64_t time)
{
	struct buffer *name = &rotation->file_name;
	time_t seconds = (time_t)(time / NS_PER_S);
	struct tm utc;

	gmtime_r(&seconds, &utc);
	for (int namesakes = 0; namesakes < MAX_NAMESAKES; namesakes++) {
		name->len = 0;
		buffer_printf(name, "%s-%04d%02d%02dT%02d%02d%02dZ", rotation->system.nodename,
		              utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour,
		              utc.tm_min, utc.tm_sec);
		if (namesakes)
			buffer_printf(name, "_%d", namesakes);
		buffer_put_text(name, SUFFIX);
		rotation->file = openat(rotation->dir, buffer_text(name),
		                        O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (rotation->file >= 0 || errno != EEXIST)
			break;
	}
	return rotation->file;
}

/* Restarts on a full disk must not pile up empty files. */
static void end_file(struct rotation *rotation)
{
	if (rotation->file < 0)
		return;
	if (lseek(rotation->file, 0, SEEK_CUR) == 0)
		unlinkat(rotation->dir, buffer_text(&rotation->file_name), 0);
	else
		handover_give(&rotation->sender, rotation->file);
	close_fd(&rotation->file);
}

int rotation_begin(struct rotation *rotation, uint64_t time)
{
	auto_buffer struct buffer list = { 0 };
	auto_buffer struct buffer kept = { 0 };
	struct stat st;

	end_file(rotation);
	if (lseek(rotation->list, 0, SEEK_SET) < 0 ||
	    read_to_end(rotation->list, MAX_LIST_BYTES, &list) < 0)
		return -1;
	make_room(rotation, buffer_cursor(&list), &kept);
	if (create_file(rotation, time) < 0 || fstat(rotation->file, &st) < 0)
		return -1;
	buffer_printf(&kept, "%" PRIu64 " %s\n", (uint64_t)st.st_ino,
	              buffer_text(&rotation->file_name));
	if (lseek(rotation->list, 0, SEEK_SET) < 0 ||
	    write_all(rotation->list, kept.bytes, kept.len) < 0)
		return -1;
	return ftruncate(rotation->list, (off_t)kept.len);
}

void rotation_destroy(struct rotation *rotation)
{
	end_file(rotation);
	buffer_deinit(&rotation->file_name);
	close_fd(&rotation->list);
	close_fd(&rotation->dir);
	free(rotation);
}
