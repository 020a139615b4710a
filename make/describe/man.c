/* The man page, up to the sections of ending.1. */
#include <stdio.h>

#include "describe.h"

#define SOURCE_WIDTH 60 /* mandoc objects to long lines of source */

/* Without escapes, groff prints hyphens and quotes that no shell understands. */
static void print_escaped(uint8_t byte)
{
	static const char *const escapes[UINT8_MAX + 1] = {
		['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq",
		['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
	};

	if (escapes[byte])
		fputs(escapes[byte], stdout);
	else
		putchar(byte);
}

static void print_text(const char *before, struct cursor text, const char *after)
{
	fputs(before, stdout);
	while (text.left)
		print_escaped(cur_u8(&text));
	fputs(after, stdout);
}

/* \& keeps a line that starts with a point from being a request. */
static void print_paragraph(const char *text)
{
	size_t column = 0;

	for (struct cursor rest = cur_of_text(text); rest.left;) {
		struct cursor word = cur_until(&rest, ' ');
		bool ends_line = !rest.left || column + word.left > SOURCE_WIDTH;

		print_text(column ? " " : "\\&", word, ends_line ? "\n" : "");
		column = ends_line ? 0 : column + word.left + 1;
	}
}

static void print_option(const struct option *option)
{
	puts(".TP");
	if (option->letter)
		printf("\\fB\\-%c\\fR%s", option->letter, option->name ? ", " : "");
	if (option->name)
		print_text("\\fB\\-\\-", cur_of_text(option->name), "\\fR");
	if (option->value_name)
		print_text(" \\fI", cur_of_text(option->value_name), "\\fR");
	putchar('\n');
	print_paragraph(option->help);
}

static void print_examples(const char *examples)
{
	puts(".PP\nExamples:\n.RS\n.nf");
	for (struct cursor rest = cur_of_text(examples); rest.left;) {
		struct cursor line = cur_until(&rest, '\n');

		cur_skip_blanks(&line);
		print_text("\\&", line, "\n");
	}
	puts(".fi\n.RE");
}

static void print_command(const struct command *command)
{
	print_text(".SS prof ", cur_of_text(command->name), "\n");
	print_paragraph(command->summary);
	print_text(".PP\n\\fBprof ", cur_of_text(command->name), "\\fR\n");
	print_paragraph(command->usage);
	visit_options(command, print_option);
	if (command->examples)
		print_examples(command->examples);
}

void describe_for_man(const char *date)
{
	printf(".TH PROF 1 %s \"prof " VERSION "\"\n", date);
	puts(".SH NAME\n"
	     "prof \\- profile a Linux machine and its containers\n"
	     ".SH SYNOPSIS\n"
	     ".nf\n"
	     "\\fBprof\\fR [\\fBrecord\\fR] [OPTION...] [[\\-\\-] COMMAND...]\n"
	     "\\fBprof\\fR SUBCOMMAND [OPTION...] [FILE...]\n"
	     "\\fBprof \\-\\-version\\fR\n"
	     ".fi\n"
	     ".SH DESCRIPTION\n"
	     "prof samples a machine and names the hot functions inside its containers.\n"
	     "A recording holds the names, so it can be read on any other machine.\n"
	     ".SH SUBCOMMANDS");
	for (size_t i = 0; commands[i]; i++)
		print_command(commands[i]);
}
