/* Why code that was made at run time has no names. The recorder stores the runtime and the cause
 * with each such frame, so a report speaks only of the processes that it shows. */
#include "view/notes/quality.h"

#include "base/alloc.h"
#include "base/number.h"
#include "view/notes/sandbox.h"

struct jit_cause {
	uint32_t runtime;
	uint32_t gap;
};

static const char *const ways_to_a_map[] = {
	[JIT_OTHER] = "have its runtime write /tmp/perf-PID.map or a jitdump",
	[JIT_NODE] = "start node with --perf-basic-prof",
	[JIT_OPENJ9] = "start OpenJ9's java with -XX:+PerfTool",
	[JIT_DOTNET] = "start .NET with DOTNET_PerfMapEnabled=1",
	[JIT_ERLANG] = "start erl with +JPperf true",
	[JIT_WASMTIME] = "start wasmtime with --profile=perfmap",
};

static const char *const causes[] = {
	[JIT_GAP_NOT_LISTED] = "its runtime's map did not list it when it ran",
	[JIT_GAP_GONE] = "its process ended before prof could look for a map",
	[JIT_GAP_DENIED] = "the recorder was not allowed to look for its map",
	[JIT_GAP_NOT_A_FILE] = "what stands in the place of its map is no regular file; remove "
			       "that, and restart the process",
	[JIT_GAP_OTHER_OWNER] = "its map was not used, since it belongs to another user than the "
				"process; give it to the process's user with chown",
	[JIT_GAP_STALE] = "its map was not used, since it is older than the process",
	[JIT_GAP_TOO_LARGE] = "its map is too large to be read whole, and a part could give wrong "
			      "names; a process that is started anew begins a new map",
	[JIT_GAP_DAMAGED] = "its map is damaged",
	[JIT_GAP_STALLED] = "its map took too long to read; check the file system that holds it",
	[JIT_GAP_OVER_BUDGET] = "its container has more generated code, or more such processes, "
				"than the recorder keeps",
	[JIT_GAP_JVM_NOT_ASKED] = "record with --jvm-attach",
	[JIT_GAP_JVM_NOT_READY] = "its JVM could not be asked for them while it started or ended",
	[JIT_GAP_JVM_DISABLED] = "start java without -XX:+DisableAttachMechanism",
	[JIT_GAP_JVM_DENIED] =
		"--jvm-attach needs root or the JVM's user, and a writable /tmp in its container",
	[JIT_GAP_JVM_UNANSWERED] =
		"its JVM did not answer, for which it must run and have a writable /tmp",
	[JIT_GAP_JVM_REFUSED] = "its JVM refused; --jvm-attach needs HotSpot 17 or later, and in a "
				"user namespace the JVM's own user",
	[JIT_GAP_JVM_WROTE_NONE] = "its JVM wrote no map; give it a writable /tmp",
	[JIT_GAP_EARLY] = "they came in the first moments of a process or of the recording, while "
			  "prof still read its files",
	[JIT_GAP_INHERITED] = "only a process that it was forked from has a map, and that is not "
			      "proven to list the code as it was at the fork",
	[JIT_GAP_NOT_LEFT] = "perf.data holds none, and no map in /tmp is proven to be its "
			     "process's; use perf inject --jit, or record with prof",
};

/* A recording may be of a later prof, which knows more of both. */
static const char *text_of(const char *const *texts, size_t count, uint32_t number)
{
	return number < count ? texts[number] : NULL;
}

static void add_note(struct jit_cause cause, double percent, struct string_set *notes)
{
	const char *why = text_of(causes, COUNT_OF(causes), cause.gap);
	const char *way = text_of(ways_to_a_map, COUNT_OF(ways_to_a_map), cause.runtime);
	auto_buffer struct buffer note = { 0 };

	buffer_printf(&note, "JIT code has no names in %.1f%% of samples", percent);
	if (why)
		buffer_printf(&note, ": %s", why);
	if (cause.gap == JIT_GAP_NO_MAP || cause.gap == JIT_GAP_STALE)
		buffer_printf(&note, "%s %s", why ? ";" : ":",
		              way ? way : ways_to_a_map[JIT_OTHER]);
	buffer_put_byte(&note, '.');
	string_set_add(notes, buffer_text(&note));
}

/* A memfd that could not be read may hold an ordinary program, and not a runtime's code. */
bool image_lacks_jit_names(const struct image_row *image)
{
	return image->jit_gap &&
	       (image->gap == GAP_NONE || image->gap == GAP_GONE || image->gap == GAP_MALFORMED);
}

static bool has_jit_gaps(const struct profile *profile)
{
	for (row_id image = 1; image < profile_count(profile, TABLE_IMAGE); image++) {
		if (image_lacks_jit_names(profile_image(profile, image)))
			return true;
	}
	return false;
}

/* For each stack, the image of its innermost generated code, or 0. The time in a library that such
 * code calls lacks its owner just as much as the code's own. The caller frees the array. */
static row_id *innermost_jit_images(const struct profile *profile)
{
	row_id *images = xcalloc(profile_count(profile, TABLE_STACK), sizeof(*images));

	for (row_id id = 1; id < profile_count(profile, TABLE_STACK); id++) {
		const struct stack_row *stack = profile_stack(profile, id);
		row_id image = profile_frame(profile, stack->frame)->image;
		const struct image_row *row = profile_image(profile, image);

		images[id] = row->jit_gap || row->kind == IMAGE_ANONYMOUS ? image
		                                                          : images[stack->parent];
	}
	return images;
}

void quality_add_jit_gaps(const struct profile *profile, const struct filter *filter,
                          struct string_set *notes)
{
	if (!has_jit_gaps(profile))
		return;

	auto_free row_id *images = innermost_jit_images(profile);
	struct amount all = { 0 };
	struct tally gaps;

	tally_init(&gaps, sizeof(struct jit_cause));
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct image_row *image = profile_image(profile, images[it.sample.stack]);

		if (!filter_passes(filter, &it.sample))
			continue;
		all.samples += sample_count(&it.sample);
		/* Other notes tell of a sandbox, and why a VM's own facts did not name it. */
		if (image_lacks_jit_names(image) && !image_is_sandbox(profile, image) &&
		    !(image->language && it.sample.language_gap))
			tally_add(&gaps, &(struct jit_cause){ image->jit_runtime, image->jit_gap },
			          (struct amount){ .samples = sample_count(&it.sample) });
	}
	for (uint32_t i = 1; i < gaps.amounts.len; i++) {
		double percent = amount_percent(gaps.amounts.items[i], all);

		if (percent >= SIZEABLE_GAP_PERCENT)
			add_note(*(const struct jit_cause *)row_set_at(&gaps.keys, i), percent,
			         notes);
	}
	tally_deinit(&gaps);
}
