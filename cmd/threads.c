#include <sys/mman.h>

#include "cmd/targets.h"
#include "load/input.h"
#include "record/supervisor.h"
#include "view/threads/threads.h"

struct threads_settings {
	struct target_settings target;
	bool is_json;
	bool shows_native;
};

#define FIELD(name) offsetof(struct threads_settings, name)

static const struct option targets[] = {
	{ 'p', "pid", "PID,...", OPTION_LIST, FIELD(target.pids), "Processes" },
	{ 't', "tid", "TID,...", OPTION_LIST, FIELD(target.tids), "Threads" },
	{ 'G', "cgroup", "CGROUP,...", OPTION_LIST, FIELD(target.cgroups),
	  "Cgroups below the root, with their descendants" },
	{ 0, "container", "GLOB,...", OPTION_LIST, FIELD(target.containers),
	  "Containers by name, pod, image, id or cid" },
	{ 'a', "all-cpus", NULL, OPTION_FLAG, FIELD(target.all_cpus), "Every process" },
	{ 0 },
};

static const struct option options[] = {
	{ 0, "json", NULL, OPTION_FLAG, FIELD(is_json), "Print JSON, with a row for each thread" },
	{ 0, "native", NULL, OPTION_FLAG, FIELD(shows_native),
	  "Also show the C frames of Python, Java and so on" },
	{ 0 },
};

/* Threads may be stopped, so the whole machine is no default. */
static bool has_target(const struct target_settings *target)
{
	return target->all_cpus || target->pids.len || target->tids.len || target->cgroups.len ||
	       target->containers.len;
}

static int take_snapshot(struct recorder_options *recording, bool shows_native, struct input *ret,
                         struct error *err)
{
	auto_close int fd = memfd_create("prof-threads", MFD_CLOEXEC);
	struct recorder_progress result;

	if (fd < 0)
		return err_set(err, errno, "cannot make a file in memory for the stacks");
	recording->to.fd = fd;
	recording->is_snapshot = true;
	if (supervisor_record(recording, &result, err) < 0)
		return -1;
	return input_load_own(ret, fd, "the stacks", shows_native, err);
}

static int run_threads(void *data, const word_list *operands, struct error *err)
{
	const struct threads_settings *settings = data;

	if (operands->len || !has_target(&settings->target))
		return err_usage(err, "threads needs -p, -t, -G, --container or -a and no operand, "
		                      "as in: prof threads -p 4711");

	struct plan plan;
	struct input stacks = { 0 };
	int status = plan_init(&plan, &settings->target, operands, err);

	if (status == 0)
		status = take_snapshot(&plan.recording, settings->shows_native, &stacks, err);
	plan_deinit(&plan);
	if (status == 0)
		threads_write(&stacks.profile, &stacks.filter, settings->is_json, stdout);
	input_deinit(&stacks);
	return status;
}

const struct command cmd_threads = {
	.name = "threads",
	.summary = "Show every thread's stack now, as for a deadlock",
	.usage = "TARGET [OPTION...]",
	.examples = "prof threads -p 4711\n"
		    "prof threads --container 'shop/cart*'\n"
		    "prof threads -G system.slice/nginx.service --json\n",
	.groups = (const struct option_group[]){ { targets, 0 },
	                                         { options, 0 },
	                                         { debug_options, FIELD(target.debug) },
	                                         { 0 } },
	.settings_size = sizeof(struct threads_settings),
	.gives_way_without = targets,
	.run = run_threads,
};
