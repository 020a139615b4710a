#include "lang/source_stack.h"

void source_stack_clear(struct source_stack *stack)
{
	stack->frames.len = stack->roles.len = stack->first_unplaced = stack->end_unplaced = 0;
	stack->gap = LANGUAGE_GAP_NONE;
	stack->vm = NULL;
}

void source_stack_deinit(struct source_stack *stack)
{
	vec_free(&stack->frames);
	vec_free(&stack->roles);
}

static string_id add_or_unknown(struct profile *profile, struct buffer *text)
{
	string_id id = profile_add_string(profile, text->len ? buffer_text(text) : UNKNOWN_NAME);

	text->len = 0;
	return id;
}

row_id source_frame_row(struct profile *profile, const struct source_frame *source)
{
	const struct chain_frame *frame = source->frame;
	bool is_named = frame && !chain_frame_is_unnamed(frame);
	auto_buffer struct buffer text = { 0 };
	struct line_row line = { .line = source->line };

	if (is_named)
		chain_text_put(frame->texts[TEXT_FILE], &text);
	else if (source->file)
		buffer_put_text(&text, source->file);
	line.file = add_or_unknown(profile, &text);
	if (is_named)
		source->kind->name(frame, source->details, &text);
	else if (source->name)
		buffer_put_text(&text, source->name);
	line.function = add_or_unknown(profile, &text);

	struct image_row image = { .kind = IMAGE_SOURCE,
		                   .path = line.file,
		                   .language = source->kind->language };
	struct frame_row row = { .image = profile_add_image(profile, image),
		                 .line = profile_add_line(profile, line) };

	row.function = profile_add_function(
		profile, (struct function_row){ .image = row.image, .name = line.function });
	return profile_add_frame(profile, row);
}
