/* The test has three events listen to one mapping of our own, and only the middle one asks for a
 * build-id. In whichever order the kernel serves them, a leak flags a second record.
 *
 * The test must not do the harm that it looks for. Listeners to whole CPUs are served before those
 * of a task, so only a profiler that follows prof itself can come after ours. That hears of the
 * mapping only if it asks for data mappings too, and then reads the device's major number as the
 * build-id's length. Shared memory has the major number 0, so it sees no build-id at all. */
#include "source/perf/build_id_leak.h"

#include <elf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "source/perf/perf_syscall.h"
#include "source/rings/ring.h"

#define LISTENERS 3

/* The least in which the kernel finds a build-id. */
struct tiny_elf {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Nhdr note;
	char owner[4];
	uint8_t build_id[20];
};

static const struct tiny_elf tiny_elf = {
	.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64 },
	            .e_type = ET_DYN,
	            .e_phoff = offsetof(struct tiny_elf, segment),
	            .e_phentsize = sizeof(Elf64_Phdr),
	            .e_phnum = 1 },
	.segment = { .p_type = PT_NOTE,
	             .p_offset = offsetof(struct tiny_elf, note),
	             .p_filesz = sizeof(struct tiny_elf) - offsetof(struct tiny_elf, note) },
	.note = { .n_namesz = sizeof(tiny_elf.owner),
	          .n_descsz = sizeof(tiny_elf.build_id),
	          .n_type = NT_GNU_BUILD_ID },
	.owner = "GNU",
	.build_id = { 1 },
};

/* To this thread's data mappings. */
static int open_listener(struct perf_event_attr attr, bool wants_build_id)
{
	attr.disabled = 0;
	attr.mmap_data = 1;
	attr.mmap2 = 1;
	attr.build_id = wants_build_id;
	return perf_syscall(&attr, 0, -1, -1, 0);
}

/* The kernel reports a change of protection like a new mapping. */
static void announce(void *memory, struct perf_event_attr quiet, int ring_fd)
{
	auto_close int asking = open_listener(quiet, true);
	auto_close int last = open_listener(quiet, false);

	if (ioctl(asking, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0 &&
	    ioctl(last, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0)
		mprotect(memory, sizeof(tiny_elf), PROT_READ);
}

static bool has_one_flagged_record(struct ring *ring, const void *memory)
{
	unsigned heard = 0;
	unsigned flagged = 0;

	ring_note_head(ring);
	for (struct cursor record = ring_peek(ring); record.left; record = ring_peek(ring)) {
		struct cursor fields = record;
		uint32_t type = cur_u32(&fields);
		uint16_t misc = cur_u16(&fields);

		cur_u16(&fields); /* its size */
		cur_u64(&fields); /* the task */
		if (type == PERF_RECORD_MMAP2 && cur_u64(&fields) == (uintptr_t)memory) {
			heard++;
			flagged += !!(misc & PERF_RECORD_MISC_MMAP_BUILD_ID);
		}
		ring_consume(ring, record);
	}
	return heard == LISTENERS && flagged == 1;
}

static bool keeps_listeners_apart(void *memory, struct perf_event_attr quiet)
{
	int first = open_listener(quiet, false);
	struct ring ring;

	if (first < 0 || ring_init(&ring, first, (size_t)getpagesize()) < 0)
		return false;
	announce(memory, quiet, ring.fd);

	bool is_apart = has_one_flagged_record(&ring, memory);

	ring_deinit(&ring);
	return is_apart;
}

bool build_id_may_leak(struct perf_event_attr quiet)
{
	void *memory = mmap(NULL, sizeof(tiny_elf), PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return true;
	memcpy(memory, &tiny_elf, sizeof(tiny_elf));

	bool is_apart = keeps_listeners_apart(memory, quiet);

	munmap(memory, sizeof(tiny_elf));
	return !is_apart;
}
