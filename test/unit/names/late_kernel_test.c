#include "load/late_kernel.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "check.h"
#include "scene.h"
#include "symbol/cache.h"

static void sample_in_boot(struct scene *scene, const char *boot_id, row_id stack)
{
	scene->host = profile_add_host(&scene->profile,
	                               (struct host_row){ .boot_id = text_id(scene, boot_id) });
	add_sample(scene, add_task(scene, 0, 1, "init"), stack, 0, 1);
}

static const char *name_of(const struct profile *profile, row_id stack)
{
	const struct frame_row *frame =
		profile_frame(profile, profile_stack(profile, stack)->frame);

	return profile_string(profile, profile_function(profile, frame->function)->name);
}

TEST(late_kernel_keeps_the_boots_of_merged_recordings_apart)
{
	char directory[] = "/tmp/prof-unit-XXXXXX";
	struct debug_places places = { .cache = mkdtemp(directory) };
	struct build_id id = build_id_of_text("abcdef");
	struct cursor table = cur_of_text("1000 T _text\n1100 T schedule\n2000 T _etext\n");
	auto_scene struct scene scene;
	struct cache cache;
	struct error err;

	CHECK_EQ(cache_open(&cache, directory, false), 0);
	CHECK_EQ(cache_put(&cache, &id, "kernel", "kallsyms", table, &err), 0);
	CHECK_EQ(cache_put(&cache, &id, "kernel", "boot_id", cur_of_text("first\n"), &err), 0);
	scene_init(&scene);

	row_id image = add_image(&scene, "[kernel.kallsyms]", "abcdef",
	                         (struct image_row){ .kind = IMAGE_KERNEL, .gap = GAP_RESTRICTED });
	row_id in_first = add_call(&scene, 0, image, 0x1110, NULL);
	row_id in_second = add_call(&scene, 0, image, 0x1120, NULL);
	row_id in_both = add_call(&scene, 0, image, 0x1130, NULL);

	sample_in_boot(&scene, "second", in_second);
	sample_in_boot(&scene, "first", in_first);
	sample_in_boot(&scene, "first", in_both);
	sample_in_boot(&scene, "second", in_both);

	auto_free char *kallsyms = xasprintf("%s/kernel/abcdef/kallsyms", directory);

	late_kernel_apply(&scene.profile,
	                  &(struct late_options){ .places = &places, .kallsyms = kallsyms });
	CHECK_TEXT(name_of(&scene.profile, in_second), "");
	late_kernel_apply(&scene.profile, &(struct late_options){ .places = &places });
	cache_remove(&cache, &id);
	cache_close(&cache);
	rmdir(directory);

	CHECK_TEXT(name_of(&scene.profile, in_first), "schedule");
	CHECK_TEXT(name_of(&scene.profile, in_second), "");
	CHECK_TEXT(name_of(&scene.profile, in_both), "");
}
