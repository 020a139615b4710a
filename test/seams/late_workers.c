/* Workers that are late, as on a loaded machine. The kernel is the real one.
 * LATE_PID: that process's cgroup is read late.
 * LATE_PATH: the first file of that path is opened late. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "track/locate.h"
#include "track/placement.h"

/* Several rounds, and well below the time after which a worker is given up. */
#define DELAY_US 500000

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void __real_placement_read(const struct host_view *host, uint32_t pid, struct placement *ret);
void __wrap_placement_read(const struct host_view *host, uint32_t pid, struct placement *ret);
int __real_locate_file(const struct ns_home *home, const struct locate_request *request,
                       struct file_identity *ret, enum image_gap *ret_gap);
int __wrap_locate_file(const struct ns_home *home, const struct locate_request *request,
                       struct file_identity *ret, enum image_gap *ret_gap);

void __wrap_placement_read(const struct host_view *host, uint32_t pid, struct placement *ret)
{
	const char *late = getenv("LATE_PID");

	if (late && strtoul(late, NULL, 10) == pid)
		usleep(DELAY_US);
	__real_placement_read(host, pid, ret);
}

int __wrap_locate_file(const struct ns_home *home, const struct locate_request *request,
                       struct file_identity *ret, enum image_gap *ret_gap)
{
	static atomic_flag was_late = ATOMIC_FLAG_INIT;
	const char *late = getenv("LATE_PATH");

	if (late && strcmp(late, request->mapping.path) == 0 &&
	    !atomic_flag_test_and_set(&was_late))
		usleep(DELAY_US);
	return __real_locate_file(home, request, ret, ret_gap);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
