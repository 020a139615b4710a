/* Two objects are a pair if they share most of their sampled functions, and two commands if they
 * are named after such a pair. Replicas of any service would share their functions, so containers
 * and pods go by their names, less the words that a rollout makes up. */
#include "view/diff/diff_pairs.h"

#include "base/number.h"

/* Only the busiest of a side's lone names can be paired, so that a set of them fits a word. */
#define MAX_LONE 64
#define MAX_COMM_LEN 15
/* The random end of a pod's name has five characters, and no vowel. */
#define POD_SUFFIX_LEN 5

/* The values of one key that are on one side alone. */
struct lone_names {
	struct string_set all;
	uint32_t ids[DIFF_SIDES][MAX_LONE];
	size_t count[DIFF_SIDES];
};

/* The lone objects in which a function is, as bits. */
struct homes {
	uint64_t of_side[DIFF_SIDES];
};

struct overlap {
	uint32_t functions[DIFF_SIDES][MAX_LONE];
	uint32_t shared[MAX_LONE][MAX_LONE];
};

static uint32_t add_value(struct string_set *set, const struct sort_key *key,
                          const struct query *query, const struct query_row *row)
{
	auto_buffer struct buffer name = { 0 };

	key->value(query->profile, row->ids[key->source], &name);
	return string_set_add(set, buffer_text(&name));
}

static void lone_names_init(struct lone_names *lone, const char *key_name,
                            const struct query *const queries[DIFF_SIDES])
{
	const struct sort_key *key = sort_key_find(key_name);
	auto_vec VEC(uint8_t) sides_of = { 0 };

	*lone = (struct lone_names){ 0 };
	string_set_init(&lone->all);
	vec_push(&sides_of, 0);
	for (int side = 0; side < DIFF_SIDES; side++) {
		vec_each(row, &queries[side]->tables.items[0].rows) {
			uint32_t id = add_value(&lone->all, key, queries[side], row);

			if (id == sides_of.len)
				vec_push(&sides_of, 0);
			sides_of.items[id] |= 1 << side;
		}
	}
	for (uint32_t id = 1; id < sides_of.len; id++) {
		for (int side = 0; side < DIFF_SIDES; side++) {
			if (sides_of.items[id] == 1 << side && lone->count[side] < MAX_LONE)
				lone->ids[side][lone->count[side]++] = id;
		}
	}
}

static const char *lone_name(const struct lone_names *lone, int side, size_t at)
{
	return lone->all.strings.items[lone->ids[side][at]];
}

static void add_pair(pair_list *pairs, const char *key, const struct lone_names *lone, size_t old,
                     size_t new)
{
	vec_push(pairs, (struct diff_pair){ key,
	                                    { xstrdup(lone_name(lone, DIFF_OLD, old)),
	                                      xstrdup(lone_name(lone, DIFF_NEW, new)) } });
}

/* Unrelated programs have their start-up code, their stubs and their language's runtime in common.
 */
static bool tells_programs_apart(const char *function)
{
	static const char *const common[] = { "_",     "libc_start_main", "runtime.",
		                              "std::", "core::",          "alloc::" };
	struct cursor name = cur_of_text(function);

	for (size_t i = 0; i < COUNT_OF(common); i++) {
		if (cur_accept(&name, common[i]))
			return false;
	}
	return !cur_equals(name, "main") && !cur_equals(name, "main.main") &&
	       !cur_ends_with(name, "@plt");
}

static bool is_function_of_file(const struct profile *profile, row_id frame)
{
	return frame_is_named(profile, frame) &&
	       profile_image(profile, profile_frame(profile, frame)->image)->kind == IMAGE_FILE;
}

static void count_function(struct overlap *overlap, struct homes *homes, int side, size_t object)
{
	if (homes->of_side[side] >> object & 1)
		return;
	homes->of_side[side] |= 1ULL << object;
	overlap->functions[side][object]++;
	for (size_t old = 0; side == DIFF_NEW && old < MAX_LONE; old++)
		overlap->shared[old][object] += homes->of_side[DIFF_OLD] >> old & 1;
}

static void count_overlap(struct overlap *overlap, struct lone_names *lone,
                          const struct query *const queries[DIFF_SIDES])
{
	const struct sort_key *dso = sort_key_find("dso");
	const struct sort_key *sym = sort_key_find("sym");
	auto_vec VEC(struct homes) homes = { 0 };
	struct string_set functions;

	string_set_init(&functions);
	for (int side = 0; side < DIFF_SIDES; side++) {
		vec_each(row, &queries[side]->tables.items[0].rows) {
			uint32_t object = add_value(&lone->all, dso, queries[side], row);
			uint32_t function = add_value(&functions, sym, queries[side], row);

			while (homes.len <= function)
				vec_push(&homes, (struct homes){ 0 });
			if (!is_function_of_file(queries[side]->profile, row->ids[SOURCE_FRAME]) ||
			    !tells_programs_apart(functions.strings.items[function]))
				continue;
			for (size_t at = 0; at < lone->count[side]; at++) {
				if (lone->ids[side][at] == object)
					count_function(overlap, &homes.items[function], side, at);
			}
		}
	}
	string_set_deinit(&functions);
}

/* A side with fewer samples shows fewer functions, so it is most of the smaller set. */
static bool shares_most(const struct overlap *overlap, size_t old, size_t new)
{
	uint64_t shared = overlap->shared[old][new];
	uint32_t of_old = overlap->functions[DIFF_OLD][old];
	uint32_t of_new = overlap->functions[DIFF_NEW][new];

	return 2 * shared > min_u64(of_old, of_new) && 4 * shared >= max_u64(of_old, of_new);
}

/* If another object fits either of them as well, nothing tells which is the pair. */
static bool has_rival(const struct overlap *overlap, size_t old, size_t new)
{
	for (size_t other = 0; other < MAX_LONE; other++) {
		if ((other != old && overlap->shared[other][new] >= overlap->shared[old][new]) ||
		    (other != new && overlap->shared[old][other] >= overlap->shared[old][new]))
			return true;
	}
	return false;
}

static void pair_by_functions(pair_list *pairs, const struct query *const queries[DIFF_SIDES])
{
	auto_free struct overlap *overlap = xcalloc(1, sizeof(*overlap));
	struct lone_names lone;

	lone_names_init(&lone, "dso", queries);
	count_overlap(overlap, &lone, queries);
	for (size_t old = 0; old < lone.count[DIFF_OLD]; old++) {
		for (size_t at = 0; at < lone.count[DIFF_NEW]; at++) {
			if (shares_most(overlap, old, at) && !has_rival(overlap, old, at))
				add_pair(pairs, "dso", &lone, old, at);
		}
	}
	string_set_deinit(&lone.all);
}

/* Callers count too, since a change may move all the time to other functions. */
static void pair_objects(pair_list *pairs, const struct diff_side sides[DIFF_SIDES])
{
	const struct sort_key *by[] = { sort_key_find("dso"), sort_key_find("sym") };
	key_list keys = { by, COUNT_OF(by), COUNT_OF(by) };
	struct query queries[DIFF_SIDES];

	for (int side = 0; side < DIFF_SIDES; side++)
		query_init(&queries[side], sides[side].profile, sides[side].filter, &keys,
		           (struct stack_options){ .wants_children = true });
	pair_by_functions(pairs,
	                  (const struct query *[]){ &queries[DIFF_OLD], &queries[DIFF_NEW] });
	for (int side = 0; side < DIFF_SIDES; side++)
		query_deinit(&queries[side]);
}

/* Appends what a name has in common with its pair. */
typedef void (*stem_fn)(const pair_list *pairs, const char *name, struct buffer *out);

static void stem_of_command(const pair_list *pairs, const char *name, struct buffer *out)
{
	vec_each(pair, pairs) {
		if (strcmp(pair->key, "dso") == 0 &&
		    (strncmp(name, pair->names[DIFF_OLD], MAX_COMM_LEN) == 0 ||
		     strncmp(name, pair->names[DIFF_NEW], MAX_COMM_LEN) == 0))
			buffer_put_text(out, pair->names[DIFF_NEW]);
	}
}

/* Only words after a dash can be made up: "shop/cart-7d9f8b-x2x4z/app" gives "shop/cart/app". */
static void stem_of_pod(const pair_list *pairs, const char *name, struct buffer *out)
{
	(void)pairs;
	while (*name) {
		size_t len = 1 + strcspn(name + 1, "-/");
		bool has_digit = strcspn(name, "0123456789") < len;
		bool is_suffix = len == 1 + POD_SUFFIX_LEN && strcspn(name, "aeiouy") >= len;

		if (*name != '-' || !(has_digit || is_suffix))
			buffer_put(out, name, len);
		name += len;
	}
}

/* Among several replicas, none is the pair of any one. */
static void pair_by_stem(pair_list *pairs, const struct diff_side sides[DIFF_SIDES],
                         const char *key, stem_fn stem_of)
{
	struct namesakes {
		size_t count[DIFF_SIDES];
		size_t at[DIFF_SIDES];
	} of_stem[DIFF_SIDES * MAX_LONE + 1] = { 0 };
	struct string_set stems;
	struct lone_names lone;

	if (!sort_keys_have(sides[DIFF_OLD].query.keys, key))
		return;
	lone_names_init(&lone, key,
	                (const struct query *[]){ &sides[DIFF_OLD].query, &sides[DIFF_NEW].query });
	string_set_init(&stems);
	for (int side = 0; side < DIFF_SIDES; side++) {
		for (size_t at = 0; at < lone.count[side]; at++) {
			auto_buffer struct buffer stem = { 0 };

			stem_of(pairs, lone_name(&lone, side, at), &stem);

			struct namesakes *found =
				&of_stem[string_set_add(&stems, buffer_text(&stem))];

			found->count[side]++;
			found->at[side] = at;
		}
	}
	for (struct namesakes *found = of_stem + 1; found < of_stem + stems.strings.len; found++) {
		if (found->count[DIFF_OLD] == 1 && found->count[DIFF_NEW] == 1)
			add_pair(pairs, key, &lone, found->at[DIFF_OLD], found->at[DIFF_NEW]);
	}
	string_set_deinit(&stems);
	string_set_deinit(&lone.all);
}

void diff_pairs_find(pair_list *pairs, const struct diff_side sides[DIFF_SIDES])
{
	pair_objects(pairs, sides);
	pair_by_stem(pairs, sides, "comm", stem_of_command);
	pair_by_stem(pairs, sides, "container", stem_of_pod);
	pair_by_stem(pairs, sides, "pod", stem_of_pod);
}

const struct diff_pair *diff_pair_of(const pair_list *pairs, const char *key, const char *name)
{
	vec_each(pair, pairs) {
		if (strcmp(pair->key, key) == 0 && (strcmp(pair->names[DIFF_OLD], name) == 0 ||
		                                    strcmp(pair->names[DIFF_NEW], name) == 0))
			return pair;
	}
	return NULL;
}

void diff_pairs_deinit(pair_list *pairs)
{
	vec_each(pair, pairs) {
		free(pair->names[DIFF_OLD]);
		free(pair->names[DIFF_NEW]);
	}
	vec_free(pairs);
}
