/* Samples itself in a system call with deferred call chains, and writes what the kernel gave as a
 * perf.data in its pipe form. It stands in for a perf that is new enough to ask for them.
 * It exits with 77 if the kernel is not. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

#define RING_BYTES (256 << 10)
#define RECORD_ATTR 64
#define FLAGS_AT 40
#define DEFER_CALLCHAIN_AND_OUTPUT (3ULL << 38)

static char zeros[1 << 20];

/* With no function of libc in between, whose frame pointer might be missing. */
NAMED static void read_zeros(long fd)
{
	long result = SYS_read;

	__asm__ volatile("syscall"
	                 : "+a"(result)
	                 : "D"(fd), "S"(zeros), "d"(sizeof(zeros))
	                 : "rcx", "r11", "memory");
	require(result > 0, "read");
}

NAMED static void keep_reading(void)
{
	int fd = open("/dev/zero", O_RDONLY);

	for (uint64_t end = thread_time() + 100 * MILLISECOND; thread_time() < end;)
		read_zeros(fd);
}

static void put_header(uint32_t type, size_t body_bytes)
{
	struct perf_event_header header = { type, 0, (uint16_t)(sizeof(header) + body_bytes) };

	fwrite(&header, sizeof(header), 1, stdout);
}

/* The kernel reports a mapping again when its protection changes. */
static void report_own_code(void)
{
	extern char __executable_start[], etext[];
	size_t len = (size_t)(etext - __executable_start);

	mprotect(__executable_start, len, PROT_READ | PROT_WRITE | PROT_EXEC);
}

int main(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.sample_period = MILLISECOND,
		.sample_type =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
	};
	uint64_t flags;

	memcpy(&flags, (char *)&attr + FLAGS_AT, sizeof(flags));
	flags |= DEFER_CALLCHAIN_AND_OUTPUT;
	memcpy((char *)&attr + FLAGS_AT, &flags, sizeof(flags));

	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	if (fd < 0)
		return 77;

	struct perf_event_mmap_page *ring =
		mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	require(ring != MAP_FAILED, "mmap");
	report_own_code();
	keep_reading();
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	fwrite("PERFILE2\x10\0\0\0\0\0\0\0", 16, 1, stdout);
	put_header(RECORD_ATTR, sizeof(attr));
	fwrite(&attr, sizeof(attr), 1, stdout);
	fwrite((char *)ring + ring->data_offset, ring->data_head, 1, stdout);
	return 0;
}
