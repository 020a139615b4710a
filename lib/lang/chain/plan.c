#include "lang/chain/plan.h"

#include "base/hash.h"

/* Where struct pthread has its tid. musl's is that of 1.2.2 and later. */
#if defined(__x86_64__)
#define GLIBC_TID_AT 720
#define MUSL_TID_AT 48
#else
#define GLIBC_TID_AT 208
#define MUSL_TID_AT 32
#endif
/* Any odd number keeps different values different. */
#define TAG_MULTIPLIER 0x61c88647

static void add(step_list *steps, enum step_kind kind, unsigned how, unsigned variable,
                unsigned size, struct operand operand)
{
	vec_push(steps, (struct step){ (uint16_t)kind, (uint16_t)how, (uint16_t)variable,
	                               (uint16_t)size, operand });
}

static void read_together(step_list *steps, unsigned base, const struct field *fields, size_t count,
                          int32_t first, int32_t end)
{
	add(steps, STEP_READ, 0, base, (unsigned)(end - first), number(first));
	for (const struct field *field = fields; field < fields + count; field++)
		add(steps, STEP_FIELD, 0, field->variable, field->size,
		    number(field->offset - first));
}

static int32_t end_of(const struct field *field)
{
	return field->offset + (int32_t)field->size;
}

void plan_read_fields(step_list *steps, unsigned base, const struct field *fields, size_t count)
{
	int32_t first = fields->offset;
	int32_t end = first;

	for (const struct field *field = fields; field < fields + count; field++) {
		first = field->offset < first ? field->offset : first;
		end = end_of(field) > end ? end_of(field) : end;
	}
	if (end - first <= MAX_READ_BYTES) {
		read_together(steps, base, fields, count, first, end);
		return;
	}
	for (const struct field *field = fields; field < fields + count; field++)
		read_together(steps, base, field, 1, field->offset, end_of(field));
}

void plan_compute(step_list *steps, unsigned variable, enum operation how, struct operand operand)
{
	add(steps, STEP_COMPUTE, how, variable, 0, operand);
}

void plan_mask(step_list *steps, unsigned variable, unsigned source, int32_t mask)
{
	if (variable != source)
		plan_compute(steps, variable, SET, value_of(source));
	plan_compute(steps, variable, AND, number(mask));
}

size_t plan_if(step_list *steps, unsigned variable, enum comparison how, struct operand operand)
{
	add(steps, STEP_IF, how, variable, 0, operand);
	return steps->len;
}

void plan_end_if(step_list *steps, size_t begin)
{
	steps->items[begin - 1].size = (uint16_t)(steps->len - begin);
}

void plan_require(step_list *steps, unsigned variable, enum comparison how, struct operand operand)
{
	add(steps, STEP_REQUIRE, how, variable, 0, operand);
}

void plan_text(step_list *steps, enum text_slot slot, unsigned address, unsigned length,
               struct operand width)
{
	add(steps, STEP_TEXT, slot, address, length, width);
}

void plan_tag(step_list *steps, unsigned variable)
{
	plan_compute(steps, VAR_TAG, XOR, value_of(variable));
	plan_compute(steps, VAR_TAG, MULTIPLY, number(TAG_MULTIPLIER));
}

void plan_read_tid(step_list *steps, unsigned tid, unsigned thread, bool is_glibc)
{
	plan_read(steps, thread, { tid, is_glibc ? GLIBC_TID_AT : MUSL_TID_AT, 4 });
}

static uint64_t hash_steps(uint64_t hash, const step_list *steps)
{
	return hash_seeded(hash, steps->items, steps->len * sizeof(struct step));
}

uint64_t chain_plan_hash(const struct chain_plan *plan)
{
	uint64_t hash = hash_steps(hash_steps(0, &plan->first_thread), &plan->next_thread);

	return hash_steps(hash_steps(hash_steps(hash, &plan->enter_thread), &plan->frame),
	                  &plan->code);
}

void chain_plan_deinit(struct chain_plan *plan)
{
	vec_free(&plan->first_thread);
	vec_free(&plan->next_thread);
	vec_free(&plan->enter_thread);
	vec_free(&plan->frame);
	vec_free(&plan->code);
}
