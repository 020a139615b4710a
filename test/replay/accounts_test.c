/* Cores and seconds, where the samples alone would give them wrong. The kernel's accounting is
 * scripted: `work` adds to it, and sends whichever samples the case asks for. */
#include "export/formats.h"
#include "load/rewrite.h"
#include "replay.h"
#include "view/cpu_time.h"

#define STEP_NS (10 * MS)
#define STEPS_PER_S 100
#define WEB 20
#define BATCH 21
#define MAX_BOXES 4

static struct cpu_reading accounted;
static bool has_meter_failed;
static uint64_t usage_of_box[MAX_BOXES];

static bool read_meter(struct cpu_meter *meter, struct cpu_reading *ret)
{
	(void)meter;
	*ret = accounted;
	return !has_meter_failed;
}

static bool covers(const struct cpu_meter *meter, const char *cgroup)
{
	(void)cgroup;
	return meter->scope == ACCOUNT_CPUS;
}

static int read_cpu(struct machine *machine, const char *cgroup, struct cgroup_cpu *ret)
{
	const struct world *world = (const struct world *)machine;

	*ret = (struct cgroup_cpu){ 0 };
	for (size_t box = 1; box < world->boxes.len; box++) {
		if (strcmp(world->boxes.items[box].cgroup, cgroup) == 0)
			ret->usage_ns = usage_of_box[box];
	}
	return 0;
}

static void use_unit(struct replay *replay, const char *name, enum weight_unit unit)
{
	struct sample_kind *kind = &replay->info.kinds.items[KIND_CLOCK];

	free(kind->name);
	kind->name = strdup(name);
	kind->row.unit = unit;
}

static void start_metered(struct replay *replay, enum account_scope scope)
{
	static struct cpu_meter meter = { .kind = KIND_CLOCK,
		                          .covers = covers,
		                          .read = read_meter };

	meter.scope = scope;
	meter.started_at = replay->world.now;
	accounted = (struct cpu_reading){ 0 };
	has_meter_failed = false;
	memset(usage_of_box, 0, sizeof(usage_of_box));
	replay->info.meter = &meter;
	replay->world.machine.read_cpu = read_cpu;
	start(replay);
}

/* What a process does in each step of 10 ms. */
struct load {
	uint32_t pid;
	uint64_t cpu_ms;
	unsigned samples;
	uint64_t period;
	uint64_t lost;
	uint64_t missed_weight;
};

static void work(struct replay *replay, unsigned seconds, struct load first, struct load second)
{
	const struct load loads[] = { first, second };

	for (unsigned step = 0; step < seconds * STEPS_PER_S; step++) {
		uint64_t end = replay->world.now + STEP_NS;

		for (size_t i = 0; i < 2 && loads[i].pid; i++) {
			const struct load *load = &loads[i];
			const struct fake_process *process =
				map_get(&replay->world.processes, load->pid);

			for (unsigned taken = 0; taken < load->samples; taken++)
				sample_at(replay, load->pid, HOT_PC)->sample.period = load->period;
			if (load->lost)
				tell(replay, (struct event){ EVENT_LOST, .lost = load->lost });
			accounted.cpu_ns += load->cpu_ms * MS;
			accounted.missed_weight += load->missed_weight;
			usage_of_box[process->box] += load->cpu_ms * MS;
		}
		pass(replay, end - replay->world.now);
	}
}

static const struct load nothing;

/* `cores` is as the table of containers has it. */
static void check_cores(struct replay *replay, const char *container, const char *cores)
{
	const char *text = reported(&replay->report, "comm", report_write_text);
	char start[32];
	char got[16];

	snprintf(start, sizeof(start), "\n# %s ", container);
	CHECK(strstr(text, start) && sscanf(strstr(text, start) + strlen(start), "%15s", got) == 1);
	if (strcmp(got, cores) != 0)
		CHECK_TEXT(text, cores);
	CHECK(*cores != '~' || strstr(text, "A figure of cores with ~ is an estimate"));
}

static void check_no_estimate(struct replay *replay)
{
	const char *text = reported(&replay->report, "comm", report_write_text);

	if (strstr(text, "~") || strstr(text, "samples miss"))
		CHECK_TEXT(text, "no estimate");
}

/* A fifth of a core has the samples of a whole one, and ran at half the speed. */
static void record_two_containers(struct replay *replay, const char *event, enum weight_unit unit)
{
	use_unit(replay, event, unit);
	start_metered(replay, ACCOUNT_CPUS);
	run_in(replay, make_container(replay, "web"), WEB, "/bin/web");
	run_in(replay, make_container(replay, "batch"), BATCH, "/bin/batch");
	work(replay, 3, (struct load){ WEB, 2, 10, .period = 200000 },
	     (struct load){ BATCH, 9, 9, .period = 2000000 });
	stop(replay);
}

TEST(replay_cores_of_cycles_are_those_of_each_cgroup)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	record_two_containers(&replay, "cycles", UNIT_CYCLES);
	check_cores(&replay, "web", "0.20");
	check_cores(&replay, "batch", "0.90");
	check_report(&replay, " 1.1 cores busy");
	check_report(&replay, "90.00%  batch");
	check_no_estimate(&replay);
	replay.report.spec.comms = (struct choices)ONE("web");
	replay.report.spec.time = "0.5,2.5";
	check_cores(&replay, "web", "0.20");
	check_no_estimate(&replay);
}

TEST(replay_folded_counts_of_cycles_go_by_time)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	use_unit(&replay, "cycles", UNIT_CYCLES);
	start_metered(&replay, ACCOUNT_TARGET);
	run_in(&replay, 0, WEB, "/bin/web");
	work(&replay, 1, (struct load){ WEB, 2, 10, .period = 400000 },
	     (struct load){ SHELL, 4, 4, .period = 2000000 });
	stop(&replay);
	check_stacks(&replay, "host;web;web_main;web_hot 200\n"
	                      "host;sh;sh_main;sh_hot 400\n");
}

TEST(replay_an_event_that_is_not_time_has_cores_only_for_whole_containers)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	record_two_containers(&replay, "page-faults", UNIT_COUNT);
	check_cores(&replay, "web", "0.20");
	check_report(&replay, " 1.1 cores busy");
	replay.report.spec.symbols = (struct choices)ONE("web_hot");
	check_cores(&replay, "web", "-");
}

TEST(replay_a_command_does_not_get_the_time_of_one_without_samples)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	use_unit(&replay, "page-faults", UNIT_COUNT);
	start_metered(&replay, ACCOUNT_TARGET);
	run_in(&replay, 0, WEB, "/bin/web");
	work(&replay, 1, (struct load){ SHELL, 1, 1, .period = 1 },
	     (struct load){ .pid = WEB, .cpu_ms = 8 });
	stop(&replay);
	check_cores(&replay, "host", "0.90");
	replay.report.spec.comms = (struct choices)ONE("sh");
	check_cores(&replay, "host", "-");
}

TEST(replay_an_event_that_is_not_time_has_no_cores_once_the_meter_fails)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	use_unit(&replay, "page-faults", UNIT_COUNT);
	start_metered(&replay, ACCOUNT_TARGET);
	work(&replay, 2, (struct load){ SHELL, 5, 1, .period = 1 }, nothing);
	has_meter_failed = true;
	work(&replay, 2, (struct load){ SHELL, 5, 1, .period = 1 }, nothing);
	stop(&replay);
	check_cores(&replay, "host", "-");
}

TEST(replay_sampling_that_began_well_before_the_first_span_has_its_cores)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	use_unit(&replay, "page-faults", UNIT_COUNT);
	start_metered(&replay, ACCOUNT_TARGET);
	cpu_account_open(memset(&replay.pipeline.accounting.run, 0, sizeof(struct cpu_account)),
	                 replay.world.now - 100 * MS);
	work(&replay, 1, (struct load){ SHELL, 5, 1, .period = 1 }, nothing);
	stop(&replay);
	check_cores(&replay, "host", "0.50");
}

TEST(replay_time_without_any_sample_counts)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	use_unit(&replay, "page-faults", UNIT_COUNT);
	start_metered(&replay, ACCOUNT_TARGET);
	work(&replay, 1, (struct load){ SHELL, 5, 1, .period = 1 }, nothing);
	work(&replay, 3, (struct load){ .pid = SHELL, .cpu_ms = 5 }, nothing);
	stop(&replay);
	check_cores(&replay, "host", "0.50");
	check_report(&replay, " 0.5 cores busy");
}

static void record_losses(struct replay *replay, uint64_t lost)
{
	struct load shell = { SHELL, 4, 4, .period = MS };

	run_in(replay, 0, WEB, "/bin/web");
	work(replay, 4, shell, (struct load){ WEB, 4, 4, .period = MS });
	shell.samples -= (unsigned)lost;
	shell.lost = 2 * lost;
	work(replay, 2, shell, (struct load){ WEB, 4, shell.samples, .period = MS });
	stop(replay);
}

TEST(replay_lost_samples_leave_the_whole_right_and_its_parts_marked)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start_metered(&replay, ACCOUNT_TARGET);
	record_losses(&replay, 3);
	check_cores(&replay, "host", "0.80");
	check_no_estimate(&replay);
	replay.report.spec.comms = (struct choices)ONE("web");
	check_cores(&replay, "host", "~0.40");
	check_report(&replay, "because samples were lost");
	CHECK(strstr(listed(&replay.report, speedscope_write), ESTIMATE_REMARK));
	replay.report.spec.time = "0,2";
	check_cores(&replay, "host", "0.40");
	check_no_estimate(&replay);
}

TEST(replay_without_accounts_only_losses_and_cycles_are_marked)
{
	static const struct {
		enum weight_unit unit;
		uint64_t lost;
		const char *cores;
		const char *text;
	} cases[] = {
		{ UNIT_NANOSECONDS, 0, "0.80", " 0.8 cores busy" },
		{ UNIT_NANOSECONDS, 3, "~0.60", " ~0.6 cores busy" },
		{ UNIT_CYCLES, 0, "~0.80", "record with -e cpu-clock" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		auto_replay struct replay replay;

		replay_init(&replay);
		use_unit(&replay, "event", cases[i].unit);
		start(&replay);
		record_losses(&replay, cases[i].lost);
		check_cores(&replay, "host", cases[i].cores);
		check_report(&replay, cases[i].text);
	}
}

TEST(replay_short_threads_count_for_the_whole_and_for_no_function)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start_metered(&replay, ACCOUNT_TARGET);
	run_in(&replay, 0, WEB, "/bin/web");
	work(&replay, 2, (struct load){ SHELL, 1, 1, .period = MS },
	     (struct load){ WEB, 9, 1, .period = MS, .missed_weight = 8 * MS });
	stop(&replay);
	check_cores(&replay, "host", "1.00");
	check_report(&replay, "miss 1.60 s of the 2.00 s of CPU time used (80%)");
	replay.report.spec.comms = (struct choices)ONE("sh");
	check_cores(&replay, "host", "~0.10");
}

TEST(replay_the_other_mode_does_not_count_as_missed)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	replay.info.kinds.items[KIND_CLOCK].row.user_only = 1;
	start_metered(&replay, ACCOUNT_TARGET);
	work(&replay, 1, (struct load){ SHELL, 10, 1, .period = MS, .missed_weight = 2 * MS },
	     nothing);
	stop(&replay);
	check_report(&replay, "miss about 0.20 s of the 1.00 s");
}

TEST(replay_lost_samples_are_not_blamed_on_short_threads)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start_metered(&replay, ACCOUNT_TARGET);
	work(&replay, 1, (struct load){ SHELL, 9, 1, MS, .lost = 8, .missed_weight = 8 * MS },
	     nothing);
	stop(&replay);
	check_cores(&replay, "host", "0.90");
	check_no_estimate(&replay);
}

TEST(replay_a_clock_of_one_mode_has_the_cores_of_both)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	replay.info.kinds.items[KIND_CLOCK].row.user_only = 1;
	start_metered(&replay, ACCOUNT_TARGET);
	run_in(&replay, 0, WEB, "/bin/web");
	work(&replay, 1, (struct load){ SHELL, 6, 1, .period = MS },
	     (struct load){ WEB, 2, 2, .period = MS });
	stop(&replay);
	check_cores(&replay, "host", "0.80");
	check_no_estimate(&replay);
	CHECK(strstr(listed(&replay.report, speedscope_write), "\"endValue\":300000000}"));
	replay.report.spec.comms = (struct choices)ONE("sh");
	check_cores(&replay, "host", "~0.10");
	check_report(&replay, "only one of user mode and the kernel");
}

/* As prof merge does, with the report's filters. */
static void keep_passing(struct scene *scene)
{
	struct filter filter;
	struct error err;

	CHECK_EQ(filter_init(&filter, &scene->profile, &scene->spec, &err), 0);
	rewrite_keep_passing(&scene->profile, &filter);
	filter_deinit(&filter);
	scene->spec = (struct filter_spec){ 0 };
}

TEST(replay_a_merge_of_a_part_does_not_get_the_time_of_the_whole)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start_metered(&replay, ACCOUNT_TARGET);
	record_losses(&replay, 3);
	replay.report.spec.comms = (struct choices)ONE("web");
	keep_passing(&replay.report);
	check_cores(&replay, "host", "~0.40");
	check_report(&replay, " ~0.4 cores busy");
}

TEST(replay_a_merge_of_one_container_and_some_time_keeps_its_cores)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	record_two_containers(&replay, "cycles", UNIT_CYCLES);
	replay.report.spec.containers = (struct choices)ONE("web");
	replay.report.spec.time = "0.5,2.5";
	keep_passing(&replay.report);
	check_cores(&replay, "web", "0.20");
	check_report(&replay, " 0.2 cores busy");
	check_no_estimate(&replay);
}

TEST(replay_cycles_beside_a_clock_become_the_accounted_time)
{
	auto_replay struct replay replay;
	struct scene *scene = &replay.report;

	replay_init(&replay);
	record_two_containers(&replay, "cycles", UNIT_CYCLES);
	add_run(scene, "other", START);
	use_event(scene, "cpu-clock", UNIT_NANOSECONDS);
	add_sample(scene, add_task(scene, 0, 1, "elsewhere"), 0, 0, 2700);
	rewrite_as_cpu_time(&scene->profile);
	check_report(&replay, "10.00%  web");
	check_report(&replay, "45.00%  batch");
	check_no_estimate(&replay);
}

TEST(replay_a_late_reading_of_a_cgroup_is_paired_with_its_own_samples)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	use_unit(&replay, "cycles", UNIT_CYCLES);
	start_metered(&replay, ACCOUNT_CPUS);
	delay_jobs(&replay, "read limits", 400 * MS, FOR_EVER);
	run_in(&replay, make_container(&replay, "web"), WEB, "/bin/web");
	work(&replay, 4, (struct load){ WEB, 5, 10, .period = 200000 }, nothing);
	stop(&replay);
	replay.report.spec.time = "0,1";
	check_cores(&replay, "web", "0.50");
	replay.report.spec.time = "1,3";
	check_cores(&replay, "web", "0.50");
}
