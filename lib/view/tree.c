/* A tree is drawn from a cursor into each of its chains. The steps that all cursors share are
 * the trunk, and are printed as they are. Where they differ, the cursors are split into branches
 * by their next name, and each branch that is heavy enough is drawn in the same way. */
#include "view/tree.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/text/shorten.h"

#define MIN_NAME_WIDTH 24
#define MARGIN "            "
/* As wide as "--12.34%--". */
#define BRANCH_INDENT "          "

/* How far the drawing has come along one chain. */
struct chain_cursor {
	const uint32_t *step;
	const struct amount *amount;
};

/* Cursors that have the same next step. */
struct branch {
	uint32_t name;
	uint32_t len;
	struct amount amount;
	struct chain_cursor *end; /* of those that were dealt to it; NULL if it is too small */
};

struct painter {
	const struct forest *forest;
	struct amount total;
	uint32_t *branch_of_name;    /* all 0 outside split() */
	VEC(struct branch) branches; /* of each level that is being drawn, after an unused one */
	VEC(struct chain_cursor) cursors;
	struct buffer margin;
	struct buffer text;
	size_t width;
	FILE *out;
};

void forest_init(struct forest *forest)
{
	*forest = (struct forest){ .painter = xcalloc(1, sizeof(struct painter)) };
	string_set_init(&forest->names);
}

void forest_deinit(struct forest *forest)
{
	struct painter *painter = forest->painter;

	if (!painter)
		return;
	string_set_deinit(&forest->names);
	vec_free(&forest->steps);
	vec_free(&forest->chains);
	vec_free(&forest->blocks);
	free(painter->branch_of_name);
	vec_free(&painter->branches);
	vec_free(&painter->cursors);
	buffer_deinit(&painter->margin);
	buffer_deinit(&painter->text);
	free(painter);
	forest->painter = NULL;
}

void forest_add_tail(struct forest *forest, tail_list *list, size_t skipped)
{
	size_t place = list->len++ % TAILS_PER_BLOCK;

	if (!place) {
		vec_push(&forest->blocks, (struct tail_block){ .earlier = list->last });
		list->last = (uint32_t)forest->blocks.len - 1;
	}
	forest->blocks.items[list->last].tails[place] =
		(struct tail){ (uint32_t)forest->chains.len - 1, (uint32_t)skipped };
}

static int heaviest_branch_first(const void *a, const void *b, void *context)
{
	const struct branch *first = a;
	const struct branch *second = b;

	(void)context;
	return amount_compare(second->amount, first->amount);
}

/* Adds a branch for each next step, and fills branch_of_name. */
static void weigh_branches(struct painter *painter, const struct chain_cursor *cursors,
                           size_t count)
{
	uint32_t *branch_of_name = painter->branch_of_name;
	const struct chain_cursor *end = cursors + count;

	for (const struct chain_cursor *cursor = cursors; cursor < end;) {
		uint32_t name = *cursor->step;

		if (!branch_of_name[name]) {
			branch_of_name[name] = (uint32_t)painter->branches.len;
			vec_push(&painter->branches, (struct branch){ .name = name });
		}

		/* Neighbours mostly take the same branch, so the sums stay in registers. */
		struct branch *branch = &painter->branches.items[branch_of_name[name]];
		uint64_t samples = branch->amount.samples;
		double weight = branch->amount.weight;
		const struct chain_cursor *first = cursor;

		for (; cursor < end && *cursor->step == name; cursor++) {
			samples += cursor->amount->samples;
			weight += cursor->amount->weight;
		}
		branch->amount.samples = samples;
		branch->amount.weight = weight;
		branch->len += (uint32_t)(cursor - first);
	}
}

/* Adds the branches that are large enough, heaviest first, and deals their cursors into `room`. */
static void split(struct painter *painter, const struct chain_cursor *cursors, size_t count,
                  struct chain_cursor *room)
{
	uint32_t *branch_of_name = painter->branch_of_name;
	size_t first = painter->branches.len;
	size_t kept = first;

	weigh_branches(painter, cursors, count);

	struct branch *branches = painter->branches.items;

	for (size_t i = first; i < painter->branches.len; i++) {
		if (branches[i].name &&
		    amount_percent(branches[i].amount, painter->total) >= TREE_MIN_PERCENT) {
			branches[i].end = room;
			room += branches[i].len;
		}
	}
	for (const struct chain_cursor *cursor = cursors; cursor < cursors + count; cursor++) {
		struct branch *branch = &branches[branch_of_name[*cursor->step]];

		if (branch->end)
			*branch->end++ = *cursor;
	}
	for (size_t i = first; i < painter->branches.len; i++) {
		branch_of_name[branches[i].name] = 0;
		if (branches[i].end)
			branches[kept++] = branches[i];
	}
	painter->branches.len = kept;
	if (kept - first > 1)
		sort_items(branches + first, kept - first, sizeof(*branches), heaviest_branch_first,
		           NULL);
}

static size_t count_shared_steps(const struct chain_cursor *cursors, size_t count)
{
	const uint32_t *first = cursors->step;
	size_t shared = SIZE_MAX;

	/* A branch shares no less than one step. */
	while (count-- && shared > 1) {
		const uint32_t *steps = cursors[count].step;
		size_t most = shared;

		shared = 1;
		while (shared < most && first[shared] && steps[shared] == first[shared])
			shared++;
	}
	return shared;
}

static void start_line(struct painter *painter)
{
	buffer_put_byte(&painter->text, '\n');
	buffer_put(&painter->text, painter->margin.bytes, painter->margin.len);
}

static void flush_text(struct painter *painter)
{
	fwrite(painter->text.bytes, 1, painter->text.len, painter->out);
	painter->text.len = 0;
}

static void put_name(struct painter *painter, const char *name)
{
	if (!painter->width) {
		buffer_put_text(&painter->text, name);
		return;
	}

	size_t used = strlen(strrchr(buffer_text(&painter->text), '\n') + 1);

	shorten_name(&painter->text, name, max_u64(painter->width, used + MIN_NAME_WIDTH) - used);
}

/* Writes the steps that all the cursors share, the first on the current line, and skips them. */
static void write_trunk(struct painter *painter, struct chain_cursor *cursors, size_t count)
{
	size_t shared = count_shared_steps(cursors, count);

	for (size_t i = 0; i < shared; i++) {
		if (i)
			start_line(painter);
		put_name(painter, painter->forest->names.strings.items[cursors->step[i]]);
		flush_text(painter);
	}
	fputc('\n', painter->out);
	for (size_t i = 0; i < count; i++)
		cursors[i].step += shared;
}

static void start_branch(struct painter *painter, struct amount amount, bool is_last,
                         bool is_whole_row)
{
	struct buffer *text = &painter->text;

	buffer_put(text, painter->margin.bytes, painter->margin.len);
	buffer_put_byte(text, '|');
	start_line(painter);
	if (is_whole_row) {
		buffer_put_text(text, "---");
		buffer_put_text(&painter->margin, "   ");
		return;
	}
	buffer_put_text(text, is_last ? " --" : "|--");
	put_percent(text, amount_percent(amount, painter->total), 0);
	buffer_put_text(text, "--");
	buffer_put_text(&painter->margin, is_last ? " " BRANCH_INDENT : "|" BRANCH_INDENT);
}

/* `room` is as long as `cursors`, and the two swap roles at each level. Recurses no deeper than a
 * chain is long. Returns whether it wrote anything. */
static bool write_branches(struct painter *painter, struct chain_cursor *cursors, size_t count,
                           struct chain_cursor *room)
{
	size_t margin_len = painter->margin.len;
	size_t first = painter->branches.len;

	split(painter, cursors, count, room);

	size_t end = painter->branches.len;

	for (size_t i = first; i < end; i++) {
		struct branch branch = painter->branches.items[i];
		struct chain_cursor *own = branch.end - branch.len;

		/* Only at the top can one branch hold all: below it, they would be in the trunk. */
		start_branch(painter, branch.amount, i + 1 == end, branch.len == count);
		write_trunk(painter, own, branch.len);
		write_branches(painter, own, branch.len, cursors + (own - room));
		painter->margin.len = margin_len;
	}
	painter->branches.len = first;
	return end > first;
}

static struct chain_cursor *gather_cursors(const struct forest *forest, const tail_list *tails)
{
	struct chain_cursor *cursors =
		vec_reserve(&forest->painter->cursors, 2 * (size_t)tails->len);
	size_t at = tails->last;

	for (size_t i = tails->len; i--;) {
		const struct tail_block *block = &forest->blocks.items[at];
		struct tail tail = block->tails[i % TAILS_PER_BLOCK];
		const struct chain *chain = &forest->chains.items[tail.chain];

		cursors[i].step = forest->steps.items + chain->start + tail.skipped;
		cursors[i].amount = &chain->amount;
		if (i % TAILS_PER_BLOCK == 0)
			at = block->earlier;
	}
	return cursors;
}

void tree_write(const struct forest *forest, const tail_list *tails, struct amount total,
                size_t width, FILE *out)
{
	struct painter *painter = forest->painter;
	struct chain_cursor *cursors = gather_cursors(forest, tails);

	if (!painter->branches.len) {
		vec_push(&painter->branches, (struct branch){ 0 });
		painter->branch_of_name = xcalloc(forest->names.strings.len, sizeof(uint32_t));
		buffer_put_text(&painter->margin, MARGIN);
	}
	painter->forest = forest;
	painter->total = total;
	painter->width = width;
	painter->out = out;
	if (write_branches(painter, cursors, tails->len, cursors + tails->len))
		fputc('\n', out);
}
