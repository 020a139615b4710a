#include "track/kernel.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"

#define MAX_NOTES_BYTES (64 * KIB)
#define NOTE_ALIGN 4

struct kernel_job {
	struct job job;
	struct kernel *kernel;
	struct kernel found;
};

static void kernel_run(struct job *job)
{
	struct kernel *found = &((struct kernel_job *)job)->found;
	auto_close int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	auto_buffer struct buffer notes = { 0 };
	struct error ignored;

	if (fd < 0 || kallsyms_read(&found->symbols, fd, &ignored) < 0 || !found->symbols.text_pc)
		found->gap = GAP_RESTRICTED;
	read_file_at(AT_FDCWD, "/sys/kernel/notes", MAX_NOTES_BYTES, &notes);
	found->build_id = elf_build_id_in_notes(buffer_cursor(&notes), NOTE_ALIGN);
}

static void kernel_finish(struct job *job, bool stalled)
{
	struct kernel_job *load = (struct kernel_job *)job;

	if (stalled) {
		load->kernel->gap = GAP_STALLED;
	} else {
		*load->kernel = load->found;
		load->found = (struct kernel){ 0 };
	}
	load->kernel->state = IMAGE_READY;
}

static void kernel_destroy(struct job *job)
{
	kernel_deinit(&((struct kernel_job *)job)->found);
	free(job);
}

bool kernel_fetch(struct kernel *kernel, struct worker *loader)
{
	static const struct job_class class = { kernel_run, kernel_finish, kernel_destroy };

	if (kernel->state == IMAGE_UNREAD) {
		struct kernel_job load = { .job.class = &class, .kernel = kernel };

		kernel->state = IMAGE_LOADING;
		worker_submit(loader, xmemdup(&load, sizeof(load)));
	}
	return kernel->state == IMAGE_READY;
}

void kernel_deinit(struct kernel *kernel)
{
	kallsyms_deinit(&kernel->symbols);
}
