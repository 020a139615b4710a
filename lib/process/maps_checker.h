/* The kernel reports neither munmap nor mremap, so code can move onto the addresses of other code
 * with no event. A process's maps are therefore compared with /proc: at its first sample, at the
 * first sample in each file, and then after every so many samples. Its samples wait from then until
 * the answer. A mapping that has gone is dropped, and one that was replaced gives them no name.
 * While a process is in doubt, each of its samples waits for a comparison, and needs that to
 * confirm its maps. Main thread only. */
#pragma once

#include "process/tasks.h"

typedef VEC(struct maps_check *) check_list;

/* Set the first three in a zeroed one. */
struct maps_checker {
	struct machine *machine;
	struct tasks *tasks;
	bool is_needless; /* the source sees to it */
	check_list due;
	VEC(struct finding *) findings; /* differences that events may yet explain */
	bool has_all_events;
};

/* Counts a sample of the process, at `user_pc` or with 0 in the kernel. The ticket borrows. */
struct check_ticket maps_checker_count(struct maps_checker *checker, struct process *process,
                                       uint32_t container, uint64_t user_pc);
/* The tasks must have reached the round's time. */
void maps_checker_end_round(struct maps_checker *checker, bool is_last);
void maps_checker_deinit(struct maps_checker *checker);
