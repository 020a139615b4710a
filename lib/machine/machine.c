#include "machine/machine.h"

#include "base/alloc.h"
#include "base/hash.h"

struct close_job {
	struct job job;
	int fd;
};

void machine_submit(struct machine *machine, void *untyped)
{
	struct job *job = untyped;

	job->machine = machine;
	machine->awaited_jobs += job->class->is_awaited;
	machine->submit(machine, job);
}

static void close_run(struct job *job)
{
	close_fd(&((struct close_job *)job)->fd);
}

void machine_close(struct machine *machine, int fd, uint32_t container, uint64_t subject)
{
	static const struct job_class class = { "close", SLOW_JOB_NS, .run = close_run,
		                                .release = close_run };
	struct close_job close = { { .class = &class,
		                     .priority = PRIORITY_SLOW,
		                     .container = container,
		                     .subject = subject,
		                     .holds_files = true },
		                   fd };

	if (fd >= 0)
		machine_submit(machine, xmemdup(&close, sizeof(close)));
}

uint64_t subject_of_path(const char *path)
{
	return hash_bytes(path, *path ? 1 + strcspn(path + 1, "/") : 0);
}

void job_finish(struct job *job, bool stalled)
{
	if (job->class->is_awaited)
		job->machine->awaited_jobs--;
	if (job->class->finish)
		job->class->finish(job, stalled);
}

void job_destroy(struct job *job)
{
	if (job->class->release)
		job->class->release(job);
	free(job);
}
