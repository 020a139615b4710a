#include "view/containers/findings.h"

#include "base/alloc.h"
#include "base/map.h"
#include "base/sort.h"
#include "view/summary.h"

/* Throttling matters from this share of the periods, if it also takes this share of the time. */
#define THROTTLED_PERCENT 10
#define THROTTLED_SHARE 0.05
/* A wait for a CPU must not be small beside the time that the container ran. */
#define QUEUED_FOR_EACH_RAN 0.75
/* A container that has more than this of its CPUs only waits for its own threads. */
#define OWN_SHARE_OF_CPUS 0.6
/* Where the recording shows no neighbour, a smaller ratio may be threads taking turns. */
#define UNEXPLAINED_QUEUED_FOR_EACH_RAN 3
/* Where an unseen one may have run more, a neighbour is named if it ran so many times as long. */
#define TELLING_NEIGHBOUR 3
#define MIN_RAN_SECONDS 0.02
#define MIN_SECONDS 0.5

/* Who ran on a CPU. Outside containers and services the command tells more than "host". */
struct runner_key {
	row_id host;
	uint32_t cpu;
	uint32_t use;
	string_id comm;
};

/* What the samples say of the CPUs that a container was seen on, or of all if it has none. */
struct neighbours {
	size_t cpus;
	double own_seconds;
	double others_seconds;
	double most_seconds;
	struct runner_key most;
};

struct finder {
	const struct containers *containers;
	const struct profile *profile;
	finding_list findings;
	bool has_runners; /* they are counted only once a container has waited */
	struct tally runners;
	uint32_t *only_tid; /* for each use: 0 without samples, UINT32_MAX with several threads */
};

static void add_finding(struct finder *finder, const struct container_use *use,
                        enum finding_kind kind, double size, struct buffer *text)
{
	auto_buffer struct buffer name = { 0 };

	container_put_name(finder->profile, use, &name);
	vec_push(&finder->findings,
	         (struct finding){ kind, use->label, use->unit_cgroup, size,
	                           xstrdup(buffer_text(&name)), xstrdup(buffer_text(text)) });
}

static bool find_throttling(struct finder *finder, const struct container_use *use)
{
	const char *source = container_limit_source(finder->profile, use);
	double seconds = use->usage.throttled_seconds;
	auto_buffer struct buffer text = { 0 };

	if (!source || !use->total.samples || use->usage.periods == 0 ||
	    container_throttled_percent(use) < THROTTLED_PERCENT ||
	    seconds < THROTTLED_SHARE * finder->containers->seconds)
		return false;
	buffer_printf(&text, "throttled in %.0f%% of periods (%.1f s%s) by %s limit of ",
	              container_throttled_percent(use), seconds,
	              seconds > finder->containers->seconds ? " on all CPUs" : "",
	              *source == '/'               ? "the"
	              : strcmp(source, "pod") == 0 ? "its pod's"
	                                           : "its");
	container_put_limit(finder->profile, use, &text);
	buffer_printf(&text, " cores%s%s", *source == '/' ? " on " : "",
	              *source == '/' ? source : "");
	add_finding(finder, use, FINDING_THROTTLED, seconds, &text);
	return true;
}

/* Whatever the filter, but within its time. A sample of the idle task is of nobody. */
static void count_runners(struct finder *finder)
{
	const struct containers *containers = finder->containers;
	const struct filter *filter = containers->query->filter;
	const struct profile *profile = finder->profile;

	finder->has_runners = true;
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct task_row *task = profile_task(profile, it.sample.task);
		uint32_t at = containers->use_of_task[it.sample.task];
		const struct container_use *use = &containers->all.items[at];
		bool has_name = profile_label(profile, use->label)->name || use->unit_cgroup;
		struct runner_key key = { profile_container(profile, task->container)->host,
			                  it.sample.cpu, at, has_name ? 0 : task->comm };
		struct amount amount = amount_of_sample(profile, &it.sample);
		uint32_t *tid = &finder->only_tid[at];

		if (it.sample.time < filter->first_time || it.sample.time > filter->last_time ||
		    amount.cpu_seconds == 0 || !task->tid)
			continue;
		tally_add(&finder->runners, &key, amount);
		*tid = !*tid || *tid == task->tid ? task->tid : UINT32_MAX;
	}
}

static uint64_t cpu_of(const struct runner_key *key)
{
	return (uint64_t)key->host << 32 | key->cpu;
}

static void add_neighbour(struct neighbours *found, struct tally *sums, struct runner_key key,
                          struct amount amount)
{
	key.host = key.cpu = 0;

	uint32_t index = tally_add(sums, &key, amount);

	found->others_seconds += amount.cpu_seconds;
	if (sums->amounts.items[index].cpu_seconds > found->most_seconds) {
		found->most_seconds = sums->amounts.items[index].cpu_seconds;
		found->most = key;
	}
}

static struct neighbours neighbours_of(struct finder *finder, uint32_t use)
{
	struct tally *runners = &finder->runners;
	struct neighbours found = { 0 };
	struct map cpus = { 0 };
	struct tally sums;

	if (!finder->has_runners)
		count_runners(finder);
	tally_init(&sums, sizeof(struct runner_key));
	for (uint32_t i = 1; i < runners->amounts.len; i++) {
		struct runner_key *key = row_set_at(&runners->keys, i);

		if (key->use == use) {
			map_put(&cpus, cpu_of(key), key);
			found.own_seconds += runners->amounts.items[i].cpu_seconds;
		}
	}
	for (uint32_t i = 1; i < runners->amounts.len; i++) {
		const struct runner_key *key = row_set_at(&runners->keys, i);

		if (key->use != use && (!cpus.len || map_get(&cpus, cpu_of(key))))
			add_neighbour(&found, &sums, *key, runners->amounts.items[i]);
	}
	found.cpus = cpus.len;
	map_deinit(&cpus);
	tally_deinit(&sums);
	return found;
}

/* Without that, nothing says how much anyone ran. */
static bool measures_time(const struct profile *profile)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		if (event_is_time(profile_event(profile, id)))
			return true;
	}
	return false;
}

static void put_runner(const struct finder *finder, struct runner_key runner, struct buffer *text)
{
	if (runner.comm)
		buffer_printf(text, "%s on the ", profile_string(finder->profile, runner.comm));
	container_put_name(finder->profile, &finder->containers->all.items[runner.use], text);
	buffer_put_text(text, " ran most");
}

/* A recording of a part of the machine leaves time on those CPUs to whoever was not recorded. */
static void put_neighbour(const struct finder *finder, const struct neighbours *found,
                          struct buffer *text)
{
	uint64_t cpus = found->cpus ? found->cpus : summary_of(finder->profile).cpus;
	double unseen = (double)cpus * finder->containers->seconds - found->own_seconds -
	                found->others_seconds;
	bool sees_all = accounts_cover_all_cpus(finder->profile);

	if (found->most_seconds > MIN_RAN_SECONDS && (sees_all || found->most_seconds > unseen)) {
		buffer_put_text(text, "; ");
		put_runner(finder, found->most, text);
	} else if (found->most_seconds >
	           TELLING_NEIGHBOUR * (found->own_seconds + MIN_RAN_SECONDS)) {
		buffer_put_text(text, "; of those recorded, ");
		put_runner(finder, found->most, text);
	} else if (!sees_all) {
		buffer_put_text(text, summary_traits(finder->profile).of_all & RUN_USES_PTRACE
		                              ? "; -a with perf events shows who ran"
		                              : "; record with -a to see who ran");
	}
}

static bool waits_for_itself(const struct finder *finder, uint32_t at,
                             const struct neighbours *found, double queued_cores)
{
	double cores = found->own_seconds / finder->containers->seconds;
	double other_cores = found->others_seconds / finder->containers->seconds;
	bool is_explained = other_cores >= (queued_cores < 1 ? queued_cores : 1) / 2;

	if (found->cpus && cores > OWN_SHARE_OF_CPUS * (double)found->cpus)
		return true;
	return !is_explained && finder->only_tid[at] == UINT32_MAX &&
	       queued_cores < UNEXPLAINED_QUEUED_FOR_EACH_RAN * cores;
}

static void find_starving(struct finder *finder, uint32_t at)
{
	const struct container_use *use = &finder->containers->all.items[at];
	double seconds = use->usage.seconds;
	double waited = use->usage.queued_seconds - use->usage.throttled_seconds;
	auto_buffer struct buffer text = { 0 };

	if (seconds < MIN_SECONDS || 100 * waited < NOTABLE_QUEUE_PERCENT * seconds ||
	    !measures_time(finder->profile))
		return;

	struct neighbours found = neighbours_of(finder, at);
	/* The counters can cover less time than the samples, so the two are compared in cores. */
	double cores = found.own_seconds / finder->containers->seconds;

	if (waited / seconds < QUEUED_FOR_EACH_RAN * cores ||
	    waits_for_itself(finder, at, &found, waited / seconds))
		return;
	buffer_printf(&text, "waited %.1f s for a CPU", waited);
	put_neighbour(finder, &found, &text);
	add_finding(finder, use, FINDING_STARVED, waited, &text);
}

static void find_growth(struct finder *finder, const struct container_use *use)
{
	auto_buffer struct buffer text = { 0 };

	if (!use->usage.grows_steadily ||
	    use->usage.rss_change <= BYTES_PER_MB * use->usage.seconds)
		return;

	double rate = use->usage.rss_change / use->usage.seconds;

	buffer_printf(&text, "memory grows by %.1f MB/s, and has reached %.0f MB",
	              rate / BYTES_PER_MB, use->usage.rss_bytes / BYTES_PER_MB);
	if (!finder->containers->query->filter->memory)
		buffer_put_text(&text, summary_traits(finder->profile).of_any & RUN_FOLLOWS_MEMORY
		                               ? ": report with --memory"
		                               : ": record with --memory");
	add_finding(finder, use, FINDING_MEMORY_GROWTH, rate, &text);
}

static int worst_first(const void *a, const void *b, void *context)
{
	const struct finding *first = a;
	const struct finding *second = b;

	(void)context;
	if (first->kind != second->kind)
		return first->kind < second->kind ? -1 : 1;
	return (first->size < second->size) - (first->size > second->size);
}

static finding_list find_all(const struct containers *containers)
{
	auto_free uint32_t *tids = xcalloc(containers->all.len, sizeof(*tids));
	struct finder finder = { containers, containers->query->profile, .only_tid = tids };

	tally_init(&finder.runners, sizeof(struct runner_key));
	for (uint32_t at = 0; containers->seconds > 0 && at < containers->all.len; at++) {
		const struct container_use *use = &containers->all.items[at];

		if (!use->is_chosen)
			continue;
		/* A throttled thread is on the run queue too, but no neighbour is to blame. */
		if (!find_throttling(&finder, use))
			find_starving(&finder, at);
		find_growth(&finder, use);
	}
	tally_deinit(&finder.runners);
	vec_sort(&finder.findings, worst_first, NULL);
	return finder.findings;
}

finding_list findings_of(const struct containers *containers)
{
	struct containers services;

	if (!containers->joins_services)
		return find_all(containers);
	containers_init(&services, containers->query, true, NO_HISTORY);

	finding_list findings = find_all(&services);

	containers_deinit(&services);
	return findings;
}

void findings_deinit(finding_list *findings)
{
	vec_each(finding, findings) {
		free(finding->name);
		free(finding->text);
	}
	vec_free(findings);
}

const char *finding_kind_name(enum finding_kind kind)
{
	static const char *const names[] = {
		[FINDING_THROTTLED] = "throttled",
		[FINDING_STARVED] = "starved",
		[FINDING_MEMORY_GROWTH] = "memory_growth",
	};

	return names[kind];
}
