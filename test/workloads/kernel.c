/* Work that the kernel's code does:
 *   kernel read MS       reads /dev/zero
 *   kernel vdso MS       asks the vDSO for the time
 *   kernel fault PAGES   takes that many page faults */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

NAMED void read_zeros(uint64_t duration)
{
	static char zeros[1 << 20];
	int file = open("/dev/zero", O_RDONLY);

	require(file >= 0, "/dev/zero");
	for (uint64_t end = thread_time() + duration; thread_time() < end;)
		require(read(file, zeros, sizeof(zeros)) > 0, "read");
}

NAMED void ask_time(uint64_t duration)
{
	for (uint64_t end = thread_time() + duration; thread_time() < end;) {
		for (int i = 0; i < SPINS_BETWEEN_CLOCK_READS; i++)
			time(NULL);
	}
}

NAMED void touch_page(volatile char *page)
{
	*page = 1;
}

static void take_faults(size_t count)
{
	size_t size = getpagesize();

	/* One page at a time, so that no huge page can serve several. */
	for (size_t i = 0; i < count; i++) {
		char *page = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		require(page != MAP_FAILED, "mmap");
		touch_page(page);
		munmap(page, size);
	}
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: kernel MODE AMOUNT");
	begin();
	if (strcmp(argv[1], "read") == 0)
		read_zeros(milliseconds(argv[2]));
	else if (strcmp(argv[1], "vdso") == 0)
		ask_time(milliseconds(argv[2]));
	else if (strcmp(argv[1], "fault") == 0)
		take_faults(strtoul(argv[2], NULL, 10));
	else
		require(0, "unknown mode");
	return 0;
}
