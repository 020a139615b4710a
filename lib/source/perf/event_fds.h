/* The descriptors that keep our events alive. Following tasks takes one for each thread, CPU and
 * event, which can be more than a process may hold. The surplus goes to forked holders, which only
 * wait for the end. A zeroed set is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

struct event_fd {
	int fd;
	bool is_side_band;
};

struct event_fds {
	VEC(struct event_fd) held;
	VEC(pid_t) holders;
	uint64_t closed_losses;
	_Atomic uint64_t *kept_losses; /* shared with the holders, which add to it as they end */
};

/* Raises the limit on descriptors as far as it goes, and returns it. */
size_t descriptor_limit_raise(void);
/* Moves all that is held to a new holder. SIGCHLD must be blocked. Sets errno on failure. */
int event_fds_hand_over(struct event_fds *fds);
/* Closes the events whose task has ended, and all that inherited from it. */
void event_fds_close_ended(struct event_fds *fds);
/* Sends PERF_EVENT_IOC_ENABLE or _DISABLE to the sampling events that are held here. */
void event_fds_control(const struct event_fds *fds, int request);
/* Ends the holders. Returns the kernel's own count of lost samples, for events opened with
 * READ_FORMAT_LOST. */
uint64_t event_fds_finish(struct event_fds *fds);
void event_fds_deinit(struct event_fds *fds);

struct event_reading {
	uint64_t count;
	uint64_t id;
	uint64_t lost;
};

/* Zeros for what the event does not tell. */
struct event_reading event_read(int fd);
