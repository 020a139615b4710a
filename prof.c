/* The entry point: picks a command, runs it, and turns its result into an exit status. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/number.h"
#include "cmd/options.h"

#define EXIT_USAGE 2

static const struct command *const commands[] = {
	&cmd_record,       &cmd_report,        &cmd_top,     &cmd_flame, &cmd_diff,
	&cmd_export,       &cmd_script,        &cmd_latency, &cmd_bts,   &cmd_probe,
	&cmd_buildid_list, &cmd_buildid_cache, &cmd_check,
};

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(commands); i++) {
		if (strcmp(commands[i]->name, name) == 0)
			return commands[i];
	}
	return NULL;
}

static int print_overview(void)
{
	puts("prof profiles a Linux machine and names the hot functions inside its containers.\n\n"
	     "Usage: prof [record] [OPTION...] [[--] COMMAND...]\n"
	     "       prof SUBCOMMAND [OPTION...] [FILE...]\n\n"
	     "Subcommands:");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-14s %s\n", commands[i]->name, commands[i]->summary);
	puts("\nExamples:\n"
	     "  prof -a -d 5 -o out    Record every CPU for five seconds\n"
	     "  prof report out        Show the hottest containers and functions\n"
	     "  prof record --help     List the options of a subcommand");
	return EXIT_SUCCESS;
}

static int print_help(const struct command *command)
{
	auto_buffer struct buffer help = { 0 };

	options_put_help(&help, command);
	fputs(buffer_text(&help), stdout);
	return EXIT_SUCCESS;
}

static int run_command(const struct command *command, char **words, struct error *err)
{
	struct arguments arguments;
	int status = options_parse(command, words, &arguments, err);

	if (status == 0 && arguments.wants_help)
		status = print_help(command);
	else if (status == 0)
		status = command->run(arguments.settings, &arguments.operands, err);
	arguments_deinit(&arguments, command);
	return status;
}

static bool is_help_word(const char *word)
{
	return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int dispatch(char **words, struct error *err)
{
	const struct command *command = find_command(words[0]);

	if (command)
		return run_command(command, words + 1, err);
	if (!words[0])
		return print_overview();
	if (!is_help_word(words[0]))
		return run_command(&cmd_record, words, err);
	command = find_command(words[1]);
	return command ? print_help(command) : print_overview();
}

/* SIGPIPE ends the program, unless it is ignored. Then only the descriptor still knows why a
 * buffered write failed. */
static bool stdout_lost_its_reader(void)
{
	struct pollfd out = { .fd = STDOUT_FILENO };

	return poll(&out, 1, 0) == 1 && (out.revents & (POLLERR | POLLHUP));
}

static int flush_stdout(struct error *err)
{
	int errnum = fflush(stdout) == 0 ? 0 : errno;

	if (!ferror(stdout) || stdout_lost_its_reader())
		return 0;
	err_set(err, errnum, "cannot write to standard output");
	return err_fix(err, "redirect it to a writable file on a disk with free space");
}

static int print_error(const struct error *err)
{
	auto_buffer struct buffer line = { 0 };

	escape_for_terminal(&line, err->text);
	fprintf(stderr, "prof: %s\n", buffer_text(&line));
	if (err->exit_status)
		return err->exit_status;
	return err->is_usage ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	struct error err = { 0 };
	int status = dispatch(argc > 0 ? argv + 1 : argv, &err);

	if (status < 0 && err.errnum == EPIPE && stdout_lost_its_reader())
		return EXIT_SUCCESS;
	if (status < 0 || flush_stdout(&err) < 0)
		return print_error(&err);
	return status;
}
