/* A profile has a container row for each cgroup of each run, so the rows are first mapped to the
 * containers that a user would tell apart; a `use` is an index into those. One pass over the
 * samples then sums them by container and stack, which gives the totals, the kernel's share, the
 * language and the functions. CPU time is summed by cpu_time.h. */
#include "view/containers/containers.h"

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/labels.h"
#include "view/summary.h"

/* A cgroup is read this often, so one that is removed takes up to so much of its account along. */
#define READING_SECONDS 0.25
/* A name with a smaller share explains less than "unnamed code" does, where that has more. */
#define TELLING_NAME_PERCENT 10
/* An interpreter with a smaller share is only a helper of a native program. */
#define LANGUAGE_PERCENT 25
#define BATCH_SAMPLES 32
#define LANGUAGE_COUNT (LANGUAGE_JS + 1)

struct identity {
	string_id name;
	string_id runtime_id;
	uint32_t cid;
	uint32_t unit;
};

struct stack_key {
	uint32_t use;
	row_id stack;
	uint32_t is_idle;
};

/* A function in a container. It is told by its name, else by its bounds, else by one address. */
struct function_key {
	uint32_t use;
	uint32_t is_kernel;
	string_id name;
	row_id function;
	row_id frame;
};

struct where_key {
	uint32_t use;
	uint32_t is_idle;
	uint64_t identity;
};

/* Sums, each with the frame that has most of it. */
struct frame_tally {
	struct tally sums;
	VEC(struct heaviest {
		row_id frame;
		struct amount amount;
	}) heaviest;
};

struct lister {
	struct containers *containers;
	struct row_set identities;
	struct string_set units;
};

/* `cgroup` is 0 unless the host is split by service. */
static uint32_t find_use(struct lister *lister, row_id group, string_id cgroup)
{
	const struct profile *profile = lister->containers->query->profile;
	container_list *all = &lister->containers->all;
	row_id label = lister->containers->query->labels[group];
	const struct label_row *row = profile_label(profile, label);
	auto_free char *unit =
		cur_dup(cgroup_unit(profile_string(profile, row->name ? 0 : cgroup)));
	struct identity identity = { row->name, row->runtime_id, row->cid,
		                     string_set_add(&lister->units, unit) };
	uint32_t use = row_set_add(&lister->identities, &identity);

	if (use == all->len)
		vec_push(all,
		         (struct container_use){ .index = use, .unit_cgroup = *unit ? cgroup : 0 });
	if (label_is_newer(profile, label, all->items[use].label))
		all->items[use].label = label;
	return use;
}

static void list_containers(struct containers *containers, bool by_service)
{
	const struct profile *profile = containers->query->profile;
	row_id groups = profile_count(profile, TABLE_CONTAINER);
	row_id tasks = profile_count(profile, TABLE_TASK);
	struct lister lister = { .containers = containers };

	row_set_init(&lister.identities, sizeof(struct identity));
	string_set_init(&lister.units);
	vec_push(&containers->all, (struct container_use){ 0 });
	containers->use_of_group = xcalloc(groups, sizeof(uint32_t));
	containers->use_of_task = xcalloc(tasks, sizeof(uint32_t));
	for (row_id group = 0; group < groups; group++)
		containers->use_of_group[group] = find_use(&lister, group, 0);
	for (row_id id = 0; id < tasks; id++) {
		const struct task_row *task = profile_task(profile, id);
		uint32_t use = by_service ? find_use(&lister, task->container, task->cgroup)
		                          : containers->use_of_group[task->container];

		containers->use_of_task[id] = use;
		containers->joins_services |=
			!by_service &&
			!profile_label(profile, containers->all.items[use].label)->name &&
			cgroup_unit(profile_string(profile, task->cgroup)).left;
		containers->all.items[use].is_chosen |= containers->query->filter->task_passes[id];
		if (profile_container(profile, task->container)->serial)
			containers->use_of_group[task->container] = use;
	}
	row_set_deinit(&lister.identities);
	string_set_deinit(&lister.units);
}

static const struct event_row *counted_event(const struct query *query)
{
	row_id event = query->tables.len ? query->tables.items[0].event : 0;

	vec_each(table, &query->tables) {
		if (table->total.cpu_seconds > 0)
			return profile_event(query->profile, table->event);
	}
	return profile_event(query->profile, event);
}

struct stack_sum {
	struct stack_key key;
	struct amount amount;
};

/* Most stacks are of one container, and then need no look-up by their key. Samples are added in
 * batches, so that the sums of their stacks are fetched from memory side by side. */
struct stack_counter {
	struct tally *others;
	struct stack_sum *firsts; /* for each stack */
	struct stack_sum batch[BATCH_SAMPLES];
	size_t batched;
};

static void add_batch(struct stack_counter *counter)
{
	for (size_t i = 0; i < counter->batched; i++) {
		const struct stack_sum *next = &counter->batch[i];
		struct stack_sum *first = &counter->firsts[next->key.stack];

		if (!first->amount.samples)
			first->key = next->key;
		if (first->key.use == next->key.use && first->key.is_idle == next->key.is_idle)
			amount_add(&first->amount, next->amount);
		else
			tally_add(counter->others, &next->key, next->amount);
	}
	counter->batched = 0;
}

static void count_stack(struct stack_counter *counter, struct stack_key key, struct amount amount)
{
	__builtin_prefetch(&counter->firsts[key.stack].key);
	__builtin_prefetch(&counter->firsts[key.stack].amount.longest_wait);
	counter->batch[counter->batched++] = (struct stack_sum){ key, amount };
	if (counter->batched == BATCH_SAMPLES)
		add_batch(counter);
}

static void count_samples(struct containers *containers, const struct cpu_timer *timer,
                          struct tally *stacks)
{
	const struct profile *profile = containers->query->profile;
	row_id count = profile_count(profile, TABLE_STACK);
	auto_free struct stack_sum *firsts = xcalloc(count, sizeof(*firsts));
	struct stack_counter counter = { .others = stacks, .firsts = firsts };

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct sample *sample = &it.sample;

		if (!filter_passes(containers->query->filter, sample) ||
		    profile_event(profile, sample->event)->name != containers->event)
			continue;

		struct stack_key key = { containers->use_of_task[sample->task], sample->stack,
			                 sample->is_idle };
		struct container_use *use = &containers->all.items[key.use];
		struct amount amount = amount_of_sample(profile, sample);
		struct cpu_time time = { 0 };

		cpu_timer_add_sample(timer, sample, &time);
		cpu_time_add(&use->time, time);
		if (containers->history.slots.count)
			cpu_history_add(&containers->history, key.use, sample->time, time);

		if (sample->state == STATE_BLOCKED)
			use->blocked_seconds += amount_seconds(amount);
		if (sample->state == STATE_RUNNABLE)
			use->runnable_seconds += amount_seconds(amount);
		count_stack(&counter, key, amount);
	}
	add_batch(&counter);
	for (row_id stack = 0; stack < count; stack++) {
		if (firsts[stack].amount.samples)
			tally_add(stacks, &firsts[stack].key, firsts[stack].amount);
	}
}

static void count_unsampled_time(struct containers *containers, const struct cpu_timer *timer)
{
	const struct profile *profile = containers->query->profile;

	vec_each(account, &profile->accounts.rows) {
		row_id label;
		struct cpu_time time = cpu_timer_unsampled(timer, account, &label);
		uint32_t use = containers->use_of_group[profile_label(profile, label)->container];

		if (profile_event(profile, account->event)->name != containers->event)
			continue;
		cpu_time_add(&containers->all.items[use].time, time);
		if (containers->history.slots.count && time.seconds > 0)
			cpu_history_spread(&containers->history, use,
			                   max_u64(account->begin_time, timer->first_time),
			                   min_u64(account->end_time, timer->last_time), time);
	}
}

static void frame_tally_init(struct frame_tally *tally, size_t key_size)
{
	*tally = (struct frame_tally){ 0 };
	tally_init(&tally->sums, key_size);
	vec_push(&tally->heaviest, (struct heaviest){ 0 });
}

static void frame_tally_add(struct frame_tally *tally, const void *key, row_id frame,
                            struct amount amount)
{
	uint32_t index = tally_add(&tally->sums, key, amount);

	if (index == tally->heaviest.len)
		vec_push(&tally->heaviest, (struct heaviest){ 0 });
	if (amount_compare(amount, tally->heaviest.items[index].amount) > 0)
		tally->heaviest.items[index] = (struct heaviest){ frame, amount };
}

static void frame_tally_deinit(struct frame_tally *tally)
{
	tally_deinit(&tally->sums);
	vec_free(&tally->heaviest);
}

static struct function_key function_key_of(const struct profile *profile, uint32_t use,
                                           row_id frame)
{
	row_id function = profile_frame(profile, frame)->function;
	string_id name = profile_function(profile, function)->name;

	return (struct function_key){
		.use = use,
		.is_kernel = frame_is_kernel(profile, frame),
		.name = name,
		.function = name ? 0 : function,
		.frame = function ? 0 : frame,
	};
}

static void find_hottest(struct containers *containers, const struct tally *stacks)
{
	const struct query *query = containers->query;
	struct frame_tally functions;

	frame_tally_init(&functions, sizeof(struct function_key));
	for (uint32_t i = 0; i < stacks->amounts.len; i++) {
		const struct stack_key *stack = row_set_at(&stacks->keys, i);
		row_id frame = query->filter->own_frames[stack->stack];
		struct function_key key = function_key_of(query->profile, stack->use, frame);

		frame_tally_add(&functions, &key, frame, stacks->amounts.items[i]);
	}
	for (uint32_t i = 0; i < functions.heaviest.len; i++) {
		const struct function_key *key = row_set_at(&functions.sums.keys, i);
		struct amount amount = functions.sums.amounts.items[i];
		struct container_use *use = &containers->all.items[key->use];

		amount_add(&use->total, amount);
		if (key->is_kernel)
			amount_add(&use->kernel, amount);
		if (amount_compare(amount, use->hottest) > 0) {
			use->hottest = amount;
			use->hottest_frame = functions.heaviest.items[i].frame;
		}
	}
	frame_tally_deinit(&functions);
}

static bool explains_more(const struct profile *profile, const struct container_use *use,
                          row_id frame, struct amount amount)
{
	bool tells = frame_is_named(profile, frame) &&
	             amount_percent(amount, use->total) >= TELLING_NAME_PERCENT;
	bool told = frame_is_named(profile, use->where_frame) &&
	            amount_percent(use->where, use->total) >= TELLING_NAME_PERCENT;

	return tells != told ? tells : amount_compare(amount, use->where) > 0;
}

/* Idle waits explain nothing, unless there are no others. */
static void find_wheres(struct containers *containers, const struct tally *stacks)
{
	const struct profile *profile = containers->query->profile;
	auto_free bool *is_held_up = xcalloc(containers->all.len, sizeof(*is_held_up));
	struct frame_tally wheres;

	frame_tally_init(&wheres, sizeof(struct where_key));
	for (uint32_t i = 0; i < stacks->amounts.len; i++) {
		const struct stack_key *stack = row_set_at(&stacks->keys, i);
		row_id frame =
			profile_stack(profile, containers->wheres[stack->stack].stack)->frame;
		struct where_key key = { stack->use, stack->is_idle,
			                 where_identity(profile, frame) };

		is_held_up[stack->use] |= !stack->is_idle && stacks->amounts.items[i].samples;
		frame_tally_add(&wheres, &key, frame, stacks->amounts.items[i]);
	}
	for (uint32_t i = 0; i < wheres.heaviest.len; i++) {
		const struct where_key *key = row_set_at(&wheres.sums.keys, i);
		struct container_use *use = &containers->all.items[key->use];
		row_id frame = wheres.heaviest.items[i].frame;

		if (key->is_idle && is_held_up[key->use])
			continue;
		if (explains_more(profile, use, frame, wheres.sums.amounts.items[i])) {
			use->where = wheres.sums.amounts.items[i];
			use->where_frame = frame;
		}
	}
	frame_tally_deinit(&wheres);
}

static const char *leading_language(const struct container_use *use, const struct amount *amounts)
{
	uint32_t best = LANGUAGE_NATIVE + 1;

	if (!use->total.samples)
		return "-";
	for (uint32_t language = best; language < LANGUAGE_COUNT; language++) {
		if (amount_compare(amounts[language], amounts[best]) > 0)
			best = language;
	}
	return amount_percent(amounts[best], use->total) >= LANGUAGE_PERCENT ? language_name(best)
	                                                                     : "native";
}

static void find_languages(struct containers *containers, const struct tally *stacks)
{
	auto_free struct amount *amounts =
		xcalloc(containers->all.len * LANGUAGE_COUNT, sizeof(*amounts));

	for (uint32_t i = 0; i < stacks->amounts.len; i++) {
		const struct stack_key *key = row_set_at(&stacks->keys, i);
		uint32_t language = containers->wheres[key->stack].language;

		if (language < LANGUAGE_COUNT)
			amount_add(&amounts[key->use * LANGUAGE_COUNT + language],
			           stacks->amounts.items[i]);
	}
	for (size_t i = 0; i < containers->all.len; i++)
		containers->all.items[i].language =
			leading_language(&containers->all.items[i], &amounts[i * LANGUAGE_COUNT]);
}

/* Samples tell of a container's last moments only if their event measures time. */
static void doubt_last_moments(const struct profile *profile, struct container_use *use)
{
	if (use->total.cpu_seconds == 0 && profile_label(profile, use->label)->has_exited)
		cpu_time_add(&use->time, (struct cpu_time){ 0, READING_SECONDS, DOUBT_NOT_TIME });
}

static bool samples_time(const struct query *query)
{
	for (row_id id = 1; id < profile_count(query->profile, TABLE_EVENT); id++) {
		if (query->filter->event_passes[id] &&
		    event_is_time(profile_event(query->profile, id)))
			return true;
	}
	return false;
}

/* One that gets no CPU has no sample of time. To lack those of another event means nothing. */
static bool is_in_trouble(const struct query *query, const struct container_use *use)
{
	if (query->filter->memory)
		return use->is_chosen && !query->filter->chooses_parts &&
		       use->usage.rss_change >= BYTES_PER_MB;
	return use->is_chosen && samples_time(query) && !query->filter->chooses_parts &&
	       (use->usage.grows_steadily ||
	        (use->usage.has_queue && container_queue_percent(use) >= NOTABLE_QUEUE_PERCENT));
}

static int busiest_first(const void *a, const void *b, void *context)
{
	const struct container_use *first = a;
	const struct container_use *second = b;

	(void)context;
	if (first->cores != second->cores)
		return first->cores > second->cores ? -1 : 1;
	return amount_compare(second->total, first->total);
}

static void count(struct containers *containers)
{
	const struct query *query = containers->query;
	struct cpu_timer timer;
	struct tally stacks;

	tally_init(&stacks, sizeof(struct stack_key));
	cpu_timer_init(&timer, query->profile, query->filter, SUM_OF_CONTAINERS);
	count_samples(containers, &timer, &stacks);
	count_unsampled_time(containers, &timer);
	cpu_timer_deinit(&timer);
	find_hottest(containers, &stacks);
	find_wheres(containers, &stacks);
	find_languages(containers, &stacks);
	tally_deinit(&stacks);
}

void containers_init(struct containers *containers, const struct query *query, bool by_service,
                     uint64_t history_ns)
{
	const struct event_row *event = counted_event(query);

	*containers = (struct containers){
		.query = query,
		.seconds = summary_seconds_between(query->profile, query->filter->first_time,
		                                   query->filter->last_time),
		.event = event->name,
		.wheres = where_of_stacks(query->profile),
	};
	list_containers(containers, by_service);
	cpu_history_init(&containers->history, query->profile, query->filter, event, history_ns);
	count(containers);
	cpu_history_finish(&containers->history);

	containers_add_usage(containers);
	vec_each(use, &containers->all) {
		doubt_last_moments(query->profile, use);
		if (containers->seconds > 0 && cpu_time_is_known(use->time))
			use->cores = use->time.seconds / containers->seconds;
		if (use->total.samples || is_in_trouble(query, use))
			vec_push(&containers->busy, *use);
	}
	vec_sort(&containers->busy, busiest_first, NULL);
}

void containers_deinit(struct containers *containers)
{
	vec_free(&containers->all);
	vec_free(&containers->busy);
	free(containers->use_of_task);
	free(containers->use_of_group);
	free(containers->wheres);
	cpu_history_deinit(&containers->history);

	*containers = (struct containers){ 0 };
}

void container_put_name(const struct profile *profile, const struct container_use *use,
                        struct buffer *out)
{
	struct cursor unit = cgroup_unit(profile_string(profile, use->unit_cgroup));

	if (unit.left)
		buffer_put(out, unit.at, unit.left);
	else
		name_container(profile, use->label, out);
}

void container_put_cores(const struct container_use *use, struct buffer *out)
{
	if (use->cores > 0)
		buffer_printf(out, "%s%.2f", cpu_time_mark(use->time), use->cores);
	else
		buffer_put_byte(out, '-');
}

void container_put_where(const struct profile *profile, const struct container_use *use,
                         struct buffer *name, struct buffer *rest)
{
	bool has_line = frame_is_interpreted(profile, use->where_frame);

	if (!use->total.samples) {
		buffer_put_byte(name, '-');
		return;
	}
	where_put_name(profile, use->where_frame, name);
	if (has_line)
		where_put_origin(profile, use->where_frame, rest);
	buffer_printf(rest, " %.0f%%", amount_percent(use->where, use->total));
	if (!has_line)
		where_put_origin(profile, use->where_frame, rest);
}
