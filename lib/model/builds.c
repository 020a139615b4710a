#include "model/builds.h"

#include "base/alloc.h"

/* What the rows with one build-id have said so far. */
struct build {
	uint32_t layout_sum;
	uint32_t code_sum;
	uint32_t dwarf_sum;
	uint32_t names_sum;
	bool is_shared;
};

/* 0 is unknown, and agrees with everything. */
static void compare_sum(struct build *build, uint32_t *known, uint32_t sum)
{
	build->is_shared |= *known && sum && *known != sum;
	if (sum)
		*known = sum;
}

bool *images_find_shared_ids(const struct profile *profile)
{
	row_id count = profile_count(profile, TABLE_IMAGE);
	auto_free struct build *builds = xcalloc(profile->strings.strings.len, sizeof(*builds));
	bool *is_shared = xcalloc(count, sizeof(*is_shared));

	for (row_id id = 1; id < count; id++) {
		const struct image_row *image = profile_image(profile, id);
		struct build *build = &builds[image_id(image)];

		compare_sum(build, &build->layout_sum, image->layout_sum);
		compare_sum(build, &build->code_sum, image->code_sum);
		compare_sum(build, &build->dwarf_sum, image->dwarf_sum);
		compare_sum(build, &build->names_sum, image->names_sum);
	}
	for (row_id id = 1; id < count; id++) {
		string_id build_id = image_id(profile_image(profile, id));

		is_shared[id] = build_id && builds[build_id].is_shared;
	}
	return is_shared;
}
