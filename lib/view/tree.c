#include "view/tree.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/number.h"
#include "base/sort.h"

#define MARGIN "            "
/* As wide as "--12.34%--". */
#define BRANCH_INDENT "          "

/* Tails that have the same next step. */
struct branch {
	uint32_t name;
	struct amount amount;
	tail_list tails;
};

typedef VEC(struct branch) branch_list;

struct painter {
	const struct forest *forest;
	struct amount total;
	uint32_t *branch_of_name; /* plus one; all 0 outside split() */
	struct buffer margin;
	FILE *out;
};

void forest_init(struct forest *forest)
{
	*forest = (struct forest){ 0 };
	string_set_init(&forest->names);
}

void forest_deinit(struct forest *forest)
{
	string_set_deinit(&forest->names);
	vec_free(&forest->steps);
	vec_free(&forest->chains);
}

static size_t tail_len(const struct forest *forest, struct tail tail)
{
	return forest->chains.items[tail.chain].len - tail.skipped;
}

static const uint32_t *tail_steps(const struct forest *forest, struct tail tail)
{
	return forest->steps.items + forest->chains.items[tail.chain].start + tail.skipped;
}

static int heaviest_branch_first(const void *a, const void *b, void *context)
{
	const struct branch *first = a;
	const struct branch *second = b;

	(void)context;
	return amount_compare(second->amount, first->amount);
}

/* Sums the tails for each next step, and fills branch_of_name. */
static branch_list weigh_branches(struct painter *painter, const tail_list *tails)
{
	const struct forest *forest = painter->forest;
	branch_list all = { 0 };

	vec_each(tail, tails) {
		if (!tail_len(forest, *tail))
			continue;

		uint32_t name = *tail_steps(forest, *tail);

		if (!all.len || !painter->branch_of_name[name]) {
			vec_push(&all, (struct branch){ .name = name });
			painter->branch_of_name[name] = (uint32_t)all.len;
		}

		struct branch *branch = &all.items[painter->branch_of_name[name] - 1];

		amount_add(&branch->amount, forest->chains.items[tail->chain].amount);
	}
	return all;
}

/* The branches that are large enough, heaviest first. */
static branch_list split(struct painter *painter, const tail_list *tails)
{
	const struct forest *forest = painter->forest;
	branch_list all = weigh_branches(painter, tails);
	branch_list kept = { 0 };

	vec_each(branch, &all) {
		painter->branch_of_name[branch->name] = 0;
		if (amount_percent(branch->amount, painter->total) < TREE_MIN_PERCENT)
			continue;
		vec_push(&kept, *branch);
		painter->branch_of_name[branch->name] = (uint32_t)kept.len;
	}
	vec_free(&all);
	for (size_t i = 0; kept.len && i < tails->len; i++) {
		struct tail tail = tails->items[i];
		uint32_t place = tail_len(forest, tail)
		                         ? painter->branch_of_name[*tail_steps(forest, tail)]
		                         : 0;

		if (place)
			vec_push(&kept.items[place - 1].tails, tail);
	}
	vec_each(branch, &kept)
		painter->branch_of_name[branch->name] = 0;
	vec_sort(&kept, heaviest_branch_first, NULL);
	return kept;
}

static size_t count_shared_steps(const struct forest *forest, const tail_list *tails)
{
	const uint32_t *first = tail_steps(forest, tails->items[0]);
	size_t shared = SIZE_MAX;

	vec_each(tail, tails) {
		const uint32_t *steps = tail_steps(forest, *tail);
		size_t most = min_u64(shared, tail_len(forest, *tail));

		shared = 0;
		while (shared < most && steps[shared] == first[shared])
			shared++;
		if (shared == 1) /* a branch shares no less */
			break;
	}
	return shared;
}

/* Writes the steps that all the tails share, the first on the current line, and skips them. */
static void write_trunk(struct painter *painter, tail_list *tails)
{
	const struct forest *forest = painter->forest;
	const uint32_t *steps = tail_steps(forest, tails->items[0]);
	size_t shared = count_shared_steps(forest, tails);

	for (size_t i = 0; i < shared; i++)
		fprintf(painter->out, "%s%s\n", i ? buffer_text(&painter->margin) : "",
		        forest->names.strings.items[steps[i]]);
	vec_each(tail, tails)
		tail->skipped += (uint32_t)shared;
}

static void start_branch(struct painter *painter, const struct branch *branch, bool is_last,
                         bool is_whole_row)
{
	const char *margin = buffer_text(&painter->margin);

	fprintf(painter->out, "%s|\n%s", margin, margin);
	if (is_whole_row) {
		fputs("---", painter->out);
		buffer_put_text(&painter->margin, "   ");
		return;
	}

	char stem = is_last ? ' ' : '|';

	fprintf(painter->out, "%c--%.2f%%--", stem, amount_percent(branch->amount, painter->total));
	buffer_printf(&painter->margin, "%c" BRANCH_INDENT, stem);
}

/* Recurses no deeper than a chain is long. Returns whether it wrote anything. */
static bool write_branches(struct painter *painter, const tail_list *tails)
{
	branch_list branches = split(painter, tails);
	size_t margin_len = painter->margin.len;
	size_t left = branches.len;
	bool has_written = left > 0;

	vec_each(branch, &branches) {
		/* Only at the top can one branch hold all: below it, they would be in the trunk. */
		start_branch(painter, branch, --left == 0, branch->tails.len == tails->len);
		write_trunk(painter, &branch->tails);
		write_branches(painter, &branch->tails);
		vec_free(&branch->tails);
		painter->margin.len = margin_len;
	}
	vec_free(&branches);
	return has_written;
}

void tree_write(const struct forest *forest, const tail_list *tails, struct amount total, FILE *out)
{
	auto_free uint32_t *branch_of_name = xcalloc(forest->names.strings.len, sizeof(uint32_t));
	struct painter painter = { forest, total, branch_of_name, .out = out };

	buffer_put_text(&painter.margin, MARGIN);
	if (write_branches(&painter, tails))
		fputc('\n', out);
	buffer_deinit(&painter.margin);
}
