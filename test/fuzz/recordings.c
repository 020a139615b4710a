/* Targets for what the commands read. What is accepted also goes through one of the views, since
 * they trust the reader's checks. */
#include "base/alloc.h"
#include "base/number.h"
#include "cmd/options.h"
#include "fuzz.h"
#include "store/chunk.h"
#include "store/last_span.h"

#define MAX_WORDS 8
/* Each leaves its writer's thread for the end of the process. */
#define MAX_MERGES 1000
/* An input that starts with this has a type and a payload after each CHUNK_MAGIC. The target adds
 * lengths and checksums, which no mutant would get right. */
#define UNFRAMED "unframed"

static const struct view {
	const struct command *command;
	const char *options;
} views[] = {
	{ &cmd_report, "--stdio" },
	{ &cmd_report, "--json --children" },
	{ &cmd_report, "--stdio -g caller --inline" },
	{ &cmd_report, "--stdio --off-cpu" },
	{ &cmd_report, "--screen --memory" },
	{ &cmd_report, "--json --weight arg1" },
	{ &cmd_script, "" },
	{ &cmd_script, "--calls" },
	{ &cmd_export, "--format folded" },
	{ &cmd_export, "--format pprof" },
	{ &cmd_export, "--format speedscope" },
	{ &cmd_export, "--format perf" },
	{ &cmd_flame, "-o flame.svg" },
	{ &cmd_merge, "-o -" },
	{ &cmd_annotate, "a --input" },
	{ &cmd_annotate, "a --json --children --input" },
	{ &cmd_diff, SCRATCH_FILE },
};

/* The length chooses the view, so that every input stays a plain file of its format. */
static void show(struct cursor file)
{
	const struct view *view = &views[file.left % COUNT_OF(views)];
	auto_free char *line = xasprintf("%s " SCRATCH_FILE, view->options);
	char *words[MAX_WORDS] = { strtok(line, " ") };
	struct arguments arguments;
	struct error err = { 0 };
	static unsigned merges;

	if (view->command == &cmd_merge && ++merges > MAX_MERGES)
		return;
	for (size_t i = 1; words[i - 1]; i++)
		words[i] = strtok(NULL, " ");
	scratch_fill(file);
	REQUIRE(options_parse(view->command, words, &arguments, &err) == 0);
	if (view->command->run(arguments.settings, &arguments.operands, &err) < 0)
		REQUIRE(err.text[0]);
	arguments_deinit(&arguments, view->command);
}

static void frame_chunks(struct cursor input, struct buffer *ret)
{
	for (uint32_t sequence = 0; cur_accept(&input, CHUNK_MAGIC) && input.left; sequence++) {
		uint8_t type = cur_u8(&input);
		const uint8_t *next = memmem(input.at, input.left, CHUNK_MAGIC, CHUNK_MAGIC_SIZE);
		size_t len = next ? (size_t)(next - input.at) : input.left;
		auto_buffer struct buffer payload = { 0 };

		buffer_put(&payload, cur_take(&input, len), len);
		if (type == CHUNK_SEGMENT)
			sequence = 0;
		chunk_put(ret, type, sequence, &payload);
	}
}

void fuzz_recording(struct cursor input)
{
	auto_buffer struct buffer framed = { 0 };

	if (cur_accept(&input, UNFRAMED)) {
		frame_chunks(input, &framed);
		input = buffer_cursor(&framed);
	}
	last_span_end(input);
	show(input);
}

/* The targets of perf.data, pprof and text differ only in their corpora. */
void fuzz_input(struct cursor input)
{
	show(input);
}
