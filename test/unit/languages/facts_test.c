/* A made-up VM frees objects and uses their addresses again at random, while samples are taken,
 * read late and looked up later still. No look-up may give another object than the sample ran. */
#include "base/number.h"
#include "check.h"
#include "lang/vm/facts.h"

#define PLACES 4
#define PLACE_BYTES 64
#define STEPS 200000
#define WAITING 8

struct taken {
	uint64_t time;
	uint64_t place;
	uint64_t identity;
};

struct heap {
	struct facts facts;
	enum fact_type type;
	enum fact_life life;
	uint64_t now;
	uint64_t frees;
	uint64_t made;
	uint64_t identities[PLACES];
	bool is_dead[PLACES]; /* counted as freed, and still in its place */
	struct taken waiting[WAITING];
	size_t named;
	size_t unnamed;
};

/* Code never comes back, but a method with all the same names does. */
static void change(struct heap *heap)
{
	uint64_t place = test_random_below(PLACES);

	if (heap->is_dead[place])
		heap->identities[place] =
			heap->type == FACT_CODE ? ++heap->made : 1 + test_random_below(2);
	else
		heap->frees++;
	heap->is_dead[place] = !heap->is_dead[place];
}

static void answer(const struct heap *heap, struct question *question)
{
	uint64_t start = question->key;
	struct fact fact = { start, start + PLACE_BYTES, heap->identities[start / PLACE_BYTES - 1],
		             heap->type, .life = heap->life };

	question->is_confirmed = heap->type == FACT_CODE && question->identity == fact.identity;
	question->answer =
		question->is_confirmed || !question->address ? NULL : xmemdup(&fact, sizeof(fact));
}

static void run_job(struct heap *heap)
{
	struct reading reading = { .time.from = heap->now++, .stamp = heap->made };
	question_list questions;

	if (test_random_below(2))
		facts_ask_ahead(&heap->facts);
	facts_take_questions(&heap->facts, &questions);
	vec_each(question, &questions) {
		if (!test_random_below(20))
			change(heap);
		answer(heap, question);
	}
	reading.frees = heap->frees;
	reading.has_never_freed = !heap->frees;
	reading.time.until = heap->now++;
	facts_learn(&heap->facts, &questions, &reading, true);
	vec_each(question, &questions)
		fact_destroy(question->answer);
	vec_free(&questions);
}

static void look_up(struct heap *heap, struct taken *taken)
{
	uint64_t address = (taken->place + 1) * PLACE_BYTES;
	uint64_t place = test_random_below(PLACES);

	heap->facts.is_lacking = false;

	const struct fact *fact = taken->time ? facts_find(&heap->facts, heap->type, address,
	                                                   address, moment(taken->time))
	                                      : NULL;

	CHECK(!fact || fact->identity == taken->identity);
	if (heap->facts.is_lacking)
		return;
	heap->named += fact != NULL;
	heap->unnamed += !fact && taken->time;
	*taken = (struct taken){ heap->is_dead[place] ? 0 : heap->now, place,
		                 heap->identities[place] };
}

static struct heap simulate(enum fact_life life, uint64_t steps_for_a_change)
{
	struct heap heap = { .type = life == LIFE_WHILE_QUIET ? FACT_FUNCTION : FACT_CODE,
		             .life = life,
		             .now = 1,
		             .made = PLACES,
		             .identities = { 1, 2, 3, 4 } };

	for (size_t step = 0; step < STEPS; step++, heap.now++) {
		if (!test_random_below(steps_for_a_change))
			change(&heap);
		else if (!test_random_below(10))
			run_job(&heap);
		else if (!test_random_below(1000))
			facts_trim(&heap.facts, heap.now - min_u64(heap.now, 50));
		else
			look_up(&heap, &heap.waiting[test_random_below(WAITING)]);
	}
	facts_deinit(&heap.facts);
	return heap;
}

TEST(no_sample_gets_the_code_or_method_that_took_anothers_address)
{
	for (uint64_t steps = 5; steps <= 500; steps *= 10) {
		for (enum fact_life life = 0; life < LIFE_ENDLESS; life++)
			CHECK(simulate(life, steps).named > 100);
	}
}

TEST(most_samples_are_named_while_little_is_freed)
{
	struct heap heap = simulate(LIFE_WHILE_STAMPED, 1000);

	CHECK(heap.named > 5 * heap.unnamed);
}

TEST(a_question_is_not_asked_for_ever_because_its_answer_is_longer_than_a_known_fact)
{
	struct facts facts = { 0 };

	for (uint64_t pc = 100; pc <= 200; pc += 100) {
		struct fact fact = { 64, pc + 1, 1, .type = FACT_CODE };
		auto_vec question_list questions = { 0 };

		CHECK(!facts_find(&facts, FACT_CODE, pc, pc, moment(pc)));
		facts_take_questions(&facts, &questions);
		questions.items->answer = xmemdup(&fact, sizeof(fact));
		facts_learn(&facts, &questions,
		            &(struct reading){ { pc, pc }, .has_never_freed = true }, true);
		fact_destroy(questions.items->answer);
		CHECK(facts_find(&facts, FACT_CODE, pc, pc, moment(pc)));
	}
	facts_deinit(&facts);
}
