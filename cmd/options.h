/* The command line of one command, parsed and explained from its tables (cmd/command.h). */
#pragma once

#include "base/buffer.h"
#include "cmd/command.h"

#define each_option(group, option, command)                                                        \
	for (const struct option_group *group = (command)->groups; (group) && (group)->options;    \
	     (group)++)                                                                            \
		for (const struct option *option = (group)->options; (option)->help; (option)++)

/* Every command takes it, and no table has it. */
extern const struct option help_option;

struct arguments {
	void *settings;
	word_list operands; /* a NULL follows the last one, as exec wants it */
	bool wants_help;    /* -h or --help was met, and the words after it were not parsed */
};

/* `words` follow the command's name and end with NULL. Lists are split in place. The caller calls
 * arguments_deinit, also after a failure. */
int options_parse(const struct command *command, char **words, struct arguments *ret,
                  struct error *err);
void arguments_deinit(struct arguments *arguments, const struct command *command);
bool option_takes_value(const struct option *option);
void options_put_help(struct buffer *out, const struct command *command);
