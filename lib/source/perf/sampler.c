#include "source/perf/sampler.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/number.h"
#include "source/events/event_names.h"
#include "source/perf/core_types.h"
#include "source/perf/refusal.h"
#include "source/perf/uprobe.h"
#include "unwind/arch.h"

/* Primes, so that sampling does not fall in step with a timer of the target's. */
#define DEFAULT_FREQUENCY 997
#define MIN_DEFAULT_FREQUENCY 97
#define DEFAULT_TOTAL_RATE 8000

#define CLAIM_LAPSE_NS (10 * NS_PER_S)
#define MAX_CLAIMS 65536

bool sampler_uses_cpu(const struct sampler *sampler, int cpu)
{
	return !sampler->options->cpus || cpu_set_has(sampler->options->cpus, (unsigned)cpu);
}

bool sampler_has_probes(const struct sampler_options *options)
{
	vec_each(spec, &options->events) {
		if (spec->probe)
			return true;
	}
	return false;
}

static bool is_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++) {
		if (number % divisor == 0)
			return false;
	}
	return true;
}

static uint64_t default_frequency(const struct sampler *sampler)
{
	uint64_t cpus = 0;

	vec_each(cpu, &sampler->cpus)
		cpus += sampler_uses_cpu(sampler, cpu->number);

	/* Counting every fault takes most of what --memory may cost a target. */
	if (sampler->options->is_always_on || sampler->options->memory)
		return MIN_DEFAULT_FREQUENCY;

	uint64_t frequency = min_u64(DEFAULT_FREQUENCY, DEFAULT_TOTAL_RATE / max_u64(cpus, 1));

	while (!is_prime(frequency))
		frequency--;
	return max_u64(frequency, MIN_DEFAULT_FREQUENCY);
}

/* The kernel lowers its limit by itself when interrupts are slow, so it is read on every run. */
static uint64_t choose_frequency(struct sampler *sampler)
{
	uint64_t wanted = sampler->options->frequency;
	int64_t limit;

	if (sampler->options->period)
		return 0;
	if (!wanted)
		wanted = default_frequency(sampler);
	if (read_number_at(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", &limit) < 0 ||
	    limit <= 0 || wanted <= (uint64_t)limit)
		return wanted;
	vec_push(&sampler->info.notes,
	         xasprintf("the rate was lowered from %" PRIu64 " to %" PRId64
	                   " Hz, the most that kernel.perf_event_max_sample_rate allows",
	                   wanted, limit));
	return (uint64_t)limit;
}

static struct perf_event_attr sampling_attr(const struct sampler *sampler,
                                            const struct event_spec *spec, uint64_t frequency)
{
	struct perf_event_attr attr = attr_quiet(sampler->features);

	attr.type = spec->type;
	attr.config = spec->config;
	attr.config1 = spec->config1;
	attr.config2 = spec->config2;
	attr.sample_type = sampler->sample_layout.sample_type;
	attr.sample_regs_user = sampler->sample_layout.user_regs_mask;
	attr.freq = frequency != 0;
	attr.sample_period = frequency ? frequency : sampler->options->period;
	if (spec->is_every_hit) {
		attr.freq = 0;
		attr.sample_period = 1;
	}
	attr.exclude_user = spec->exclude_user;
	attr.exclude_kernel = spec->exclude_kernel;
	attr.exclude_callchain_kernel = spec->exclude_kernel;
	attr.exclude_hv = spec->exclude_kernel;
	attr.exclude_idle = spec->type == PERF_TYPE_SOFTWARE;
	return attr;
}

static struct coverage coverage_of(const struct sampler *sampler,
                                   const struct perf_event_attr *attr)
{
	return coverage_probe(attr, &sampler->cpus, sampler->options->cpus);
}

static int refuse_event(const struct event_spec *spec, int errnum, struct error *err)
{
	if (is_denial(errnum) || errnum == EMFILE)
		return refusal_explain(errnum, spec->exclude_kernel ? NEED_OWN_TASKS : NEED_KERNEL,
		                       err);
	if (spec->type == PERF_TYPE_TRACEPOINT || spec->type >= PERF_TYPE_MAX) {
		err_set(err, errnum, "the kernel refuses to sample %s", spec->name);
		return err_fix(err, "check its terms; some events can be counted but not sampled");
	}
	if (spec->type == PERF_TYPE_SOFTWARE) {
		err_set(err, errnum, "the kernel refuses to sample %s", spec->name);
		return err_fix(err, "try another rate with -F or -c");
	}
	err_set(err, 0, "this machine has no hardware counter that can sample %s", spec->name);
	return err_fix(err, "virtual machines seldom have one: use -e cpu-clock");
}

static int refuse_cpus(const struct event_spec *spec, const struct coverage *coverage,
                       struct error *err)
{
	auto_free char *others = cpu_set_text(&coverage->elsewhere);

	err_set(err, 0, "only CPUs %s have the event %s, and -C chooses none of them", others,
	        spec->name);
	return err_fix(err, "give -C some of those, or leave it out");
}

/* A task that moves to another type of core would vanish from the profile without a word. */
static char *explain_coverage(const struct event_spec *spec, const struct coverage *coverage)
{
	auto_free char *covered = cpu_set_text(&coverage->covered);
	auto_free char *missed = cpu_set_text(&coverage->missed);

	return xasprintf("%s was sampled only on CPUs %s, since CPUs %s are cores of another type "
	                 "that lacks it; for all of them, record an event such as cycles",
	                 spec->name, covered, missed);
}

/* The highest precision up to the wanted one that costs the event none of its CPUs. A timer or a
 * tracepoint would accept any, and ignore it. */
static void choose_precision(struct sampler *sampler, const struct event_spec *spec,
                             const struct coverage *imprecise, struct perf_event_attr *attr)
{
	attr->precise_ip = event_spec_is_hardware(spec) ? spec->precision : 0;
	for (; attr->precise_ip; attr->precise_ip--) {
		struct coverage coverage = coverage_of(sampler, attr);

		if (memcmp(&coverage.covered, &imprecise->covered, sizeof(coverage.covered)) == 0)
			break;
	}
	if (attr->precise_ip == spec->precision || (attr->precise_ip && spec->takes_any_precision))
		return;
	vec_push(&sampler->info.notes,
	         xasprintf("%s was sampled %s%.*s, since this machine offers no %s for it",
	                   spec->name, attr->precise_ip ? "with :" : "without :p", attr->precise_ip,
	                   "ppp", attr->precise_ip ? "higher precision" : "precise sampling"));
}

static int add_plain_event(struct sampler *sampler, struct event_spec spec, uint64_t frequency,
                           struct error *err)
{
	struct perf_event_attr attr = sampling_attr(sampler, &spec, frequency);
	struct coverage coverage = coverage_of(sampler, &attr);

	if (event_spec_is_cycles(&spec) && !cpu_set_is_empty(&coverage.missed)) {
		event_spec_use_clock(&spec);
		attr = sampling_attr(sampler, &spec, frequency);
		coverage = coverage_of(sampler, &attr);
	}
	if (cpu_set_is_empty(&coverage.covered))
		return cpu_set_is_empty(&coverage.elsewhere)
		               ? refuse_event(&spec, coverage.errnum, err)
		               : refuse_cpus(&spec, &coverage, err);
	if (!cpu_set_is_empty(&coverage.missed))
		vec_push(&sampler->info.notes, explain_coverage(&spec, &coverage));
	choose_precision(sampler, &spec, &coverage, &attr);
	vec_push(&sampler->events, (struct sampled_event){ spec, attr, coverage.covered, false });
	return 0;
}

static int add_event(struct sampler *sampler, struct event_spec spec, uint64_t frequency,
                     struct error *err)
{
	bool is_tracepoint = !spec.probe && spec.type == PERF_TYPE_TRACEPOINT;

	/* Without the kernel most tracepoints would never fire, so a refusal says more. */
	if (!(sampler->features & FEATURE_KERNEL) && !spec.exclude_user && !is_tracepoint)
		spec.exclude_kernel = true;
	if (is_tracepoint && (sampler->options->period || sampler->options->frequency))
		spec.is_every_hit = false;
	if (event_spec_is_plain(&spec))
		return add_plain_event(sampler, spec, frequency, err);
	if (spec.probe &&
	    uprobe_check(spec.probe, sampler->cpus.items[0].number, &spec.type, err) < 0)
		return -1;
	vec_push(&sampler->events,
	         (struct sampled_event){ .spec = spec,
	                                 .attr = sampling_attr(sampler, &spec, frequency) });
	return 0;
}

/* At a function's entry its frame is not built yet, so frame pointers would skip the caller. */
static bool needs_copies(const struct sampler_options *options)
{
	if (!sampler_has_probes(options))
		return options->call_graph == CALL_GRAPH_UNWIND;
	vec_each(spec, &options->events) {
		if (event_spec_follows_calls(spec))
			return true;
	}
	return options->call_graph != CALL_GRAPH_NONE || options->keeps_arguments ||
	       options->keeps_stack_marks;
}

static uint64_t choose_sample_type(const struct sampler *sampler)
{
	uint64_t type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
	                PERF_SAMPLE_CPU;

	/* With a fixed period, asking for it makes software events sample every occurrence. */
	if (!sampler->options->period)
		type |= PERF_SAMPLE_PERIOD;
	if (sampler->options->call_graph != CALL_GRAPH_NONE)
		type |= PERF_SAMPLE_CALLCHAIN;
	if (sampler->sample_layout.user_regs_mask)
		type |= PERF_SAMPLE_REGS_USER;
	if (sampler->sample_layout.user_regs_mask && needs_copies(sampler->options))
		type |= PERF_SAMPLE_STACK_USER;
	if (sampler->features & FEATURE_CGROUP)
		type |= PERF_SAMPLE_CGROUP;
	return type;
}

static bool is_trace(const struct sampler_options *options)
{
	return options->events.len && options->events.items[0].is_trace;
}

static int choose_events(struct sampler *sampler, struct error *err)
{
	uint64_t frequency = choose_frequency(sampler);
	struct event_spec cycles;
	struct error why;

	/* After a loss, a waiting thread is known again by its registers. */
	if ((needs_copies(sampler->options) || sampler->options->off_cpu) &&
	    (sampler->features & FEATURE_USER_STACK))
		sampler->sample_layout.user_regs_mask = UNWIND_NATIVE->sampled_mask;
	sampler->sample_layout.sample_type = choose_sample_type(sampler) | faults_fields(sampler);
	sampler->side_layout.sample_type = attr_side_band(sampler->features).sample_type;
	/* The flag came with MMAP2. */
	sampler->side_layout.lacks_exec_flag = !(sampler->features & FEATURE_MMAP2);
	sampler->side_layout.has_build_ids = sampler->features & FEATURE_BUILD_ID;
	if (!(sampler->features & FEATURE_KERNEL) && !is_trace(sampler->options)) {
		refusal_explain(EACCES, NEED_KERNEL, &why);
		vec_push(&sampler->info.notes,
		         xasprintf("only user mode was recorded: %s", why.text));
	}
	vec_each(spec, &sampler->options->events) {
		if (add_event(sampler, *spec, frequency, err) < 0)
			return -1;
	}
	if (sampler->events.len)
		return 0;
	event_spec_parse("cycles", &cycles, err);
	return add_event(sampler, cycles, frequency, err);
}

/* A sample at every switch gives the stack, and the switch records give the time and the reason. */
static int add_off_cpu_event(struct sampler *sampler, struct error *err)
{
	struct event_spec spec = { .name = "off-cpu",
		                   .type = PERF_TYPE_SOFTWARE,
		                   .config = PERF_COUNT_SW_CONTEXT_SWITCHES };
	struct perf_event_attr attr = sampling_attr(sampler, &spec, 0);

	if (!(sampler->features & FEATURE_KERNEL)) {
		refusal_explain(EACCES, NEED_KERNEL, err);
		return err_wrap(err, "--off-cpu samples threads inside the scheduler");
	}
	attr.sample_period = 1;
	attr.context_switch = 1;

	struct coverage coverage = coverage_of(sampler, &attr);

	if (cpu_set_is_empty(&coverage.covered))
		return err_set(err, 0,
		               "this kernel does not report context switches (Linux 4.3 does); "
		               "leave out --off-cpu");
	vec_push(&sampler->events, (struct sampled_event){ spec, attr, coverage.covered, false });
	return 0;
}

/* A minor fault is counted once it has been served, so its page is there by then. */
static int add_memory_event(struct sampler *sampler, struct error *err)
{
	struct event_spec spec = { .name = MEMORY_EVENT,
		                   .type = PERF_TYPE_SOFTWARE,
		                   .config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
		                   .exclude_kernel = !(sampler->features & FEATURE_KERNEL) };
	struct perf_event_attr attr = sampling_attr(sampler, &spec, 0);

	attr.sample_period = FAULTS_FOR_EACH_SAMPLE;
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;

	struct coverage coverage = coverage_of(sampler, &attr);

	if (cpu_set_is_empty(&coverage.covered))
		return refuse_event(&spec, coverage.errnum, err);
	vec_push(&sampler->events, (struct sampled_event){ spec, attr, coverage.covered, true });
	sampler->info.samples_faults = true;
	return 0;
}

bool sampler_samples_kernel(const struct sampler *sampler)
{
	vec_each(event, &sampler->events) {
		if (!event->attr.exclude_kernel)
			return true;
	}
	return false;
}

int sampler_init(struct sampler *sampler, const struct sampler_options *options,
                 const struct ns_home *home, size_t max_held_fds, struct error *err)
{
	*sampler = (struct sampler){
		.options = options, .home = home, .max_held_fds = max_held_fds, .program = -1
	};
	cpus_online(home->root, &sampler->cpus);
	if (cpus_check(&sampler->cpus, options->cpus, err) < 0)
		return -1;
	if (features_probe(sampler->cpus.items[0].number, &sampler->features) < 0) {
		sampler->is_refused = !is_shortage(errno);
		return refusal_explain(errno, NEED_OWN_TASKS, err);
	}
	if (choose_events(sampler, err) < 0)
		return -1;
	if (options->off_cpu && add_off_cpu_event(sampler, err) < 0)
		return -1;
	if (options->memory && add_memory_event(sampler, err) < 0)
		return -1;
	if (sampler_samples_kernel(sampler) && !kernel_addresses_are_readable())
		vec_push(&sampler->info.notes, kernel_addresses_explain());
	return sampler_create_rings(sampler, err);
}

void sampler_start(struct sampler *sampler)
{
	if (!sampler->info.follows_tasks)
		event_fds_control(&sampler->fds, PERF_EVENT_IOC_ENABLE);
}

/* The event whose samples count for one thread on one CPU. */
struct claim {
	uint64_t id;
	uint64_t time;  /* of its last sample */
	bool has_chain; /* likewise */
};

static uint64_t claim_key(uint32_t tid, uint32_t cpu, size_t index)
{
	return hash_mix((uint64_t)tid << 32 | cpu, hash_mix(0, index));
}

void sampler_forget_claims(struct sampler *sampler, uint32_t tid)
{
	vec_each(cpu, &sampler->cpus) {
		for (size_t index = 0; index < sampler->events.len; index++)
			free(map_remove(&sampler->id_by_thread,
			                claim_key(tid, (uint32_t)cpu->number, index)));
	}
}

/* Of two events that sample one thread on one CPU, the first to deliver counts. Its claim lapses,
 * because the tid may go to a thread that has inherited other events. It also yields to an event
 * that brings an interpreter's frames. */
static bool is_double(struct sampler *sampler, const struct event *sample, size_t index)
{
	uint64_t key = claim_key(sample->tid, sample->cpu, index);
	struct claim *claim = map_get(&sampler->id_by_thread, key);
	bool has_chain = sample->sample.language_chain.left;

	if (claim && claim->id != sample->id && sample->time < claim->time + CLAIM_LAPSE_NS &&
	    (claim->has_chain || !has_chain))
		return true;
	if (!claim) {
		if (sampler->id_by_thread.len >= MAX_CLAIMS)
			map_free_values(&sampler->id_by_thread);
		claim = xmalloc(sizeof(*claim));
		map_put(&sampler->id_by_thread, key, claim);
	}
	*claim = (struct claim){ sample->id, sample->time, has_chain };
	return false;
}

int sampler_event_of(struct sampler *sampler, const struct event *sample)
{
	const struct sampled_event *event = map_get(&sampler->event_by_id, sample->id);
	size_t index = event ? (size_t)(event - sampler->events.items) : 0;

	/* A probe's events come and go, and have their own test for doubles. */
	if (!sampler->may_double || sampler->events.items[index].spec.probe)
		return (int)index;
	return is_double(sampler, sample, index) ? -1 : (int)index;
}

bool sampler_takes_whole(const struct sampler_options *options, const struct ns_home *home,
                         uint32_t pid)
{
	vec_each(id, &options->pids) {
		if (proc_process_of(home, *id) == pid)
			return true;
	}
	return !options->tids.len;
}

bool sampler_can_spare(const struct sampler *sampler, size_t descriptors)
{
	return descriptors * sampler->cpus.len <= sampler->max_held_fds / 4;
}

void sampler_deinit(struct sampler *sampler)
{
	event_fds_deinit(&sampler->fds);
	if (sampler->options)
		close_fd(&sampler->program);
	sampler_unmap_rings(sampler);
	map_free_values(&sampler->id_by_thread);
	map_deinit(&sampler->event_by_id);
	vec_each(dir, &sampler->cgroup_dirs)
		close_fd(dir);
	vec_free(&sampler->cgroup_dirs);
	vec_free(&sampler->cpus);
	vec_free(&sampler->events);
	source_info_deinit(&sampler->info);
}
