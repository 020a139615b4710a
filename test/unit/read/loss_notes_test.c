#include <string.h>

#include "base/number.h"
#include "check.h"
#include "scene.h"

static const struct event_row by_frequency = { .frequency = 997, .unit = UNIT_NANOSECONDS };
static const struct event_row by_period = { .period = 1000, .unit = UNIT_NANOSECONDS };
static const struct event_row every_hit = { .period = 1, .unit = UNIT_COUNT };
static const struct event_row waits = { .period = 1, .unit = UNIT_WAITING };

static void start_run(struct scene *scene, struct event_row event, uint64_t traits)
{
	profile_init(&scene->profile);
	scene->host = profile_add_host(&scene->profile, (struct host_row){ .traits = traits });
	scene->event = profile_add_event(&scene->profile, event);
}

TEST(advice_on_losses_names_only_options_that_can_help)
{
	const struct {
		struct event_row event;
		enum stack_method method;
		uint64_t traits;
		const char *ending;
	} cases[] = {
		{ by_frequency, METHOD_COPY, 0,
		  "behind; record with a lower -F or --call-graph fp." },
		{ by_frequency, METHOD_FRAME_POINTERS, 0, "behind; record with a lower -F." },
		{ by_period, METHOD_NONE, 0, "behind; record with a larger -c." },
		{ every_hit, METHOD_NONE, 0, "behind; record with a larger -c." },
		{ every_hit, METHOD_COPY, RUN_HAS_PROBES,
		  "behind; record with -p for one process or --call-graph none." },
		{ every_hit, METHOD_NONE, RUN_HAS_PROBES | RUN_HAS_ONE_PROCESS, "behind." },
		{ waits, METHOD_CAPPED_COPY, RUN_HAS_ONE_PROCESS,
		  "time off the CPU is undercounted; record with --call-graph fp." },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_scene struct scene scene = { 0 };
		struct event_row event = cases[i].event;

		event.stack_method = cases[i].method;
		start_run(&scene, event, cases[i].traits);
		profile_add_span(&scene.profile, (struct span_row){ .lost_samples = 9 });
		CHECK(strstr(notes_of(&scene), cases[i].ending));
	}
}

TEST(advice_on_lost_waits_goes_by_the_rate_and_the_processes)
{
	auto_scene struct scene scene = { 0 };

	start_run(&scene, waits, 0);
	profile_add_span(&scene.profile, (struct span_row){ .lost_samples = 9 });
	profile_add_event(&scene.profile, by_frequency);
	add_task(&scene, 0, 100, "server");
	CHECK(strstr(notes_of(&scene), "is undercounted."));
	add_task(&scene, 0, 101, "worker");
	CHECK(strstr(notes_of(&scene), "is undercounted; record with -p for one process."));
	profile_add_event(&scene.profile,
	                  (struct event_row){ .frequency = 20000, .unit = UNIT_NANOSECONDS });
	CHECK(strstr(notes_of(&scene), "is undercounted; record with a lower -F."));
}

TEST(a_target_is_not_called_idle_if_its_recording_was_cut)
{
	auto_scene struct scene scene = { 0 };

	start_run(&scene, by_frequency, 0);
	scene.profile.is_incomplete = true;
	check_report_has(&scene, "sym",
	                 "No samples in what there is of this incomplete recording.");
}

TEST(an_empty_recording_is_explained_by_its_event)
{
	const struct {
		struct event_row event;
		uint64_t traits;
		uint64_t lost;
		const char *part;
	} cases[] = {
		{ by_frequency, 0, 0, "a higher -F." },
		{ by_period, 0, 0, "a smaller -c." },
		{ by_frequency, 0, 0, "prof threads" },
		{ every_hit, 0, 0, "the event did not occur" },
		{ every_hit, RUN_HAS_PROBES, 0, "no probe was hit" },
		{ by_frequency, 0, 5, "all were lost" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_scene struct scene scene = { 0 };

		start_run(&scene, cases[i].event, cases[i].traits);
		profile_add_span(&scene.profile,
		                 (struct span_row){ .lost_samples = cases[i].lost });
		check_report_has(&scene, "sym", cases[i].part);
	}
}
