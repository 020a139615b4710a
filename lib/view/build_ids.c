#include "view/build_ids.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "model/builds.h"

bool *build_ids_find_hits(const struct profile *profile, const struct filter *filter)
{
	row_id stack_count = profile_count(profile, TABLE_STACK);
	auto_free bool *stack_is_hit = xcalloc(stack_count, sizeof(bool));
	bool *image_is_hit = xcalloc(profile_count(profile, TABLE_IMAGE), sizeof(bool));

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		if (filter_passes(filter, &it.sample))
			stack_is_hit[it.sample.stack] = true;
	}
	/* A parent precedes its children, so one pass backwards reaches every caller. */
	for (row_id id = stack_count - 1; id > 0; id--) {
		const struct stack_row *stack = profile_stack(profile, id);

		if (!stack_is_hit[id])
			continue;
		stack_is_hit[stack->parent] = true;
		image_is_hit[profile_frame(profile, stack->frame)->image] = true;
	}
	return image_is_hit;
}

void build_ids_write(const struct profile *profile, const struct filter *filter, FILE *out)
{
	auto_free bool *is_hit = build_ids_find_hits(profile, filter);
	auto_buffer struct buffer line = { 0 };
	struct string_set lines;

	string_set_init(&lines);
	for (row_id id = 1; id < profile_count(profile, TABLE_IMAGE); id++) {
		const struct image_row *image = profile_image(profile, id);

		if (!is_hit[id] || !image_id(image))
			continue;
		line.len = 0;
		escape_for_terminal(&line, profile_string(profile, image_id(image)));
		buffer_put_byte(&line, ' ');
		escape_for_terminal(&line, profile_string(profile, image->path));
		buffer_put_byte(&line, '\n');
		string_set_add(&lines, buffer_text(&line));
	}
	vec_each(text, &lines.strings)
		fputs(*text, out);
	string_set_deinit(&lines);
}
