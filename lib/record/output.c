#include "record/output.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "store/chunk.h"

#define DRAIN_TIMEOUT_MS 5000

struct write_job {
	struct job job;
	struct output *output;
	int fd;
	struct rotation *rotation;
	uint64_t new_file_time; /* or 0 */
	struct buffer bytes;
	size_t written;
	int errnum;
};

static int refuse_path(const char *path, int errnum, struct error *err)
{
	err_set(err, errnum, "cannot write %s", path);
	err_fix_shortage(err);
	if (errnum == EPIPE)
		return err_fix(err, "keep its reader running, or give -o a file");
	return err_fix(err, "give -o a file in a writable directory, or -o - for standard output");
}

static bool is_stdout(const struct stat *st)
{
	struct stat out;

	return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == st->st_dev &&
	       out.st_ino == st->st_ino;
}

static int share_descriptor(struct output *output, int fd, struct error *err)
{
	output->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return output->fd < 0 ? refuse_path(output->path, errno, err) : 0;
}

static int open_stdout(struct output *output, struct error *err)
{
	if (isatty(STDOUT_FILENO))
		return err_usage(err, "a recording is binary and standard output is a terminal; "
		                      "pipe it into `prof report -`, or use -o FILE");
	return share_descriptor(output, STDOUT_FILENO, err);
}

/* The recorder blocks these signals, but a reader that never comes must not make it immortal. */
static sigset_t allow_interruption(void)
{
	sigset_t stops;
	sigset_t former;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGHUP);
	pthread_sigmask(SIG_UNBLOCK, &stops, &former);
	return former;
}

/* Opening a FIFO waits for its reader. */
static int open_special_file(struct output *output, struct error *err)
{
	sigset_t former = allow_interruption();

	output->fd = open(output->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	pthread_sigmask(SIG_SETMASK, &former, NULL);
	return output->fd < 0 ? refuse_path(output->path, errno, err) : 0;
}

/* Fails unless the name is free, or has a file or a link. Returns whether that has content. */
static int check_replaceable(const char *path, struct error *err)
{
	struct stat st;

	if (lstat(path, &st) < 0)
		return errno == ENOENT ? 0 : refuse_path(path, errno, err);
	if (!S_ISREG(st.st_mode) && !S_ISLNK(st.st_mode))
		return err_set(err, 0, "%s is not a file; move it, or give -o another name", path);
	return st.st_size > 0;
}

/* Returns whether there is an earlier recording, which is to move to `old_path`. */
static int check_names(const char *path, const char *old_path, struct error *err)
{
	int has_earlier = check_replaceable(path, err);

	return has_earlier > 0 && check_replaceable(old_path, err) < 0 ? -1 : has_earlier;
}

static int open_destination(struct output *output, struct error *err)
{
	struct stat st;
	bool exists = stat(output->path, &st) == 0;

	if (strcmp(output->path, "-") == 0 || (exists && is_stdout(&st)))
		return open_stdout(output, err);
	if (exists && S_ISBLK(st.st_mode))
		return err_set(err, 0, "%s is a block device; give -o a file", output->path);
	if (exists && !S_ISREG(st.st_mode))
		return open_special_file(output, err);

	auto_free char *old_path = xasprintf("%s.old", output->path);

	/* A COMMAND is not started for a recording that is bound to fail. */
	if (check_names(output->path, old_path, err) < 0)
		return -1;

	char *staging_path = xasprintf("%s.XXXXXX", output->path);

	output->fd = mkostemp(staging_path, O_CLOEXEC);
	if (output->fd < 0) {
		refuse_path(output->path, errno, err);
		free(staging_path);
		return -1;
	}
	output->staging_path = staging_path;
	return 0;
}

int output_init(struct output *output, const struct destination *to, struct error *err)
{
	*output = (struct output){ .path = to->path ? to->path : "the recording",
		                   .fd = -1,
		                   .writer = pool_create("prof-write", 1, err) };
	if (!output->writer)
		return -1;
	if (!to->rotation_ns)
		return to->path ? open_destination(output, err)
		                : share_descriptor(output, to->fd, err);
	output->rotation = rotation_create(to->path, to->kept_files, to->sender, err);
	return output->rotation ? 0 : -1;
}

static void write_run(struct job *job)
{
	struct write_job *write = (struct write_job *)job;
	auto_buffer struct buffer deflated = { 0 };

	chunks_deflate(buffer_cursor(&write->bytes), &deflated);
	write->written = deflated.len;
	if ((write->new_file_time && rotation_begin(write->rotation, write->new_file_time) < 0) ||
	    write_all(write->rotation ? write->rotation->file : write->fd, deflated.bytes,
	              deflated.len) < 0)
		write->errnum = errno;
}

static void write_finish(struct job *job, bool stalled)
{
	const struct write_job *write = (struct write_job *)job;
	struct output *output = write->output;

	output->unwritten_bytes -= write->bytes.len;
	if (stalled)
		return;
	output->bytes += write->written;
	if (!output->errnum)
		output->errnum = write->errnum;
}

static void write_release(struct job *job)
{
	buffer_deinit(&((struct write_job *)job)->bytes);
}

void output_write(struct output *output, struct buffer *bytes)
{
	static const struct job_class class = { "write",      0, false, write_run, write_finish,
		                                write_release };
	struct write_job write = {
		.job.class = &class,
		.output = output,
		.fd = output->fd,
		.rotation = output->rotation,
		.new_file_time = output->new_file_time,
		.bytes = *bytes,
	};

	output->new_file_time = 0;
	output->unwritten_bytes += bytes->len;
	*bytes = (struct buffer){ 0 };
	pool_submit(output->writer, xmemdup(&write, sizeof(write)));
}

int output_check(struct output *output, struct error *err)
{
	pool_collect(output->writer, 0);
	return output->errnum ? refuse_path(output->path, output->errnum, err) : 0;
}

/* Returns false if no write has ended within the time. */
static bool await_writes(struct output *output)
{
	poll(&(struct pollfd){ .fd = pool_fd(output->writer), .events = POLLIN }, 1,
	     DRAIN_TIMEOUT_MS);
	return pool_collect(output->writer, 0) > 0;
}

int output_drain(struct output *output, struct error *err)
{
	pool_collect(output->writer, 0);
	while (pool_backlog(output->writer)) {
		if (await_writes(output))
			continue;

		sigset_t former = allow_interruption();

		await_writes(output);
		pthread_sigmask(SIG_SETMASK, &former, NULL);
	}
	return output_check(output, err);
}

int output_publish(struct output *output, struct error *err)
{
	auto_free char *old_path = xasprintf("%s.old", output->path);

	if (!output->staging_path)
		return 0;

	int has_earlier = check_names(output->path, old_path, err);

	if (has_earlier < 0)
		return -1;
	if (has_earlier && rename(output->path, old_path) < 0)
		return refuse_path(old_path, errno, err);
	if (rename(output->staging_path, output->path) < 0)
		return refuse_path(output->path, errno, err);
	free(output->staging_path);
	output->staging_path = NULL;
	return 0;
}

void output_deinit(struct output *output)
{
	if (!output->path)
		return;
	/* A writer that is still busy keeps it. */
	if (output->rotation && !pool_backlog(output->writer))
		rotation_destroy(output->rotation);
	if (output->staging_path)
		unlink(output->staging_path);
	free(output->staging_path);
	close_fd(&output->fd);
}
