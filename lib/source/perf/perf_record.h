/* The kernel's perf records to events, for live rings and perf.data alike. */
#pragma once

#include "source/event.h"
#include "unwind/state.h"

/* The parts of the accepted perf_event_attr that decide how records are laid out. */
struct event_layout {
	uint64_t sample_type;
	uint64_t user_regs_mask;
	uint64_t read_format;
	uint64_t branch_sample_type;
	uint64_t interrupt_regs_mask;
	bool lacks_trailer; /* no sample_id_all */
	bool has_build_ids;
	bool lacks_exec_flag; /* an exec looks like a rename */
};

/* `record` starts at the header, and the event points into it. A sample's registers are decoded
 * into `registers`, or left out if that is NULL. Returns false if the record is malformed. */
bool event_parse(const struct event_layout *layout, struct cursor record, struct event *ret,
                 struct registers *registers);
