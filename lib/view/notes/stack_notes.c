/* Why stacks are not whole, and what would make them so. A sample's cause comes from how its walk
 * ended, how its event took stacks, and the code in which it ended. A cause has advice only where
 * following it removes that cause, so none names an option that was in force. */
#include "base/alloc.h"
#include "view/names.h"
#include "view/notes/quality.h"
#include "view/notes/sandbox.h"

enum cause {
	CAUSE_NONE,
	CAUSE_SMALL_COPY,
	CAUSE_UNKNOWN_COPY,
	CAUSE_CAPPED_COPY,
	CAUSE_LARGEST_COPY,
	CAUSE_OUT_OF_REACH,
	CAUSE_FILE_WITHOUT_RULES,
	CAUSE_GENERATED_CODE,
	CAUSE_SANDBOX,
	CAUSE_JVM_UNFRAMED,
	CAUSE_UNREAD_FILE,
	CAUSE_UNKNOWN_MAPPING,
	CAUSE_WRONG_RULE,
	CAUSE_NO_COPY,
	CAUSE_NO_CHAIN,
	CAUSE_NEEDS_STOP,
	CAUSE_TOO_DEEP,
	CAUSE_BEYOND_LBR,
	CAUSE_TOO_SLOW,
	CAUSE_GO_UNFRAMED,
	CAUSE_UNPROVEN,
	CAUSE_ONLY_FRAME_POINTERS,
	CAUSE_32_BITS,
	CAUSE_STACKS_OFF,
	CAUSE_NOT_GIVEN,
	CAUSE_COUNT,
};

static const struct {
	const char *text;   /* follows "N% of stacks" */
	const char *advice; /* or NULL */
	bool names_file;    /* the one in which most of them end */
} causes[CAUSE_COUNT] = {
	[CAUSE_SMALL_COPY] = { "are deeper than the copy taken of them",
	                       "record with --call-graph dwarf,65528" },
	[CAUSE_UNKNOWN_COPY] = { "are deeper than the copy taken of them, or go on in another "
	                         "stack",
	                         "unless that copy was the largest, record with --call-graph "
	                         "dwarf,65528" },
	[CAUSE_CAPPED_COPY] = { "are deeper than the copy that the rings had room for" },
	[CAUSE_LARGEST_COPY] = { "are deeper than the largest copy that the kernel takes" },
	[CAUSE_OUT_OF_REACH] = { "go on where no copy reaches, as on another stack or beyond a "
	                         "large frame" },
	[CAUSE_FILE_WITHOUT_RULES] = { "end in code with no unwind rules",
	                               "compile that code with -fasynchronous-unwind-tables, or if "
	                               "it is assembly, add .cfi directives",
	                               true },
	[CAUSE_GENERATED_CODE] = { "end in generated code that keeps no frame pointer" },
	[CAUSE_SANDBOX] = { "end in code that gVisor hides" },
	[CAUSE_JVM_UNFRAMED] = { "end in Java code that keeps no frame pointer",
	                         "start java with -XX:+PreserveFramePointer" },
	[CAUSE_UNREAD_FILE] = { "end in a file that could not be read", NULL, true },
	[CAUSE_UNKNOWN_MAPPING] = { "end in no mapping that the recorder saw" },
	[CAUSE_WRONG_RULE] = { "end where an unwind rule led to no caller", NULL, true },
	[CAUSE_NO_COPY] = { "could not be copied by the kernel, as in an exec, an exit or a page "
	                    "fault" },
	[CAUSE_NO_CHAIN] = { "lack their user part, which was left out or lost" },
	[CAUSE_NEEDS_STOP] = { "are of threads that slept from before the recording, and were not "
	                       "read in full",
	                       "prof threads shows them whole" },
	[CAUSE_TOO_DEEP] = { "have more frames than the recorder keeps" },
	[CAUSE_BEYOND_LBR] = { "have more callers than the CPU's LBR held",
	                       "record with --call-graph dwarf" },
	[CAUSE_TOO_SLOW] = { "have unwind tables that take too many steps to follow",
	                     "--call-graph fp needs no tables" },
	[CAUSE_GO_UNFRAMED] = { "lack one caller, where Go switches stacks",
	                        "build with Go 1.21 or later" },
	[CAUSE_UNPROVEN] = { "follow a frame pointer that may have skipped a caller" },
	[CAUSE_ONLY_FRAME_POINTERS] = { "follow frame pointers alone, and may lack callers",
	                                "--call-graph dwarf checks them in 64-bit programs" },
	[CAUSE_32_BITS] = { "follow frame pointers alone, as in all 32-bit programs, and may lack "
	                    "callers" },
	[CAUSE_STACKS_OFF] = { "were not recorded", "record with --call-graph dwarf" },
	[CAUSE_NOT_GIVEN] = { "were not recorded, since their source gives none" },
};

/* The key of a tally. */
struct ending {
	uint32_t cause;
	string_id path; /* 0 unless the cause names a file */
};

static enum cause cause_of_exhausted_copy(const struct event_row *event)
{
	if (!event_takes_copies(event))
		return CAUSE_UNKNOWN_COPY;
	if (event->stack_bytes >= MAX_STACK_BYTES)
		return CAUSE_LARGEST_COPY;
	return event->stack_method == METHOD_CAPPED_COPY ? CAUSE_CAPPED_COPY : CAUSE_SMALL_COPY;
}

static enum cause cause_of_no_walk(const struct event_row *event)
{
	bool was_off = event->stack_method == METHOD_NONE || event->stack_method == METHOD_UNKNOWN;

	return was_off && event->unit != UNIT_BRANCH ? CAUSE_STACKS_OFF : CAUSE_NOT_GIVEN;
}

/* A JIT may keep its code in a file too, but not in one that is ELF. */
static bool is_compiled_file(const struct image_row *image)
{
	return image->kind == IMAGE_FILE && (image->gap == GAP_NONE || image->gap == GAP_STRIPPED);
}

/* `image` holds the outermost frame that the walk reached. */
static enum cause cause_of(const struct profile *profile, const struct sample *sample,
                           const struct image_row *image)
{
	const struct event_row *event = profile_event(profile, sample->event);

	if (sample->walk_end != WALK_NOT_TRIED && image_is_sandbox(profile, image))
		return CAUSE_SANDBOX;
	switch (sample->walk_end) {
	case WALK_COPY_EXHAUSTED:
		return cause_of_exhausted_copy(event);
	case WALK_OUT_OF_REACH:
		return CAUSE_OUT_OF_REACH;
	case WALK_NO_RULE:
		return is_compiled_file(image) ? CAUSE_FILE_WITHOUT_RULES : CAUSE_GENERATED_CODE;
	case WALK_JVM_UNFRAMED:
		return CAUSE_JVM_UNFRAMED;
	case WALK_IMAGE_MISSING:
		return image->kind == IMAGE_FILE ? CAUSE_UNREAD_FILE : CAUSE_UNKNOWN_MAPPING;
	case WALK_NO_PROGRESS:
		return CAUSE_WRONG_RULE;
	case WALK_NO_COPY:
		return event->stack_method == METHOD_FRAME_POINTERS ||
		                       event->stack_method == METHOD_LBR
		               ? CAUSE_NO_CHAIN
		               : CAUSE_NO_COPY;
	case WALK_NEEDS_STOP:
		return CAUSE_NEEDS_STOP;
	case WALK_TOO_DEEP:
		return event->stack_method == METHOD_LBR ? CAUSE_BEYOND_LBR : CAUSE_TOO_DEEP;
	case WALK_TOO_SLOW:
		return CAUSE_TOO_SLOW;
	case WALK_GO_UNFRAMED:
		return CAUSE_GO_UNFRAMED;
	case WALK_UNPROVEN:
		return CAUSE_UNPROVEN;
	case WALK_FRAME_POINTERS:
		return event_takes_copies(event) ? CAUSE_32_BITS : CAUSE_ONLY_FRAME_POINTERS;
	case WALK_NOT_TRIED:
		return cause_of_no_walk(event);
	default:
		return CAUSE_NONE;
	}
}

/* For each stack, the image of its outermost native frame. A stack's row comes after its parent's.
 */
static row_id *list_outermost_images(const struct profile *profile)
{
	row_id *images = xcalloc(profile_count(profile, TABLE_STACK), sizeof(*images));

	for (row_id id = 1; id < profile_count(profile, TABLE_STACK); id++) {
		const struct stack_row *stack = profile_stack(profile, id);

		images[id] = images[stack->parent] || frame_is_interpreted(profile, stack->frame)
		                     ? images[stack->parent]
		                     : profile_frame(profile, stack->frame)->image;
	}
	return images;
}

/* Without stacks, a sample still has the interpreted function that it served. */
static bool has_native_caller(const struct profile *profile, row_id stack)
{
	row_id parent = profile_stack(profile, stack)->parent;

	return parent && !frame_is_interpreted(profile, profile_stack(profile, parent)->frame);
}

/* Text and pprof bring callers that no walk of ours found. */
static bool has_given_stacks(const struct query *query)
{
	if (query->stacks[STACKS_NOT_TRIED] < query->samples)
		return false;
	for (row_id stack = 1; stack < profile_count(query->profile, TABLE_STACK); stack++) {
		if (has_native_caller(query->profile, stack))
			return true;
	}
	return false;
}

static bool is_given_stack(const struct profile *profile, const struct sample *sample)
{
	return sample->walk_end == WALK_NOT_TRIED && has_native_caller(profile, sample->stack);
}

static void tally_endings(const struct query *query, struct tally *endings)
{
	const struct profile *profile = query->profile;
	auto_free row_id *images = list_outermost_images(profile);

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct sample *sample = &it.sample;

		if (stack_kind_of(sample) == STACKS_WHOLE || is_given_stack(profile, sample) ||
		    !filter_passes(query->filter, sample))
			continue;

		const struct image_row *image = profile_image(profile, images[sample->stack]);
		enum cause cause = cause_of(profile, sample, image);
		struct ending ending = { cause, causes[cause].names_file ? image->path : 0 };

		tally_add(endings, &ending, (struct amount){ .samples = sample_count(sample) });
	}
}

struct cause_total {
	uint64_t samples;
	string_id path; /* of the file with the most of them */
	uint64_t samples_in_path;
};

static struct cause_total total_of(const struct tally *endings, enum cause cause)
{
	struct cause_total total = { 0 };

	for (uint32_t i = 0; i < endings->amounts.len; i++) {
		const struct ending *ending = row_set_at(&endings->keys, i);
		uint64_t samples = ending->cause == cause ? endings->amounts.items[i].samples : 0;

		total.samples += samples;
		if (samples > total.samples_in_path) {
			total.path = ending->path;
			total.samples_in_path = samples;
		}
	}
	return total;
}

static double percent_of(const struct query *query, uint64_t samples)
{
	return amount_percent((struct amount){ .samples = samples },
	                      (struct amount){ .samples = query->samples });
}

static void add_note(const struct query *query, enum cause cause, struct cause_total total,
                     struct string_set *notes)
{
	auto_buffer struct buffer note = { 0 };

	buffer_printf(&note, "%.1f%% of stacks %s", percent_of(query, total.samples),
	              causes[cause].text);
	if (total.path) {
		buffer_put_text(&note, " (");
		name_path(profile_string(query->profile, total.path), &note);
		buffer_put_text(&note,
		                total.samples_in_path < total.samples ? " and others)" : ")");
	}
	if (causes[cause].advice)
		buffer_printf(&note, ": %s", causes[cause].advice);
	buffer_put_byte(&note, '.');
	string_set_add(notes, buffer_text(&note));
}

void quality_add_stacks(const struct query *query, struct string_set *notes)
{
	uint64_t not_whole = query->samples - query->stacks[STACKS_WHOLE];
	struct tally endings;

	if (percent_of(query, not_whole) < SIZEABLE_GAP_PERCENT || has_given_stacks(query))
		return;
	tally_init(&endings, sizeof(struct ending));
	tally_endings(query, &endings);
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		struct cause_total total = total_of(&endings, cause);

		if (percent_of(query, total.samples) >= SIZEABLE_GAP_PERCENT)
			add_note(query, cause, total, notes);
	}
	tally_deinit(&endings);
}
