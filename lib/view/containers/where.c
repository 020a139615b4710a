#include "view/containers/where.h"

#include "base/alloc.h"
#include "view/names.h"

/* What the frames from the outermost down to one stack offer. Each is the stack that ends with such
 * a frame, or 0. All but the last are named. */
struct candidates {
	row_id own;           /* the user's innermost */
	row_id library_entry; /* the first below the user's last frame, if that has no name */
	row_id library;       /* the innermost */
	row_id runtime;       /* the first below all other code; the innermost if there is none */
	row_id user_mode;     /* the innermost frame outside the kernel */
	uint8_t language;
	bool is_in_language;
	bool own_is_main;
	bool follows_unnamed; /* the user's last frame has no name */
	bool follows_other;   /* there is a frame that is not the runtime's */
};

static void add_users_frame(struct candidates *so_far, row_id named, enum code_owner owner)
{
	so_far->follows_unnamed = !named;
	so_far->library_entry = 0;
	so_far->library = 0;
	if (named) {
		so_far->own = named;
		so_far->own_is_main = owner == OWNER_USER_MAIN;
	}
}

/* `named` is the stack, or 0 if its frame has no name. */
static void add_frame(struct candidates *so_far, row_id named, enum code_owner owner)
{
	if (owner == OWNER_RUNTIME) {
		if (named && !(so_far->runtime && so_far->follows_other))
			so_far->runtime = named;
		return;
	}
	so_far->runtime = 0;
	so_far->follows_other = true;
	if (owner != OWNER_LIBRARY) {
		add_users_frame(so_far, named, owner);
	} else if (named) {
		so_far->library = named;
		if (so_far->follows_unnamed && !so_far->library_entry)
			so_far->library_entry = named;
	}
}

/* In a stripped program the library function that it called is nearer to the work than whichever
 * of its own callers happens to be exported. `main` says little, so it comes late. */
static row_id choose(const struct candidates *found)
{
	if (found->library_entry)
		return found->library_entry;
	if (found->own && !found->own_is_main)
		return found->own;
	if (found->library)
		return found->library;
	if (found->runtime && (!found->own || found->follows_unnamed))
		return found->runtime;
	return found->own ? found->own : found->user_mode;
}

/* How an interpreter started up says nothing, unless the user's program embeds it. */
static void enter_language(struct candidates *so_far)
{
	if (!so_far->own || so_far->own_is_main)
		*so_far = (struct candidates){ 0 };
	so_far->is_in_language = true;
}

/* A library that is linked into a stripped program has unnamed functions there too. */
static bool is_inside_library(const struct profile *profile, const struct candidates *so_far,
                              row_id frame)
{
	row_id library = profile_stack(profile, so_far->library)->frame;

	return so_far->library && !frame_is_named(profile, frame) &&
	       profile_frame(profile, library)->image == profile_frame(profile, frame)->image;
}

/* The frames of one function have one owner. */
static enum code_owner cached_owner(const struct profile *profile, row_id frame, uint8_t *owners)
{
	row_id function = profile_frame(profile, frame)->function;

	if (!function || !owners[function])
		owners[function] = code_owner_of(profile, frame);
	return owners[function];
}

static void add_stack(const struct profile *profile, struct candidates *so_far, row_id id,
                      enum code_owner owner)
{
	row_id frame = profile_stack(profile, id)->frame;
	uint32_t language = profile_image(profile, profile_frame(profile, frame)->image)->language;
	bool is_interpreted = frame_is_interpreted(profile, frame);

	if (is_interpreted && !so_far->is_in_language)
		enter_language(so_far);
	if (language)
		so_far->language = (uint8_t)language;
	if (owner == OWNER_KERNEL)
		return;
	so_far->user_mode = id;
	/* Any function of a language says more than the C library below it. */
	if (owner == OWNER_RUNTIME && so_far->is_in_language && !is_interpreted)
		return;
	if (!is_inside_library(profile, so_far, frame))
		add_frame(so_far, frame_is_named(profile, frame) ? id : 0, owner);
}

struct where *where_of_stacks(const struct profile *profile)
{
	row_id count = profile_count(profile, TABLE_STACK);
	auto_free struct candidates *found = xcalloc(count, sizeof(*found));
	auto_free uint8_t *of_function = xcalloc(profile_count(profile, TABLE_FUNCTION), 1);
	auto_free uint8_t *of_frame = xcalloc(profile_count(profile, TABLE_FRAME), 1);
	struct where *wheres = xcalloc(count, sizeof(*wheres));

	for (row_id id = 1; id < count; id++) {
		const struct stack_row *stack = profile_stack(profile, id);
		uint8_t *owner = &of_frame[stack->frame];

		if (!*owner)
			*owner = cached_owner(profile, stack->frame, of_function);
		found[id] = found[stack->parent];
		add_stack(profile, &found[id], id, *owner);
		wheres[id] = (struct where){ found[id].user_mode ? choose(&found[id]) : id,
			                     found[id].language };
	}
	return wheres;
}

uint64_t where_identity(const struct profile *profile, row_id frame)
{
	const struct frame_row *row = profile_frame(profile, frame);
	const struct image_row *image = profile_image(profile, row->image);

	return (uint64_t)profile_function(profile, row->function)->name << 32 | image->path;
}

void where_put_name(const struct profile *profile, row_id frame, struct buffer *out)
{
	if (frame_is_named(profile, frame)) {
		name_frame(profile, frame, out);
		return;
	}
	buffer_put_text(out, "unnamed code in ");
	name_image(profile, profile_frame(profile, frame)->image, out);
}

void where_put_origin(const struct profile *profile, row_id frame, struct buffer *out)
{
	const struct frame_row *row = profile_frame(profile, frame);
	enum code_owner owner = code_owner_of(profile, frame);

	if (!frame_is_named(profile, frame))
		return;
	if (frame_is_interpreted(profile, frame) && profile_line(profile, row->line)->line) {
		buffer_put_byte(out, ' ');
		name_source_line(profile, frame, out);
	} else if (owner == OWNER_KERNEL) {
		buffer_put_text(out, " (kernel)");
	} else if (owner < OWNER_USER) {
		buffer_put_text(out, " (");
		name_image(profile, row->image, out);
		buffer_put_byte(out, ')');
	}
}
