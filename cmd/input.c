#include "cmd/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/reader.h"

#define DEFAULT_INPUT "prof.data"
#define FIELD(name) offsetof(struct input_settings, name)

const struct option input_options[] = {
	{ 'i', "input", "FILE", OPTION_WORDS, FIELD(files),
	  "Read FILE; - is stdin (default " DEFAULT_INPUT ")" },
	{ 0, "container", "GLOB,...", OPTION_LIST, FIELD(containers), "Only these containers" },
	{ 'c', "comms", "NAME,...", OPTION_LIST, FIELD(comms), "Only these commands" },
	{ 0, "pid", "PID,...", OPTION_LIST, FIELD(pids), "Only these processes" },
	{ 'd', "dsos", "NAME,...", OPTION_LIST, FIELD(dsos), "Only samples in these objects" },
	{ 'S', "symbols", "NAME,...", OPTION_LIST, FIELD(symbols),
	  "Only samples in these functions" },
	{ 0, "time", "A,B", OPTION_TEXT, FIELD(time), "Only from A to B seconds after the start" },
	{ 'e', "event", "EVENT", OPTION_WORDS, FIELD(events), "Only this event; repeatable" },
	{ 0, "off-cpu", NULL, OPTION_FLAG, FIELD(off_cpu),
	  "Time spent waiting, in place of CPU time" },
	{ 0 },
};

static int read_stdin(struct profile *profile, struct error *err)
{
	if (isatty(STDIN_FILENO))
		return err_usage(err, "stdin is a terminal; pipe a recording in, or name a file");
	return store_read(STDIN_FILENO, "stdin", profile, err);
}

static int read_recording(const char *path, struct profile *profile, struct error *err)
{
	if (strcmp(path, "-") == 0)
		return read_stdin(profile, err);

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd >= 0)
		return store_read(fd, path, profile, err);
	err_set(err, errno, "cannot open %s", path);
	if (err->errnum == EACCES)
		return err_fix(err, "run as the user who recorded it, or chown it");
	return err_fix(err, "name a recording, or make one with: prof -a -d 5");
}

static int read_each(const word_list *paths, struct profile *profile, struct error *err)
{
	vec_each(path, paths) {
		if (read_recording(*path, profile, err) < 0)
			return -1;
	}
	return 0;
}

static int read_all(const word_list *files, const word_list *operands, struct profile *profile,
                    struct error *err)
{
	if (!files->len && !operands->len)
		return read_recording(DEFAULT_INPUT, profile, err);
	if (read_each(files, profile, err) < 0)
		return -1;
	return read_each(operands, profile, err);
}

static struct choices choices_of(const word_list *words)
{
	return (struct choices){ words->items, words->len };
}

int input_init(struct input *input, const struct input_settings *settings,
               const word_list *operands, struct error *err)
{
	struct filter_spec spec = {
		.containers = choices_of(&settings->containers),
		.comms = choices_of(&settings->comms),
		.pids = choices_of(&settings->pids),
		.dsos = choices_of(&settings->dsos),
		.symbols = choices_of(&settings->symbols),
		.events = choices_of(&settings->events),
		.time = settings->time,
		.off_cpu = settings->off_cpu,
	};

	profile_init(&input->profile);
	if (read_all(&settings->files, operands, &input->profile, err) < 0 ||
	    filter_init(&input->filter, &input->profile, &spec, err) < 0) {
		profile_deinit(&input->profile);
		return -1;
	}
	return 0;
}

void input_deinit(struct input *input)
{
	filter_deinit(&input->filter);
	profile_deinit(&input->profile);
}

void input_warn_if_incomplete(const struct input *input)
{
	if (input->profile.is_incomplete)
		fputs("prof: the recording is incomplete; prof report says why\n", stderr);
}
