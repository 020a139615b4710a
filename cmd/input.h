/* What every command that reads recordings shares: the files and the filters. */
#pragma once

#include "cmd/command.h"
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
	bool off_cpu;
};

extern const struct option input_options[];

struct input {
	struct profile profile;
	struct filter filter;
};

/* Merges the files of -i and the operands, or reads prof.data. On failure there is nothing to
 * release. */
int input_init(struct input *input, const struct input_settings *settings,
               const word_list *operands, struct error *err);
void input_deinit(struct input *input);
/* For commands whose output has no place for notes: says on stderr if a recording is partial. */
void input_warn_if_incomplete(const struct input *input);
