/* What every command that reads recordings shares: the files, the filters and the naming. */
#pragma once

#include "cmd/debug_options.h"
#include "view/filter.h"

struct input_settings {
	word_list files;
	word_list containers;
	word_list comms;
	word_list pids;
	word_list dsos;
	word_list symbols;
	word_list events;
	const char *time;
	const char *since;
	const char *until;
	bool off_cpu;
	bool keeps_events; /* set by the command: cycles do not become CPU time */
};

struct naming_settings {
	struct debug_settings debug;
	const char *vmlinux;
	const char *kallsyms;
	bool keeps_mangled;
	bool wants_inlined;
	bool wants_lines;          /* set by the command; `wants_inlined` implies it */
	bool keeps_recorded_names; /* set by the command: `debug` serves only a perf.data */
	bool is_verbose;
};

extern const struct option input_options[];
extern const struct option naming_options[];

struct input {
	struct profile profile;
	struct filter filter;
	row_id first_late_note; /* the notes from here on say what naming could not do */
};

/* Merges the files and directories of -i and the operands, or reads prof.data. Without `naming`, no
 * debug file is read and names stay as recorded. On failure there is nothing to release. */
int input_init(struct input *input, const struct input_settings *settings,
               const struct naming_settings *naming, const word_list *operands, struct error *err);
void input_deinit(struct input *input);
/* For commands whose output has no place for notes: says on stderr what is missing. */
void input_warn_if_incomplete(const struct input *input);
/* For outputs that hold one event: keeps the first, and says so if there were others. */
void input_keep_one_event(struct input *input);
