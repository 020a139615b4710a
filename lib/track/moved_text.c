#include "track/moved_text.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/worker.h"
#include "track/locate.h"

#define MAX_MOVED_BYTES (512 * MIB)
#define COMPARE_STEP (64 * KIB)

/* Up to the end of the segment: what a loader leaves behind it in the last page is not code. */
static bool holds_same_bytes(int memory, uint64_t pc, const struct elf *elf, uint64_t off,
                             uint64_t len)
{
	auto_buffer struct buffer in_file = { 0 };
	auto_free void *in_memory = xmalloc(COMPARE_STEP);
	struct error ignored;

	for (uint64_t done = 0; done < len; done += in_file.len) {
		if (elf_read_range(elf, off + done, min_u64(COMPARE_STEP, len - done), &in_file,
		                   &ignored) < 0 ||
		    pread_all(memory, in_memory, in_file.len, pc + done) < 0 ||
		    memcmp(in_memory, in_file.bytes, in_file.len) != 0)
			return false;
	}
	return true;
}

/* `slide` is what the loader added to the file's addresses. */
static bool find_copied_segment(int memory, const struct elf *elf, uint64_t slide,
                                struct mmap_event *anonymous)
{
	uint64_t start = anonymous->start_pc - slide;

	vec_each(segment, &elf->segments) {
		uint64_t first = max_u64(start, segment->vaddr);
		uint64_t end = min_u64(start + anonymous->len, segment->vaddr + segment->file_size);

		if (segment->type == PT_LOAD && (segment->flags & PF_X) && first < end &&
		    holds_same_bytes(memory, first + slide, elf,
		                     segment->off + (first - segment->vaddr), end - first)) {
			anonymous->start_pc = first + slide;
			anonymous->len = end - first;
			anonymous->file_off = segment->off + (first - segment->vaddr);
			return true;
		}
	}
	return false;
}

/* Segments can share a page of the file, so each that the neighbour may show is tried. */
static bool find_copy(int memory, const struct elf *elf, const struct mmap_event *neighbour,
                      struct mmap_event *anonymous)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;

	vec_each(segment, &elf->segments) {
		uint64_t slide =
			neighbour->start_pc - (neighbour->file_off + segment->vaddr - segment->off);

		if (segment->type == PT_LOAD &&
		    neighbour->file_off >= (segment->off & ~page_mask) &&
		    neighbour->file_off < segment->off + segment->file_size &&
		    find_copied_segment(memory, elf, slide, anonymous))
			return true;
	}
	return false;
}

static void restore(const struct ns_home *home, uint32_t pid, const struct mmap_event *neighbour,
                    struct mmap_event *anonymous)
{
	struct locate_request request = { *neighbour, clock_ns(CLOCK_REALTIME), { .pid = pid } };
	struct file_identity identity;
	enum image_gap gap;
	auto_close int file = locate_file(home, &request, &identity, &gap);
	auto_close int process = proc_open_living(home, pid);
	auto_close int memory = file < 0 ? -1 : openat(process, "mem", O_RDONLY | O_CLOEXEC);
	struct error ignored;
	struct elf elf;

	if (memory < 0 || elf_init(&elf, elf_source_of_fd(file, identity.size), &ignored) < 0)
		return;
	if (find_copy(memory, &elf, neighbour, anonymous)) {
		free((char *)anonymous->path);
		anonymous->path = xstrdup(neighbour->path);
		anonymous->device = neighbour->device;
		anonymous->inode = neighbour->inode;
		anonymous->is_moved_text = true;
	}
	elf_deinit(&elf);
}

void moved_text_restore(const struct ns_home *home, struct proc_snapshot *snapshot)
{
	vec_each(neighbour, &snapshot->neighbours) {
		struct mmap_event *anonymous = &snapshot->maps.items[neighbour->anonymous_at];

		if (!anonymous->is_moved_text && anonymous->len <= MAX_MOVED_BYTES &&
		    worker_admits(locate_tenant(home, snapshot->pid)))
			restore(home, snapshot->pid, &neighbour->mapping, anonymous);
	}
}
