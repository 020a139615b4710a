/* The numbers are stored in recordings and listed in docs/format.md: add to them, and reuse none.
 * A new column or table needs no new format version if 0 is a fit value for older recordings. */
#include "store/schema.h"

#define COLUMN(number, type, field, coding, target)                                                \
	{                                                                                          \
		number, offsetof(struct type, field), sizeof(((struct type *)0)->field), coding,   \
			target                                                                     \
	}

#define TABLE(number, type, ...)                                                                   \
	{                                                                                          \
		number, sizeof(struct type), (const struct column[])                               \
		{                                                                                  \
			__VA_ARGS__,                                                               \
			{                                                                          \
				0                                                                  \
			}                                                                          \
		}                                                                                  \
	}

/* clang-format off */
const struct table_schema schema[SCHEMA_SAMPLES + 1] = {
	[TABLE_HOST] = TABLE(1, host_row,
		COLUMN(1, host_row, start_time, CODING_PLAIN, TARGET_NONE),
		COLUMN(2, host_row, start_monotonic, CODING_PLAIN, TARGET_NONE),
		COLUMN(3, host_row, name, CODING_PLAIN, TARGET_STRING),
		COLUMN(4, host_row, kernel, CODING_PLAIN, TARGET_STRING),
		COLUMN(5, host_row, arch, CODING_PLAIN, TARGET_STRING),
		COLUMN(6, host_row, boot_id, CODING_PLAIN, TARGET_STRING),
		COLUMN(7, host_row, cpus, CODING_PLAIN, TARGET_NONE),
		COLUMN(8, host_row, recorder_pid, CODING_PLAIN, TARGET_NONE),
		COLUMN(9, host_row, traits, CODING_PLAIN, TARGET_NONE)),
	[TABLE_EVENT] = TABLE(2, event_row,
		COLUMN(1, event_row, period, CODING_PLAIN, TARGET_NONE),
		COLUMN(2, event_row, frequency, CODING_PLAIN, TARGET_NONE),
		COLUMN(3, event_row, name, CODING_PLAIN, TARGET_STRING),
		COLUMN(4, event_row, unit, CODING_PLAIN, TARGET_NONE),
		COLUMN(5, event_row, user_only, CODING_PLAIN, TARGET_NONE)),
	[TABLE_SPAN] = TABLE(3, span_row,
		COLUMN(1, span_row, begin_time, CODING_DELTA, TARGET_NONE),
		COLUMN(2, span_row, end_time, CODING_DELTA, TARGET_NONE),
		COLUMN(3, span_row, lost_samples, CODING_PLAIN, TARGET_NONE),
		COLUMN(4, span_row, lost_records, CODING_PLAIN, TARGET_NONE),
		COLUMN(5, span_row, throttles, CODING_PLAIN, TARGET_NONE),
		COLUMN(6, span_row, host, CODING_PLAIN, TABLE_HOST),
		COLUMN(7, span_row, dropped_branches, CODING_PLAIN, TARGET_NONE),
		COLUMN(8, span_row, branch_gaps, CODING_PLAIN, TARGET_NONE)),
	[TABLE_NOTE] = TABLE(4, note_row,
		COLUMN(1, note_row, host, CODING_PLAIN, TABLE_HOST),
		COLUMN(2, note_row, text, CODING_PLAIN, TARGET_STRING)),
	[TABLE_IMAGE] = TABLE(5, image_row,
		COLUMN(1, image_row, bias, CODING_PLAIN, TARGET_NONE),
		COLUMN(2, image_row, path, CODING_DELTA, TARGET_STRING),
		COLUMN(3, image_row, build_id, CODING_PLAIN, TARGET_STRING),
		COLUMN(4, image_row, kind, CODING_PLAIN, TARGET_NONE),
		COLUMN(5, image_row, gap, CODING_PLAIN, TARGET_NONE),
		COLUMN(6, image_row, has_bias, CODING_PLAIN, TARGET_NONE),
		COLUMN(7, image_row, debuglink_crc, CODING_PLAIN, TARGET_NONE),
		COLUMN(8, image_row, debuglink, CODING_PLAIN, TARGET_STRING),
		COLUMN(9, image_row, origin, CODING_PLAIN, TARGET_STRING),
		COLUMN(20, image_row, jit_runtime, CODING_PLAIN, TARGET_NONE),
		COLUMN(21, image_row, jit_gap, CODING_PLAIN, TARGET_NONE)),
	[TABLE_FUNCTION] = TABLE(6, function_row,
		COLUMN(1, function_row, start_off, CODING_DELTA, TARGET_NONE),
		COLUMN(2, function_row, size, CODING_PLAIN, TARGET_NONE),
		COLUMN(3, function_row, image, CODING_PLAIN, TABLE_IMAGE),
		COLUMN(4, function_row, name, CODING_DELTA, TARGET_STRING)),
	[TABLE_LINE] = TABLE(14, line_row,
		COLUMN(1, line_row, caller, CODING_PLAIN, TABLE_LINE),
		COLUMN(2, line_row, function, CODING_PLAIN, TARGET_STRING),
		COLUMN(3, line_row, file, CODING_PLAIN, TARGET_STRING),
		COLUMN(4, line_row, line, CODING_PLAIN, TARGET_NONE)),
	[TABLE_FRAME] = TABLE(7, frame_row,
		COLUMN(1, frame_row, off, CODING_DELTA, TARGET_NONE),
		COLUMN(2, frame_row, image, CODING_PLAIN, TABLE_IMAGE),
		COLUMN(3, frame_row, function, CODING_DELTA, TABLE_FUNCTION),
		COLUMN(4, frame_row, is_return, CODING_PLAIN, TARGET_NONE),
		COLUMN(5, frame_row, line, CODING_PLAIN, TABLE_LINE)),
	[TABLE_STACK] = TABLE(8, stack_row,
		COLUMN(1, stack_row, parent, CODING_DELTA, TABLE_STACK),
		COLUMN(2, stack_row, frame, CODING_DELTA, TABLE_FRAME)),
	[TABLE_CONTAINER] = TABLE(9, container_row,
		COLUMN(1, container_row, host, CODING_PLAIN, TABLE_HOST),
		COLUMN(2, container_row, serial, CODING_PLAIN, TARGET_NONE)),
	[TABLE_TASK] = TABLE(10, task_row,
		COLUMN(1, task_row, container, CODING_PLAIN, TABLE_CONTAINER),
		COLUMN(2, task_row, pid, CODING_DELTA, TARGET_NONE),
		COLUMN(3, task_row, tid, CODING_DELTA, TARGET_NONE),
		COLUMN(4, task_row, inner_pid, CODING_PLAIN, TARGET_NONE),
		COLUMN(5, task_row, comm, CODING_PLAIN, TARGET_STRING),
		COLUMN(6, task_row, cgroup, CODING_PLAIN, TARGET_STRING)),
	[TABLE_LABEL] = TABLE(12, label_row,
		COLUMN(1, label_row, time, CODING_DELTA, TARGET_NONE),
		COLUMN(2, label_row, container, CODING_PLAIN, TABLE_CONTAINER),
		COLUMN(3, label_row, owner, CODING_PLAIN, TABLE_CONTAINER),
		COLUMN(4, label_row, cid, CODING_PLAIN, TARGET_NONE),
		COLUMN(5, label_row, name, CODING_PLAIN, TARGET_STRING),
		COLUMN(6, label_row, runtime_id, CODING_PLAIN, TARGET_STRING),
		COLUMN(7, label_row, pod, CODING_PLAIN, TARGET_STRING),
		COLUMN(8, label_row, image, CODING_PLAIN, TARGET_STRING),
		COLUMN(9, label_row, cgroup, CODING_PLAIN, TARGET_STRING),
		COLUMN(10, label_row, limit_millicores, CODING_PLAIN, TARGET_NONE),
		COLUMN(11, label_row, has_exited, CODING_PLAIN, TARGET_NONE)),
	[TABLE_USAGE] = TABLE(13, usage_row,
		COLUMN(1, usage_row, time, CODING_DELTA, TARGET_NONE),
		COLUMN(2, usage_row, periods, CODING_PLAIN, TARGET_NONE),
		COLUMN(3, usage_row, throttled_periods, CODING_PLAIN, TARGET_NONE),
		COLUMN(4, usage_row, throttled_ns, CODING_PLAIN, TARGET_NONE),
		COLUMN(5, usage_row, container, CODING_PLAIN, TABLE_CONTAINER),
		COLUMN(6, usage_row, reserved, CODING_PLAIN, TARGET_NONE)),
	[SCHEMA_SAMPLES] = TABLE(11, sample,
		COLUMN(1, sample, time, CODING_DELTA, TARGET_NONE),
		COLUMN(2, sample, weight, CODING_DELTA, TARGET_NONE),
		COLUMN(3, sample, event, CODING_PLAIN, TABLE_EVENT),
		COLUMN(4, sample, task, CODING_PLAIN, TABLE_TASK),
		COLUMN(5, sample, stack, CODING_PLAIN, TABLE_STACK),
		COLUMN(6, sample, cpu, CODING_PLAIN, TARGET_NONE),
		COLUMN(7, sample, walk_end, CODING_PLAIN, TARGET_NONE),
		COLUMN(8, sample, state, CODING_PLAIN, TARGET_NONE),
		COLUMN(9, sample, arguments, CODING_DELTA, TARGET_STRING),
		COLUMN(10, sample, stack_mark, CODING_DELTA, TARGET_NONE),
		COLUMN(11, sample, branch, CODING_PLAIN, TARGET_NONE),
		COLUMN(12, sample, follows_gap, CODING_PLAIN, TARGET_NONE)),
};
/* clang-format on */
