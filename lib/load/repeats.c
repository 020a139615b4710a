/* Samples have no serial number, and one recording can hold equal ones: a loop takes the same
 * branch many times within one timestamp. So of each kind of sample, as many stay as the part
 * with the most of them has. The largest part goes first and keeps all of its samples, for
 * branches of one timestamp have no order but their place in the log.
 *
 * Folded text has neither times nor a run, and two profiles of one program share most of their
 * stacks. Such a part is a repeat only if all of it equals another part. */
#include "load/repeats.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/sort.h"

/* Bounds the memory of a comparison. More samples than this take several rounds. */
#define SAMPLES_PER_ROUND (1U << 21)

/* What makes two samples the same one. Names and callers are left out, for a perf.data gets them
 * from the files of the machine that reads it, and may have been merged on another. */
struct identity {
	uint64_t time;
	uint64_t off;        /* of the sampled instruction, or of a branch's target */
	uint64_t source_off; /* of a branch */
	row_id host;
	row_id event;
	uint32_t tid;
	uint32_t cpu;
};

/* Of the samples with one identity. */
struct copies {
	uint32_t kept;
	uint32_t seen; /* in `part` */
	const struct part *part;
};

struct comparison {
	struct profile *profile;
	const bool *is_suspect;
	VEC(struct part *) parts; /* the largest first */
	bool *is_repeat;          /* for each sample of the log; NULL until one is */
};

/* One share of the samples, chosen by their time. */
struct round {
	uint64_t number;
	uint64_t total;
	struct row_set identities;
	VEC(struct copies) copies; /* for each identity */
};

static void mark_repeat(struct comparison *comparison, struct part *part, uint64_t index,
                        const struct sample *sample)
{
	if (!comparison->is_repeat)
		comparison->is_repeat = xcalloc(comparison->profile->samples.len, sizeof(bool));
	comparison->is_repeat[part->first + index] = true;
	part->repeats += sample_count(sample);
}

static row_id host_of(const struct profile *profile, const struct sample *sample)
{
	return profile_container(profile, profile_task(profile, sample->task)->container)->host;
}

/* 0 in the kernel, whose offsets depend on whether its names were at hand. */
static uint64_t user_off_of(const struct profile *profile, row_id stack)
{
	const struct frame_row *frame =
		profile_frame(profile, profile_stack(profile, stack)->frame);
	uint32_t kind = profile_image(profile, frame->image)->kind;

	return kind == IMAGE_KERNEL || kind == IMAGE_MODULE ? 0 : frame->off;
}

static struct identity identity_of(const struct profile *profile, const struct sample *sample)
{
	struct identity identity = {
		.time = sample->time,
		.off = user_off_of(profile, sample->stack),
		.host = host_of(profile, sample),
		.event = sample->event,
		.tid = profile_task(profile, sample->task)->tid,
		.cpu = sample->cpu,
	};

	if (profile_event(profile, sample->event)->unit == UNIT_BRANCH)
		identity.source_off =
			user_off_of(profile, profile_stack(profile, sample->stack)->parent);
	return identity;
}

/* Counts the sample. False if earlier parts have given as many of its kind as this one has now. */
static bool is_new(struct round *round, const struct part *part, struct identity identity)
{
	uint32_t index = row_set_add(&round->identities, &identity);

	while (round->copies.len <= index)
		vec_push(&round->copies, (struct copies){ 0 });

	struct copies *copies = &round->copies.items[index];

	copies->seen = copies->part == part ? copies->seen + 1 : 1;
	copies->part = part;
	if (copies->seen <= copies->kept)
		return false;
	copies->kept++;
	return true;
}

static void compare_part(struct comparison *comparison, struct round *round, struct part *part)
{
	const struct profile *profile = comparison->profile;
	struct sample_iter it = part_iter(profile, part);

	for (uint64_t i = 0; i < part->count && sample_next(&it); i++) {
		if (hash_mix(0, it.sample.time) % round->total == round->number &&
		    comparison->is_suspect[host_of(profile, &it.sample)] &&
		    !is_new(round, part, identity_of(profile, &it.sample)))
			mark_repeat(comparison, part, i, &it.sample);
	}
}

static void compare_suspect_runs(struct comparison *comparison)
{
	uint64_t total = 1 + comparison->profile->samples.len / SAMPLES_PER_ROUND;

	for (uint64_t number = 0; number < total; number++) {
		struct round round = { .number = number, .total = total };

		row_set_init(&round.identities, sizeof(struct identity));
		vec_each(part, &comparison->parts) {
			if ((*part)->has_spans)
				compare_part(comparison, &round, *part);
		}
		row_set_deinit(&round.identities);
		vec_free(&round.copies);
	}
}

/* The parts are of one length. */
static bool have_same_samples(const struct profile *profile, const struct part *a,
                              const struct part *b)
{
	struct sample_iter in_a = part_iter(profile, a);
	struct sample_iter in_b = part_iter(profile, b);

	for (uint64_t i = 0; i < a->count && sample_next(&in_a) && sample_next(&in_b); i++) {
		if (memcmp(&in_a.sample, &in_b.sample, sizeof(struct sample)) != 0)
			return false;
	}
	return true;
}

static bool copies_earlier_part(const struct comparison *comparison, size_t at)
{
	struct part *const *parts = comparison->parts.items;

	for (size_t i = at; i-- > 0 && parts[i]->count == parts[at]->count;) {
		if (have_same_samples(comparison->profile, parts[i], parts[at]))
			return true;
	}
	return false;
}

static void compare_parts_without_times(struct comparison *comparison)
{
	for (size_t at = 0; at < comparison->parts.len; at++) {
		struct part *part = comparison->parts.items[at];

		if (part->has_spans || !copies_earlier_part(comparison, at))
			continue;

		struct sample_iter it = part_iter(comparison->profile, part);

		for (uint64_t i = 0; i < part->count && sample_next(&it); i++)
			mark_repeat(comparison, part, i, &it.sample);
	}
}

static void drop_marked(struct profile *profile, const bool *is_repeat)
{
	struct sample_log kept = { 0 };

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		if (!*is_repeat++)
			sample_log_append(&kept, &it.sample);
	}
	sample_log_deinit(&profile->samples);
	profile->samples = kept;
}

static int by_falling_count(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64((*(struct part *const *)b)->count, (*(struct part *const *)a)->count);
}

void repeats_drop(struct profile *profile, part_list *parts, const bool *is_suspect)
{
	struct comparison comparison = { .profile = profile, .is_suspect = is_suspect };

	vec_each(part, parts)
		vec_push(&comparison.parts, part);
	vec_sort(&comparison.parts, by_falling_count, NULL);
	if (memchr(is_suspect, true, profile_count(profile, TABLE_HOST)))
		compare_suspect_runs(&comparison);
	compare_parts_without_times(&comparison);
	if (comparison.is_repeat)
		drop_marked(profile, comparison.is_repeat);
	free(comparison.is_repeat);
	vec_free(&comparison.parts);
}
