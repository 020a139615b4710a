#include "load/interpreter_frames.h"

#include <string.h>

#include "base/number.h"
#include "load/rewrite.h"
#include "view/names.h"

#define COLLECTOR_NAME "[gc]"

/* The functions that collect garbage. Only PHP exports one, so the others need a symbol table. */
static const struct {
	enum language_id language;
	const char *name;
} collectors[] = {
	{ LANGUAGE_PYTHON, "collect" },
	{ LANGUAGE_PYTHON, "gc_collect_main" },
	{ LANGUAGE_PYTHON, "gc_collect_region" },
	{ LANGUAGE_PYTHON, "_PyGC_Collect" },
	{ LANGUAGE_RUBY, "gc_start" },
	{ LANGUAGE_RUBY, "gc_continue" },
	{ LANGUAGE_RUBY, "gc_rest" },
	{ LANGUAGE_RUBY, "gc_marks_continue" },
	{ LANGUAGE_RUBY, "gc_marks_rest" },
	{ LANGUAGE_RUBY, "gc_mark_stacked_objects_incremental" },
	{ LANGUAGE_RUBY, "gc_sweep_continue" },
	{ LANGUAGE_RUBY, "gc_sweep_step" },
	{ LANGUAGE_PHP, "zend_gc_collect_cycles" },
	{ LANGUAGE_JS, "_ZN2v88internal4Heap14CollectGarbageE" },
	{ LANGUAGE_JS, "_ZN2v88internal18IncrementalMarking4StepE" },
};

/* What is known at a stack's innermost frame. */
struct context {
	uint32_t language; /* of the nearest interpreted frame, if there is one */
	bool is_collecting;
};

/* A compiler's copy of a function has a suffix that begins with a dot. The parameters in a C++ name
 * change between releases. */
static bool is_collector(const struct profile *profile, const struct frame_row *frame,
                         uint32_t language)
{
	struct cursor name = cur_of_text(
		profile_string(profile, profile_function(profile, frame->function)->name));
	struct cursor stem = cur_until(&name, '.');

	for (size_t i = 0; i < COUNT_OF(collectors); i++) {
		struct cursor rest = stem;

		if (collectors[i].language == language && cur_accept(&rest, collectors[i].name) &&
		    (!rest.left || language == LANGUAGE_JS))
			return true;
	}
	return false;
}

static row_id add_collector(struct profile *profile, uint32_t language)
{
	string_id name = profile_add_string(profile, COLLECTOR_NAME);
	row_id image = profile_add_image(
		profile,
		(struct image_row){ .kind = IMAGE_SOURCE, .path = name, .language = language });
	row_id function = profile_add_function(
		profile, (struct function_row){ .image = image, .name = name });

	return profile_add_frame(profile,
	                         (struct frame_row){ .image = image, .function = function });
}

/* Ruby and PHP compile hot functions, and that code stands in for their evaluators. */
static bool is_compiled_by(const struct profile *profile, row_id frame, uint32_t language)
{
	return (language == LANGUAGE_RUBY || language == LANGUAGE_PHP) &&
	       !frame_is_named(profile, frame) &&
	       profile_image(profile, profile_frame(profile, frame)->image)->kind ==
	               IMAGE_ANONYMOUS;
}

/* The frame to show, or 0. `context` comes as the caller's. */
static row_id shown_frame(struct profile *profile, const struct stack_row *stack,
                          struct context *context)
{
	row_id id = stack->frame;
	const struct frame_row *frame = profile_frame(profile, id);
	const struct image_row *image = profile_image(profile, frame->image);

	if (image->kind == IMAGE_SOURCE) {
		*context = (struct context){ image->language, false };
		return id;
	}
	/* Of a VM's generated code, only what it could not explain stays. */
	if (image->kind == IMAGE_ANONYMOUS && image->language)
		return image->jit_gap || !stack->parent ? id : 0;
	if (!context->language)
		return id;
	if (image->language != context->language)
		return frame->is_unplaced || is_compiled_by(profile, id, context->language) ? 0
		                                                                            : id;
	if (context->is_collecting || frame->is_unplaced ||
	    !is_collector(profile, frame, context->language))
		return 0;
	context->is_collecting = true;
	return add_collector(profile, context->language);
}

static bool has_source_files(const struct profile *profile)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_IMAGE); id++) {
		if (profile_image(profile, id)->kind == IMAGE_SOURCE)
			return true;
	}
	return false;
}

/* For each stack, what its innermost frame becomes, or 0. The caller frees the result. */
static row_id *list_shown_frames(struct profile *profile)
{
	row_id count = profile_count(profile, TABLE_STACK);
	auto_free struct context *contexts = xcalloc(count, sizeof(*contexts));
	row_id *shown = xcalloc(count, sizeof(*shown));

	for (row_id id = 1; id < count; id++) {
		const struct stack_row *stack = profile_stack(profile, id);

		contexts[id] = contexts[stack->parent];
		shown[id] = shown_frame(profile, stack, &contexts[id]);
	}
	return shown;
}

static row_id push_if_shown(void *frames, struct profile *profile, row_id old, row_id parent,
                            struct row_set *stacks)
{
	struct stack_row shown = { parent, ((const row_id *)frames)[old] };

	return shown.frame || !profile_stack(profile, old)->frame ? row_set_add(stacks, &shown)
	                                                          : parent;
}

void interpreter_frames_hide(struct profile *profile)
{
	if (!has_source_files(profile))
		return;

	auto_free row_id *frames = list_shown_frames(profile);

	rewrite_stacks(profile, push_if_shown, frames);
}

row_id *interpreter_frames_innermost_shown(struct profile *profile)
{
	row_id *shown = list_shown_frames(profile);

	for (row_id id = 1; id < profile_count(profile, TABLE_STACK); id++) {
		if (!shown[id])
			shown[id] = shown[profile_stack(profile, id)->parent];
	}
	return shown;
}

static bool has_namesake(const struct profile *profile, row_id image, const struct profile *other)
{
	auto_buffer struct buffer wanted = { 0 };
	auto_buffer struct buffer name = { 0 };

	name_image(profile, image, &wanted);
	for (row_id id = 1; id < profile_count(other, TABLE_IMAGE); id++) {
		name.len = 0;
		name_image(other, id, &name);
		if (strcmp(buffer_text(&name), buffer_text(&wanted)) == 0)
			return true;
	}
	return false;
}

/* Older recordings do not say which of their files are interpreters. */
bool interpreter_frames_are_one_sided(const struct profile *profile, const struct profile *other)
{
	if (!has_source_files(profile) || has_source_files(other))
		return false;
	for (row_id id = 1; id < profile_count(profile, TABLE_IMAGE); id++) {
		if (profile_image(profile, id)->release && has_namesake(profile, id, other))
			return true;
	}
	return false;
}
