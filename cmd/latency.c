#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "cmd/targets.h"
#include "load/input.h"
#include "record/supervisor.h"
#include "view/trace/latency.h"

struct latency_settings {
	struct target_settings target;
	const char *file;
	bool is_json;
};

#define FIELD(name) offsetof(struct latency_settings, name)

static const struct option latency_options[] = {
	{ 'x', "exec", "FILE", OPTION_TEXT, FIELD(file), "The program or library that has FUNC" },
	{ 0, "json", NULL, OPTION_FLAG, FIELD(is_json), "Print JSON" },
	{ 0 },
};

static int add_probes(struct plan *plan, const char *file, const char *function, struct error *err)
{
	plan->probing.times_calls = true;
	if (probe_resolve(&plan->probing, file, function, &plan->probes, err) < 0)
		return -1;
	vec_each(probe, &plan->probes) {
		if (probe->kind != PROBE_ENTRY)
			return err_usage(err, "only whole calls can be timed; give a function's "
			                      "name, without an offset or a %%");
	}
	return plan_use_probes(plan, err);
}

/* Returns what supervisor_record does. */
static int record_hits(struct recorder_options *recording, struct input *hits, struct error *err)
{
	auto_close int fd = memfd_create("prof-latency", MFD_CLOEXEC);
	struct recorder_progress result;

	if (fd < 0)
		return err_set(err, errno, "cannot make a file in memory for the hits");
	recording->to.fd = fd;
	recording->sampling.call_graph = CALL_GRAPH_NONE;
	recording->sampling.keeps_stack_marks = true;
	if (!recording->command && !recording->duration_ns && isatty(STDERR_FILENO))
		show_note("timing calls; Ctrl-C stops and shows them");

	int status = supervisor_record(recording, &result, err);

	if (status < 0)
		return -1;
	return input_load_own(hits, fd, "the hits", true, err) < 0 ? -1 : status;
}

static int run_latency(void *data, const word_list *operands, struct error *err)
{
	const struct latency_settings *settings = data;

	if (!settings->file || !operands->len)
		return err_usage(err, "latency needs a file and a function, as in: "
		                      "prof latency -x ./server handle -p 4711");

	word_list command = { .items = operands->items + 1, .len = operands->len - 1 };
	struct plan plan;
	struct input hits = { 0 };
	int status = plan_init(&plan, &settings->target, &command, err);

	if (status == 0)
		status = add_probes(&plan, settings->file, operands->items[0], err);
	if (status == 0)
		status = record_hits(&plan.recording, &hits, err);
	plan_deinit(&plan);
	if (status >= 0)
		latency_write(&hits.profile, settings->is_json, stdout);
	input_deinit(&hits);
	return status;
}

const struct command cmd_latency = {
	.name = "latency",
	.summary = "Time the calls of a function, for each container",
	.usage = "-x FILE FUNC [OPTION...] [-- COMMAND...]",
	.examples = "prof latency --target-ns 4711 -x libc malloc -d 10\n"
		    "prof latency -x ./server handle --json -- ./server --once\n",
	.groups = (const struct option_group[]){ { latency_options, 0 },
	                                         { target_options, FIELD(target) },
	                                         { probe_target_options, FIELD(target) },
	                                         { debug_options, FIELD(target.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct latency_settings),
	.run = run_latency,
};
