/* The kernel's perf records to events, for live rings and perf.data alike. */
#pragma once

#include "source/event.h"
#include "unwind/state.h"

#define READ_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* The parts of the accepted perf_event_attr that decide how records are laid out. */
struct event_layout {
	uint64_t sample_type;
	uint64_t user_regs_mask;
	uint64_t read_format;
	uint64_t branch_sample_type;
	uint64_t interrupt_regs_mask;
	bool lacks_trailer; /* no sample_id_all */
	bool has_build_ids;
	bool may_be_injected; /* the records are a file's, which perf inject may have written */
	bool lacks_exec_flag; /* an exec looks like a rename */
};

/* The parts of a sample that only perf asks for. */
struct sample_extras {
	struct cursor counts;   /* for each event of its group, the fields of the read format */
	struct cursor branches; /* three words for each: from, to and flags */
};

/* `record` starts at the header, and the event points into it. A sample's registers are decoded
 * into `registers`, or left out if that is NULL. Returns false if the record is malformed. */
bool event_parse(const struct event_layout *layout, struct cursor record, struct event *ret,
                 struct registers *registers);
/* The same, and those of the `extras` that a sample has are set. */
bool event_parse_fully(const struct event_layout *layout, struct cursor record, struct event *ret,
                       struct registers *registers, struct sample_extras *extras);
