#include "track/feed.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/chunk.h"

static _Noreturn void record_for(pid_t parent, struct recorder_options *options, struct error *err)
{
	struct recorder_progress progress;

	prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
	options->ends_each_second = true;
	_exit(getppid() != parent || recorder_run(options, &progress, err) < 0);
}

int feed_init(struct feed *feed, struct recorder_options *options, struct error *err)
{
	void *shared = mmap(NULL, sizeof(struct error), PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	auto_buffer struct buffer empty_recording = { 0 };
	pid_t parent = getpid();
	int ends[2];

	*feed = (struct feed){ .fd = -1, .failure = shared == MAP_FAILED ? NULL : shared };
	if (!feed->failure || pipe2(ends, O_CLOEXEC) < 0)
		return err_set(err, errno, "cannot start the recorder");
	/* An ignored SIGCHLD would throw its status away. */
	signal(SIGCHLD, SIG_DFL);
	feed->fd = ends[0];
	options->fd = ends[1];
	feed->pid = fork();
	if (feed->pid == 0) {
		close_fd(&feed->fd);
		record_for(parent, options, feed->failure);
	}
	close_fd(&options->fd);
	if (feed->pid < 0)
		return err_set(err, errno, "cannot start the recorder");
	return feed_next(feed, &empty_recording, err) < 0 ? -1 : 0;
}

static bool append_exactly(int fd, size_t len, struct buffer *out)
{
	while (len) {
		ssize_t got = read(fd, buffer_room(out, len), len);

		if (got <= 0)
			return false;
		out->len += (size_t)got;
		len -= (size_t)got;
	}
	return true;
}

static int await_end(struct feed *feed, struct error *err)
{
	int status = 0;

	if (feed->pid > 0)
		waitpid(feed->pid, &status, 0);
	feed->pid = 0;
	if (status == 0)
		return 0;
	*err = *feed->failure;
	if (err->text[0])
		return -1;
	err_set(err, 0, "the recorder was killed or ran out of memory");
	return err_fix(err, "raise the memory limit, or sample less with -F or -p");
}

int feed_next(struct feed *feed, struct buffer *ret, struct error *err)
{
	struct chunk_header header = { 0 };

	ret->len = 0;
	while (header.type != CHUNK_END) {
		size_t start = ret->len;

		if (!append_exactly(feed->fd, CHUNK_HEADER_SIZE, ret) ||
		    !chunk_parse_header(cur_from(buffer_cursor(ret), start), &header) ||
		    !append_exactly(feed->fd, header.stored_len, ret))
			return await_end(feed, err);
	}
	return 1;
}

void feed_deinit(struct feed *feed)
{
	if (feed->pid > 0) {
		kill(feed->pid, SIGKILL);
		waitpid(feed->pid, NULL, 0);
	}
	close_fd(&feed->fd);
	if (feed->failure)
		munmap(feed->failure, sizeof(struct error));
}
