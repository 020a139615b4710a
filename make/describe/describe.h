/* Writes what the option tables say in the languages of man, bash and zsh, to standard output.
 * The program runs during the build, and is no part of prof. */
#pragma once

#include "cmd/options.h"

enum completion {
	COMPLETE_NOTHING,
	COMPLETE_FILE,
	COMPLETE_DIRECTORY,
	COMPLETE_PID,
	COMPLETE_CHOICE,
};

void describe_for_man(const char *date);
void describe_for_bash(void);
void describe_for_zsh(void);

/* Visits the command's options, and then --help. */
void visit_options(const struct command *command, void (*visit)(const struct option *option));
enum completion completion_of(const struct option *option);
/* The words of an OPTION_CHOICE, with blanks between them. */
void print_choices(const struct option *option);
