#include "cmd/input_options.h"
#include "load/rewrite.h"
#include "record/output.h"
#include "store/encoder.h"
#include "view/summary.h"

struct settings {
	struct input_settings input;
	struct naming_settings naming;
	const char *output;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
	{ 'o', "output", "FILE", OPTION_TEXT, FIELD(output), "Write to FILE; - is stdout" },
	{ 0 },
};

/* A filter passes the samples of running or, with --off-cpu, those of waiting, because a view shows
 * one kind at a time. A merged recording has to keep both. */
static void let_waits_pass(struct input *input)
{
	for (row_id event = 1; event < profile_count(&input->profile, TABLE_EVENT); event++)
		input->filter.event_passes[event] |= event_is_off_cpu(&input->profile, event);
}

static int write_recording(struct profile *profile, const char *path, struct error *err)
{
	struct output output;
	struct encoder encoder = { 0 };
	struct buffer chunks = { 0 };
	int status = output_init(&output, &(struct destination){ .path = path }, err);

	if (status == 0) {
		encoder_flush(&encoder, profile, &chunks);
		/* A reader takes a recording without an end chunk for an incomplete one, so leaving
		 * it out passes that state on. */
		if (!profile->is_incomplete)
			encoder_finish(&encoder, &chunks);
		output_write(&output, &chunks);
		status = output_drain(&output, err);
	}
	if (status == 0)
		status = output_publish(&output, err);
	output_deinit(&output);
	return status;
}

static int run_merge(void *data, const word_list *operands, struct error *err)
{
	struct settings *settings = data;
	struct input input;

	if (!settings->output)
		return err_usage(err, "merge needs a place for its result; give -o FILE, or -o -");
	settings->input.keeps_events = true;
	settings->input.matches_shown_frames = true;
	settings->naming.keeps_recorded_names = true;
	if (input_init(&input, &settings->input, &settings->naming, operands, err) < 0)
		return -1;
	input_warn_if_incomplete(&input);
	/* The loader's notes are about these inputs, and would mislead a reader of the result. */
	rewrite_drop_notes(&input.profile, input.first_late_note);
	if (!settings->input.events.len)
		let_waits_pass(&input);
	if (!filter_passes_all(&input.filter, &input.profile))
		rewrite_keep_passing(&input.profile, &input.filter);

	int status = write_recording(&input.profile, settings->output, err);

	input_deinit(&input);
	return status;
}

const struct command cmd_merge = {
	.name = "merge",
	.summary = "Write several recordings, or a part of them, as one",
	.usage = "-o OUT [OPTION...] [FILE...]",
	.examples = "prof merge -o fleet node-1 node-2 node-3\n"
		    "prof merge -o incident /var/lib/prof --since 03:00 --until 03:05\n"
		    "prof merge -o out perf.data\n",
	.groups = (const struct option_group[]){ { options, 0 },
	                                         { input_options, FIELD(input) },
	                                         { debug_options, FIELD(naming.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct settings),
	.run = run_merge,
};
