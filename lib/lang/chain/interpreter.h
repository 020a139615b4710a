/* An interpreter or a virtual machine, as found in one file, and what each such language has to
 * supply. All of it is pure, and so for any thread. */
#pragma once

#include "lang/chain/chain.h"
#include "lang/chain/interpreter_file.h"
#include "lang/chain/target_memory.h"
#include "model/rows.h"
#include "unwind/rule.h"

#define MAX_LAYOUT_ROWS 32
#define MAX_LAYOUT_VERSIONS 8
#define MAX_EVALUATOR_PARTS 4
#define MAX_LINE_RUNS 65536

/* One offset or size, for each version that a language knows, oldest first. The name is for the
 * tests, which compare it with that version's own headers. */
struct layout_row {
	const char *name;
	uint16_t values[MAX_LAYOUT_VERSIONS];
};

/* It owns nothing, so a job can have a copy. Addresses are link-time ones. */
struct interpreter {
	const struct interpreter_kind *kind; /* NULL if the file is no interpreter */
	char release[64];                    /* for the user: "Python 3.11.2" */
	bool is_known;                       /* the rest is set only then */
	bool is_glibc;
	unsigned version; /* major * 100 + minor */
	uint16_t layout[MAX_LAYOUT_ROWS];
	uint64_t root_vaddr;         /* of the variable that leads to its threads; 0 if stripped */
	uint64_t known_object_vaddr; /* of an exported object that others are compared with */
	struct vaddr_range data;     /* where its variables are */
	/* The C function that runs the frames, with its cold parts. Empty if that has no symbol. */
	struct vaddr_range evaluator[MAX_EVALUATOR_PARTS];
	struct vaddr_range
		built_ins; /* code that a VM generated ahead of time, into its own file */
	/* The innermost frame's position may be this much too low while the evaluator's loop runs,
	 * and in some builds also while that calls a helper. */
	unsigned position_lag;
	bool lags_in_helpers;
};

/* It holds from its start up to that of the next. Line 0 is none. */
struct line_run {
	uint64_t start;
	uint32_t line;
};

/* What is read of a function after its first sample. A zeroed one is empty. */
struct code_details {
	VEC(struct line_run) lines; /* by position */
	char *prefix;               /* of its name, such as "Till#"; or NULL */
};

struct interpreter_kind {
	enum language_id language;
	const char *sign;         /* an exported function that only this interpreter has */
	const char *evaluator;    /* its name; NULL for a VM */
	const struct vm_kind *vm; /* NULL if it keeps its frames on the heap */
	const struct layout_row *rows;
	size_t row_count;

	/* Sets the release, and whatever else it can if it has a table for this build. */
	void (*examine)(struct interpreter_file *file, struct interpreter *ret);
	/* For a build without root_vaddr: returns the root's address in a process, or 0. */
	uint64_t (*find_root)(const struct interpreter *interpreter, const struct memory *memory,
	                      uint64_t bias);
	/* NULL if it needs no chains. A VM has none of the rest. */
	void (*plan)(const struct interpreter *interpreter, struct chain_plan *ret);
	/* NULL if frames carry their lines. The caller proves that the frame's objects have not
	 * changed. */
	void (*read_details)(const struct interpreter *interpreter, const struct memory *memory,
	                     uint64_t bias, const struct chain_frame *frame,
	                     struct code_details *ret);
	/* Appends the name that the language's own tools give. `details` may be NULL. */
	void (*name)(const struct chain_frame *frame, const struct code_details *details,
	             struct buffer *out);
};

/* Takes a column of its kind's table, and so makes the build known. */
static inline void interpreter_use_layout(struct interpreter *interpreter, unsigned version,
                                          size_t column)
{
	for (size_t i = 0; i < interpreter->kind->row_count; i++)
		interpreter->layout[i] = interpreter->kind->rows[i].values[column];
	interpreter->version = version;
	interpreter->is_known = true;
}

/* The last run that there is room for has no line, and stands for all the rest. */
static inline void code_details_add_line(struct code_details *details, uint64_t start, int64_t line)
{
	size_t len = details->lines.len;
	bool is_kept = line > 0 && line <= INT32_MAX && len + 1 < MAX_LINE_RUNS;
	struct line_run run = { start, is_kept ? (uint32_t)line : 0 };

	if (!len || details->lines.items[len - 1].line != run.line)
		vec_push(&details->lines, run);
}

static inline uint32_t code_details_line(const struct code_details *details, uint64_t position)
{
	size_t count = vec_count_up_to(&details->lines, start, position);

	return count ? details->lines.items[count - 1].line : 0;
}

static inline size_t code_details_bytes(const struct code_details *details)
{
	return details->lines.cap * sizeof(struct line_run);
}

static inline void code_details_deinit(struct code_details *details)
{
	vec_free(&details->lines);
	free(details->prefix);
	details->prefix = NULL;
}
