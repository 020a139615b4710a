/* Why samples of an interpreter or a VM lack their language's frames. The recorder stores the cause
 * with each such sample, and the release with the interpreter's file and a VM's generated code. */
#include "view/notes/quality.h"

#include <string.h>

#include "base/alloc.h"
#include "base/number.h"

/* Every recording begins with a few such samples. */
#define SIZEABLE_EARLY_PERCENT 10.0

struct language_cause {
	uint32_t gap;
	uint32_t language;
	string_id release;
};

static const char *const known_builds[] = {
	[LANGUAGE_PYTHON] = "prof reads CPython 3.8 to 3.14, in release builds that have the GIL",
	[LANGUAGE_RUBY] = "prof reads Ruby 3.1 to 3.4",
	[LANGUAGE_PHP] = "prof reads PHP 7.4 to 8.5, in release builds without thread safety",
	[LANGUAGE_JAVA] = "prof reads HotSpot 8 to 25; for another, record with --jvm-attach",
	[LANGUAGE_JS] = "prof reads Node 18 to 24; start another with --perf-basic-prof",
};

static const char *const causes[] = {
	[LANGUAGE_GAP_DENIED] =
		"its functions need bpf(), which was refused; record with CAP_SYS_ADMIN, or with "
		"CAP_BPF and CAP_PERFMON (before Linux 5.11, CAP_SYS_RESOURCE too), or with "
		"--sampler ptrace",
	[LANGUAGE_GAP_KERNEL] = "its functions need Linux 5.7 or later, with BPF for perf events, "
				"or --sampler ptrace",
	[LANGUAGE_GAP_EVENT] = "probes and tracepoints cannot take its functions",
	[LANGUAGE_GAP_EARLY] = "they came in the first moments of a process or of the recording",
	[LANGUAGE_GAP_UNREADABLE] =
		"its frames could not be read, or were not laid out as in an ordinary build",
	[LANGUAGE_GAP_NO_ROOT] = "it is stripped, and its VM was not found in its memory, where "
				 "prof can look only with CAP_SYS_PTRACE",
	[LANGUAGE_GAP_SHORTAGE] = "the recorder lacked memory or descriptors, or followed too many "
				  "processes; record fewer with -p or -G",
	[LANGUAGE_GAP_NO_MEMORY] = "its functions are read from its memory, which was refused; "
				   "record with CAP_SYS_PTRACE",
	[LANGUAGE_GAP_CHANGED] = "its code could have been replaced before prof read it, as while "
				 "classes are unloaded or a process ends",
	[LANGUAGE_GAP_YOUNG] = "its collector moves new functions, which can only be named with "
			       "bpf() or --sampler ptrace; see prof check",
};

/* A recording may be of a later prof, which knows more of both. */
static const char *why(struct language_cause cause)
{
	if (cause.gap == LANGUAGE_GAP_UNKNOWN_BUILD)
		return cause.language < COUNT_OF(known_builds) ? known_builds[cause.language]
		                                               : NULL;
	return cause.gap < COUNT_OF(causes) ? causes[cause.gap] : NULL;
}

static bool is_partial(uint32_t gap)
{
	return gap == LANGUAGE_GAP_CHANGED || gap == LANGUAGE_GAP_YOUNG;
}

static void add_note(const struct profile *profile, struct language_cause cause, double percent,
                     bool off_cpu, struct string_set *notes)
{
	auto_buffer struct buffer note = { 0 };

	buffer_printf(&note, "%s %s in %.1f%% of %s%s%s.",
	              cause.release ? profile_string(profile, cause.release) : "An interpreter",
	              is_partial(cause.gap) ? "has frames without names" : "has only native frames",
	              percent, off_cpu ? "the waiting time" : "samples", why(cause) ? ": " : "",
	              why(cause) ? why(cause) : "");
	string_set_add(notes, buffer_text(&note));
}

static bool has_interpreters(const struct profile *profile)
{
	for (row_id image = 1; image < profile_count(profile, TABLE_IMAGE); image++) {
		if (profile_image(profile, image)->release)
			return true;
	}
	return false;
}

/* For each stack, the image of its outermost frame in an interpreter, or 0. The caller frees it. */
static row_id *list_interpreters(const struct profile *profile)
{
	row_id *images = xcalloc(profile_count(profile, TABLE_STACK), sizeof(*images));

	for (row_id id = 1; id < profile_count(profile, TABLE_STACK); id++) {
		const struct stack_row *stack = profile_stack(profile, id);
		row_id image = profile_frame(profile, stack->frame)->image;

		images[id] = images[stack->parent] || !profile_image(profile, image)->release
		                     ? images[stack->parent]
		                     : image;
	}
	return images;
}

/* What one pass over the samples finds. */
struct findings {
	struct amount all;
	struct tally gaps;       /* by struct language_cause */
	bool *has_hidden_frames; /* for each image */
};

static void examine_samples(const struct profile *profile, const struct filter *filter,
                            struct findings *found)
{
	auto_free row_id *images = list_interpreters(profile);

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct image_row *image = profile_image(profile, images[it.sample.stack]);
		struct language_cause cause = { (uint32_t)it.sample.language_gap, image->language,
			                        image->release };
		struct amount amount = { sample_count(&it.sample),
			                 .weight = filter->off_cpu ? (double)it.sample.weight : 0 };

		if (!filter_passes(filter, &it.sample))
			continue;
		amount_add(&found->all, amount);
		if (cause.gap)
			tally_add(&found->gaps, &cause, amount);
		if (frame_is_interpreted(profile, filter_frame_of(filter, &it.sample)))
			found->has_hidden_frames[images[it.sample.stack]] = true;
	}
}

static void add_gaps(const struct profile *profile, const struct findings *found, bool off_cpu,
                     struct string_set *notes)
{
	for (uint32_t i = 1; i < found->gaps.amounts.len; i++) {
		const struct language_cause *cause = row_set_at(&found->gaps.keys, i);
		double percent = amount_percent(found->gaps.amounts.items[i], found->all);

		if (percent >= (cause->gap == LANGUAGE_GAP_EARLY ? SIZEABLE_EARLY_PERCENT
		                                                 : SIZEABLE_GAP_PERCENT))
			add_note(profile, *cause, percent, off_cpu, notes);
	}
}

/* As "libpython3.11.so" and "php-fpm" are, and a program that merely links one in is not. */
static bool is_named_for_language(const struct profile *profile, row_id image)
{
	const struct image_row *row = profile_image(profile, image);
	auto_buffer struct buffer name = { 0 };

	name_image(profile, image, &name);
	return row->language == LANGUAGE_JAVA || row->kind == IMAGE_ANONYMOUS ||
	       strstr(buffer_text(&name),
	              row->language == LANGUAGE_JS ? "node" : language_name(row->language));
}

/* Nothing tells such a program's own functions from its interpreter's, so they are hidden too. */
static void add_hosts(const struct profile *profile, const struct findings *found,
                      struct string_set *notes)
{
	for (row_id image = 1; image < profile_count(profile, TABLE_IMAGE); image++) {
		auto_buffer struct buffer note = { 0 };

		if (!found->has_hidden_frames[image] || is_named_for_language(profile, image))
			continue;
		name_image(profile, image, &note);
		buffer_printf(&note,
		              " has %s linked in, so its own C functions count for their callers "
		              "in that language; --native shows them.",
		              profile_string(profile, profile_image(profile, image)->release));
		string_set_add(notes, buffer_text(&note));
	}
}

void quality_add_language_gaps(const struct profile *profile, const struct filter *filter,
                               struct string_set *notes)
{
	if (!has_interpreters(profile))
		return;

	struct findings found = { .has_hidden_frames = xcalloc(profile_count(profile, TABLE_IMAGE),
		                                               sizeof(bool)) };

	tally_init(&found.gaps, sizeof(struct language_cause));
	examine_samples(profile, filter, &found);
	add_gaps(profile, &found, filter->off_cpu, notes);
	add_hosts(profile, &found, notes);
	tally_deinit(&found.gaps);
	free(found.has_hidden_frames);
}
