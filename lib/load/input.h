/* What every command that shows samples starts from: a profile that is ready for the views, and a
 * filter that fits it. */
#pragma once

#include "symbol/debug_files.h"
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
	uint64_t min_wait;
	const char *weight;
	bool off_cpu;
	bool memory;
	bool keeps_events;         /* set by the command: cycles do not become CPU time */
	bool matches_shown_frames; /* likewise: a filter also takes what a report would show */
};

struct naming_settings {
	struct debug_settings debug;
	const char *vmlinux;
	const char *kallsyms;
	bool keeps_mangled;
	bool wants_inlined;
	bool shows_native;
	bool wants_lines;          /* set by the command; `wants_inlined` implies it */
	bool explains_lines;       /* set by the command: it says itself why lines are missing */
	bool merges_unnamed_code;  /* set by the command; `shows_native` overrides it */
	bool keeps_recorded_names; /* set by the command: `debug` serves only a perf.data */
	bool is_verbose;
};

struct input {
	struct profile profile;
	struct filter filter;
	row_id first_late_note; /* the notes from here on are the loader's, not the recordings' */
	bool has_directory;
};

/* Merges the files and directories of `settings` and the operands, or reads prof.data. Without
 * `naming`, no debug file is read and names stay as recorded. With naming->is_verbose, `log` is
 * told where names came from. On failure there is nothing to release. */
int input_load(struct input *input, const struct input_settings *settings,
               const struct naming_settings *naming, const word_list *operands, struct buffer *log,
               struct error *err);
/* The same for what this process has just recorded to the start of a file. The recorder has
 * searched for names already, so they are only demangled. `name` is for messages. */
int input_load_own(struct input *input, int fd, const char *name, bool shows_native,
                   struct error *err);
/* A zeroed input may be released too. */
void input_deinit(struct input *input);
