#include <string.h>

#include "base/number.h"
#include "check.h"
#include "scene.h"

#define ALL_TRAITS (2 * RUN_HAS_SEVERAL_TARGETS - 1)

/* The notes of a run whose only sample is in a file with this gap. */
static const char *notes_of_gap(struct scene *scene, enum image_gap gap, uint64_t traits)
{
	struct image_row image = { .kind = gap ? IMAGE_FILE : IMAGE_UNKNOWN, .gap = gap };

	profile_init(&scene->profile);
	scene->host = profile_add_host(&scene->profile, (struct host_row){ .traits = traits });
	use_event(scene, "cpu-clock", UNIT_NANOSECONDS);
	add_sample(scene, add_task(scene, 0, 100, "app"),
	           add_call(scene, 0, add_image(scene, "/app", "", image), 0x10, NULL), 0, 1);
	return notes_of(scene);
}

TEST(no_note_about_a_file_advises_what_was_in_force)
{
	static const struct {
		enum image_gap gap;
		const char *advice;
		uint64_t needs_set; /* the advice is given exactly with these traits */
		uint64_t needs_clear;
	} cases[] = {
		{ GAP_GONE, "CAP_SYS_ADMIN", 0, RUN_READS_DELETED_FILES },
		{ GAP_DENIED, "CAP_SYS_PTRACE", 0, RUN_SEES_PROCESSES },
		{ GAP_DENIED, "CAP_DAC_READ_SEARCH", 0, RUN_READS_ALL_FILES },
		{ GAP_RESTRICTED, "CAP_SYSLOG", 0, RUN_HAS_SYSLOG },
		{ GAP_OVER_BUDGET, "leave out --lines", RUN_KEEPS_LINES, 0 },
		{ GAP_OVER_BUDGET, "with -p", 0, RUN_KEEPS_LINES | RUN_HAS_ONE_PROCESS },
		{ GAP_NONE, "prof check", 0, RUN_SEES_PROCESSES },
	};

	for (uint64_t traits = 1; traits <= ALL_TRAITS; traits++) {
		for (size_t i = 0; i < COUNT_OF(cases); i++) {
			auto_scene struct scene scene = { 0 };
			const char *notes = notes_of_gap(&scene, cases[i].gap, traits);

			CHECK(strstr(notes, "app (100.0%) "));
			CHECK_EQ(strstr(notes, cases[i].advice) != NULL,
			         !(~traits & cases[i].needs_set) &&
			                 !(traits & cases[i].needs_clear));
		}
	}
}

/* gVisor's file looks like ELF or not, by whatever lies in its first page. */
TEST(a_sandbox_gets_one_note_on_names_and_no_advice_on_stacks)
{
	static const struct image_row looks[] = {
		{ .kind = IMAGE_FILE },
		{ .kind = IMAGE_FILE, .gap = GAP_MALFORMED, .jit_gap = JIT_GAP_NO_MAP },
	};

	for (size_t i = 0; i < COUNT_OF(looks); i++) {
		auto_scene struct scene scene = { 0 };

		profile_init(&scene.profile);
		scene.host = profile_add_host(&scene.profile, (struct host_row){ 0 });
		use_event(&scene, "cpu-clock", UNIT_NANOSECONDS);

		row_id image = add_image(&scene, "/memfd:runsc-memory", "", looks[i]);

		sample_log_append(&scene.profile.samples,
		                  &(struct sample){ .time = START,
		                                    .weight = 1,
		                                    .event = scene.event,
		                                    .task = add_task(&scene, 0, 100, "exe"),
		                                    .stack = add_call(&scene, 0, image, 0x10, NULL),
		                                    .walk_end = WALK_NO_RULE });
		CHECK(strstr(notes_of(&scene), "runsc-memory (100.0%) is a gVisor sandbox"));
		CHECK(!strstr(scene.text, "JIT"));
		check_report_has(&scene, "sym", "100.0% of stacks end in code that gVisor hides.");
	}
}
