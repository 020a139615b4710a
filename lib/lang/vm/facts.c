#include "lang/vm/facts.h"

#include "base/hash.h"
#include "base/number.h"
#include "base/sort.h"

static uint64_t slot_of(enum fact_type type, uint64_t key)
{
	return hash_mix(type, key);
}

static struct fact *search_code(const struct facts *facts, uint64_t pc)
{
	size_t count = vec_count_up_to(&facts->code, start, pc);
	struct fact *fact = count ? facts->code.items[count - 1].fact : NULL;

	return fact && pc < fact->end ? fact : NULL;
}

static inline struct fact *look_up(struct facts *facts, enum fact_type type, uint64_t key)
{
	if (type != FACT_CODE)
		return map_get(&facts->by_key, slot_of(type, key));

	struct fact **recent = &facts->recent_code[hash_mix(0, key) % RECENT_CODE_SLOTS];

	if (!*recent || key < (*recent)->key || key >= (*recent)->end)
		*recent = search_code(facts, key);
	return *recent;
}

static void ask(struct facts *facts, struct question question)
{
	uint64_t slot = slot_of(question.type, question.key);

	if (facts->is_closed ||
	    (uint64_t)map_get(&facts->failures, slot) >= max_u64(question.time, 1))
		return;
	facts->is_lacking = true;
	if (facts->asked.len >= MAX_QUESTIONS || map_put(&facts->asked, slot, facts))
		return;
	facts->is_urgent |= question.time <= facts->read_at;
	vec_push(&facts->questions, question);
}

static bool lasts_while_quiet(const struct facts *facts, const struct fact *fact)
{
	return fact->life == LIFE_WHILE_QUIET && fact->was_seen_in_use &&
	       fact->frees == facts->frees;
}

static bool has_stamp(const struct facts *facts, const struct fact *fact)
{
	return fact->life == LIFE_WHILE_STAMPED && fact->stamp == facts->stamp;
}

static const struct fact *use(struct facts *facts, struct fact *fact, struct time_span span,
                              bool by_count)
{
	bool is_for_good = span.from < span.until || fact->life == LIFE_ENDLESS;

	if (!is_for_good)
		facts->lasting =
			min_u64(facts->lasting, by_count ? LASTS_UP_TO_EACH_READ : LASTS_NOT);
	fact->used_at = facts->read_at;
	if (by_count && fact->life == LIFE_WHILE_STAMPED)
		fact->seen_until = facts->read_at;
	if (!is_for_good && !fact->is_listed && fact->life != LIFE_WHILE_QUIET) {
		fact->is_listed = true;
		vec_push(&facts->used, fact);
	}
	return fact;
}

const struct fact *facts_find(struct facts *facts, enum fact_type type, uint64_t key,
                              uint64_t address, struct time_span span)
{
	struct fact *fact = look_up(facts, type, key);
	bool is_in_use = span.from == span.until;
	bool is_early = fact && span.until < fact->true_from;
	bool by_count =
		fact && is_in_use && (lasts_while_quiet(facts, fact) || has_stamp(facts, fact));

	facts->needed_read |= is_in_use && (!fact || fact->life != LIFE_ENDLESS);
	if (fact && !is_early && span.from <= (by_count ? facts->read_at : fact->seen_until))
		return use(facts, fact, span, by_count);
	facts->lasting = LASTS_NOT;
	if (by_count && !is_early)
		facts->is_lacking |= !facts->is_closed;
	else if (!is_early)
		ask(facts, (struct question){ type, fact ? fact->key : key, address, span.until,
		                              fact ? fact->identity : 0, .is_in_use = is_in_use });
	return NULL;
}

const struct fact *facts_guess_code(struct facts *facts, uint64_t pc, uint64_t time)
{
	const struct fact *fact = facts_find(facts, FACT_CODE, pc, pc, moment(time));

	return fact || !facts->is_lacking || !facts->may_guess ? fact
	                                                       : look_up(facts, FACT_CODE, pc);
}

static int compare_questions(const void *a, const void *b, void *context)
{
	const struct question *first = a;
	const struct question *second = b;

	(void)context;
	return first->type != second->type ? compare_u64(first->type, second->type)
	                                   : compare_u64(first->key, second->key);
}

static void clear_used(struct facts *facts)
{
	vec_each(fact, &facts->used)
		(*fact)->is_listed = false;
	facts->used.len = 0;
}

void facts_ask_ahead(struct facts *facts)
{
	vec_each(fact, &facts->used)
		if (!has_stamp(facts, *fact) || facts->has_new_stamp)
			ask(facts,
			    (struct question){ (*fact)->type, (*fact)->key, .time = UINT64_MAX,
			                       .identity = (*fact)->identity });
	clear_used(facts);
}

void facts_take_questions(struct facts *facts, question_list *ret)
{
	*ret = facts->questions;
	facts->questions = (question_list){ 0 };
	facts->is_lacking = facts->is_urgent = false;
	vec_sort(ret, compare_questions, NULL);
}

void fact_destroy(struct fact *fact)
{
	if (fact && fact->release)
		fact->release(fact);
	free(fact);
}

/* Call it before a fact is dropped. */
static void forget_pointers(struct facts *facts)
{
	memset(facts->recent_code, 0, sizeof(facts->recent_code));
	facts->version++;
	clear_used(facts);
}

/* Samples up to when it was last seen must not be given its successor. */
static void replace(struct facts *facts, struct fact *old, struct fact *successor)
{
	if (successor->life != LIFE_ENDLESS)
		successor->true_from = max_u64(successor->true_from, old->seen_until + 1);
	facts->all_true_from = max_u64(facts->all_true_from, successor->true_from);
	forget_pointers(facts);
	facts->bytes -= old->bytes;
	fact_destroy(old);
}

static void insert_code(struct facts *facts, struct fact *fact)
{
	size_t end = vec_count_up_to(&facts->code, start, fact->end - 1);
	size_t first = end;

	while (first && facts->code.items[first - 1].fact->end > fact->key)
		replace(facts, facts->code.items[--first].fact, fact);
	vec_splice(&facts->code, first, end - first, 1);
	facts->code.items[first] = (struct code_place){ fact->key, fact };
}

static void mark_seen(const struct facts *facts, struct fact *fact, const struct question *question)
{
	fact->seen_until = fact->life == LIFE_ENDLESS ? UINT64_MAX : facts->read_at;
	fact->was_seen_in_use = lasts_while_quiet(facts, fact) ||
	                        (question->is_in_use && question->time >= facts->quiet_since);
	fact->frees = facts->frees;
	fact->stamp = facts->stamp;
}

/* An object can give way to another, and then come back with all its names. That takes two frees,
 * of which the first may have been counted already, unless a sample showed the object in use. */
static void confirm(const struct facts *facts, struct fact *fact, const struct question *question)
{
	if (fact->life == LIFE_WHILE_QUIET && facts->frees - fact->frees > fact->was_seen_in_use)
		fact->true_from = facts->quiet_since;
	mark_seen(facts, fact, question);
}

static void add(struct facts *facts, struct question *question, const struct reading *reading)
{
	struct fact *fact = question->answer;
	struct fact *old = NULL;

	question->answer = NULL;
	fact->true_from = facts->quiet_since;
	fact->seen_from = reading->time.until;
	fact->used_at = facts->read_at;
	mark_seen(facts, fact, question);
	facts->bytes += fact->bytes;
	if (fact->type == FACT_CODE)
		insert_code(facts, fact);
	else
		old = map_put(&facts->by_key, slot_of(fact->type, fact->key), fact);
	if (old)
		replace(facts, old, fact);
}

/* Returns whether the question is answered, which the same look-up must then find. */
static bool learn(struct facts *facts, struct question *question, const struct reading *reading,
                  bool has_room)
{
	const struct fact *answer = question->answer;
	struct fact *known = look_up(facts, question->type, answer ? answer->key : question->key);
	bool is_same =
		known && (answer ? known->identity == answer->identity && known->end == answer->end
	                         : question->is_confirmed && known->identity == question->identity);

	if (is_same)
		confirm(facts, known, question);
	else if (answer && has_room)
		add(facts, question, reading);
	else /* What was confirmed has been dropped meanwhile, and will be asked for anew. */
		return question->is_confirmed;
	return look_up(facts, question->type,
	               question->type == FACT_CODE ? question->address : question->key);
}

void facts_learn(struct facts *facts, question_list *questions, const struct reading *reading,
                 bool has_room)
{
	bool is_quiet = facts->read_at ? reading->frees == facts->frees : reading->has_never_freed;

	if (!is_quiet)
		facts->quiet_since = reading->time.until;
	facts->has_new_stamp = reading->stamp != facts->stamp;
	facts->version += !is_quiet || facts->has_new_stamp;
	facts->all_true_from = max_u64(facts->all_true_from, facts->quiet_since);
	facts->stamp = reading->stamp;
	facts->frees = reading->frees;
	facts->read_at = reading->time.from;
	vec_each(question, questions) {
		uint64_t slot = slot_of(question->type, question->key);
		bool is_answered = learn(facts, question, reading, has_room);

		map_remove(&facts->asked, slot);
		if (!is_answered && question->address)
			map_put(&facts->failures, slot, (void *)facts->read_at);
	}
}

void facts_forget_questions(struct facts *facts)
{
	vec_free(&facts->questions);
	map_deinit(&facts->asked);
	facts->is_urgent = false;
}

static bool drop_if_idle(struct facts *facts, struct fact *fact, uint64_t time)
{
	if (fact->used_at >= time)
		return false;
	forget_pointers(facts);
	facts->bytes -= fact->bytes;
	fact_destroy(fact);
	return true;
}

void facts_trim(struct facts *facts, uint64_t time)
{
	size_t kept = 0;

	facts->version++;
	map_deinit(&facts->failures);
	vec_each(place, &facts->code) {
		if (!drop_if_idle(facts, place->fact, time))
			facts->code.items[kept++] = *place;
	}
	facts->code.len = kept;
	map_each_copy(slot, &facts->by_key) {
		if (drop_if_idle(facts, slot->value, time))
			map_remove(&facts->by_key, slot->key);
	}
}

void facts_deinit(struct facts *facts)
{
	facts_trim(facts, UINT64_MAX);
	facts_forget_questions(facts);
	vec_free(&facts->code);
	vec_free(&facts->used);
	map_deinit(&facts->by_key);
}
