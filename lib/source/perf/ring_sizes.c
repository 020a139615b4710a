/* Sizes a sampler's rings and its copies of the stack together, from the rate and from the locked
 * memory that is allowed. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/budget.h"
#include "base/clock.h"
#include "base/number.h"
#include "source/perf/refusal.h"
#include "source/perf/side_band.h"

#define SIDE_RING_BYTES (512 * KIB)
#define MIN_RING_BYTES (256 * KIB)
#define MAX_RING_BYTES (16 * MIB)
#define MIN_SIDE_RING_BYTES (128 * KIB)
#define ALL_SIDE_RINGS_BYTES (32 * MIB)
#define ALL_SAMPLE_RINGS_BYTES (224 * MIB)
/* How long the recorder can be kept from running before a ring overflows: wanted, and least. */
#define RING_HOLDS_MS 100
#define RING_MUST_HOLD_MS 20
/* The same for low rates. At the default one of a large machine, the first lasts 300 ms. */
#define RING_HOLDS_SAMPLES 30
#define RING_MUST_HOLD_SAMPLES 8
#define SAMPLE_BYTES_WITHOUT_STACK 1024
/* A high rate alone does not shrink the copy below this. */
#define USEFUL_STACK_BYTES (8 * KIB)
/* Without stacks, a copy serves only the arguments that markers keep near its top. */
#define OPERAND_STACK_BYTES 512
/* Guesses at events whose rate is up to the target. */
#define COUNTING_EVENT_RATE 100000
#define SWITCH_RATE 4000
#define SAMPLED_FAULT_RATE 4000
/* In a second. Past a few walkers, the main thread cannot keep up with them. */
#define SAMPLES_FOR_EACH_WALKER 12000
#define CPUS_FOR_EACH_WALKER 16
#define MAX_WALKERS 4
#define FIELDS_AFTER_STACK (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE)
#define MORE_MEMORY "allow more memory (ulimit -v)"
#define MORE_LOCKED_MEMORY                                                                         \
	"allow more locked memory (raise ulimit -l, add CAP_IPC_LOCK, or end other profilers)"

static uint64_t expected_rate(const struct sampled_event *event)
{
	if (event->spec.is_trace)
		return 0;
	if (event->attr.context_switch)
		return SWITCH_RATE;
	if (event->is_of_memory)
		return SAMPLED_FAULT_RATE;
	if (event->attr.freq)
		return event->attr.sample_freq;
	if (event_spec_is_clock(&event->spec))
		return NS_PER_S / event->attr.sample_period;
	return COUNTING_EVENT_RATE;
}

/* A power of two from `least` up, within the limits for one ring and for `all` of its kind. */
static size_t fit_ring(const struct sampler *sampler, uint64_t least, uint64_t wanted, uint64_t all)
{
	uint64_t limit = min_u64(MAX_RING_BYTES, all / sampler->cpus.len);
	size_t size = least;

	while (size < wanted && size * 2 <= limit)
		size *= 2;
	return size;
}

static uint64_t total_rate(const struct sampler *sampler)
{
	uint64_t rate = 1;

	vec_each(event, &sampler->events)
		rate += expected_rate(event);
	return rate;
}

size_t sampler_wanted_walkers(const struct sampler *sampler)
{
	uint64_t for_rate = total_rate(sampler) * sampler->cpus.len / SAMPLES_FOR_EACH_WALKER;

	return min_u64(min_u64(for_rate, sampler->cpus.len / CPUS_FOR_EACH_WALKER), MAX_WALKERS);
}

static size_t fit_sample_ring(const struct sampler *sampler, uint64_t samples, uint64_t stack_bytes)
{
	return fit_ring(sampler, MIN_RING_BYTES,
	                samples * (SAMPLE_BYTES_WITHOUT_STACK + stack_bytes),
	                ALL_SAMPLE_RINGS_BYTES);
}

/* With very many CPUs, whole copies would leave a ring room for too few samples. */
static uint64_t default_stack_bytes(const struct sampler *sampler)
{
	size_t ring_bytes = fit_sample_ring(sampler, RING_HOLDS_SAMPLES, DEFAULT_STACK_BYTES);

	return ring_bytes / RING_HOLDS_SAMPLES < DEFAULT_STACK_BYTES ? DEFAULT_STACK_BYTES / 2
	                                                             : DEFAULT_STACK_BYTES;
}

static uint64_t wanted_stack_bytes(const struct sampler *sampler)
{
	if (!(sampler->sample_layout.sample_type & PERF_SAMPLE_STACK_USER))
		return 0;
	if (sampler->options->call_graph == CALL_GRAPH_NONE)
		return sampler->options->keeps_arguments ? OPERAND_STACK_BYTES : sizeof(uint64_t);
	return sampler->options->stack_bytes ? sampler->options->stack_bytes
	                                     : default_stack_bytes(sampler);
}

/* A copy takes its full size in the ring, however little of the stack is in use. */
static size_t wanted_sample_ring(const struct sampler *sampler)
{
	uint64_t samples = max_u64(total_rate(sampler) * RING_HOLDS_MS / 1000, RING_HOLDS_SAMPLES);

	return fit_sample_ring(sampler, samples, wanted_stack_bytes(sampler));
}

/* Each CPU also has a side-band ring, of at most half the size. */
static bool fits_address_space(const struct sampler *sampler, size_t ring_bytes)
{
	return (ring_bytes + ring_bytes / 2) * sampler->cpus.len <=
	       budget_bytes(BUDGET_RINGS, UINT64_MAX);
}

/* -F does not set the rate of an event with a period. A size that was asked for is not shrunk. */
static const char *way_to_deeper_stacks(const struct sampler *sampler)
{
	vec_each(event, &sampler->events) {
		if (!event->attr.freq && !event->spec.is_trace)
			return "ask for a size, as in --call-graph dwarf,32768";
	}
	return "lower -F";
}

static void note_small_copies(struct sampler *sampler, uint64_t bytes, bool is_for_rate)
{
	auto_buffer struct buffer note = { 0 };

	buffer_printf(&note, "the rings allow copies of only %u bytes of each stack",
	              (unsigned)bytes);
	if (is_for_rate)
		buffer_printf(&note, "; for deeper stacks %s", way_to_deeper_stacks(sampler));
	if (sampler->small_rings_fix)
		buffer_printf(&note, is_for_rate ? ", or %s" : "; for deeper stacks %s",
		              sampler->small_rings_fix);
	vec_push(&sampler->info.notes, xstrdup(buffer_text(&note)));
}

static void fit_stack_copies(struct sampler *sampler, size_t ring_bytes)
{
	uint64_t wanted = wanted_stack_bytes(sampler);
	uint64_t by_ring = min_u64(wanted, ring_bytes / RING_MUST_HOLD_SAMPLES);
	uint64_t bytes = by_ring;
	uint64_t type = sampler->sample_layout.sample_type;
	uint64_t for_rate = ring_bytes * 1000 / (total_rate(sampler) * RING_MUST_HOLD_MS);

	if (!sampler->options->stack_bytes)
		bytes = min_u64(bytes, max_u64(for_rate, USEFUL_STACK_BYTES));
	bytes -= bytes % sizeof(uint64_t);
	sampler->is_copy_capped = bytes < wanted && bytes == ring_bytes / RING_MUST_HOLD_SAMPLES;
	vec_each(event, &sampler->events)
		event->attr.sample_stack_user = (uint32_t)bytes;
	vec_each(ring, &sampler->sample_rings) {
		ring->stack_bytes = bytes;
		ring->bytes_after_stack =
			sizeof(uint64_t) *
			(1 + (size_t)__builtin_popcountll(type & FIELDS_AFTER_STACK));
	}
	if (bytes < wanted &&
	    !(sampler_has_probes(sampler->options) && bytes >= USEFUL_STACK_BYTES))
		note_small_copies(sampler, bytes, bytes < by_ring);
}

static int map_rings(struct sampler *sampler, ring_list *rings, size_t size, uint32_t wake_bytes)
{
	struct perf_event_attr attr = attr_quiet(sampler->features);

	attr.watermark = 1;
	attr.wakeup_watermark = wake_bytes;
	vec_each(cpu, &sampler->cpus) {
		int fd = perf_open(&attr, 0, cpu->number, 0);
		struct ring ring;

		if (fd < 0 || ring_init(&ring, fd, size) < 0)
			return -1;
		if (sampler->sample_layout.sample_type & PERF_SAMPLE_ADDR)
			ring.address_bytes = sizeof(uint64_t);
		vec_push(rings, ring);
	}
	return 0;
}

static int map_all_rings(struct sampler *sampler, size_t size, size_t side_size)
{
	if (side_band_has_doorbells(sampler) &&
	    map_rings(sampler, &sampler->doorbells, (size_t)getpagesize(), doorbell_watermark()) <
	            0)
		return -1;
	if (map_rings(sampler, &sampler->side_rings, side_size,
	              side_band_watermark(sampler, side_size)) < 0)
		return -1;
	return map_rings(sampler, &sampler->sample_rings, size, (uint32_t)(size / 4));
}

static void unmap_rings(ring_list *rings)
{
	vec_each(ring, rings)
		ring_deinit(ring);
	vec_free(rings);
}

void sampler_unmap_rings(struct sampler *sampler)
{
	unmap_rings(&sampler->doorbells);
	unmap_rings(&sampler->side_rings);
	unmap_rings(&sampler->sample_rings);
}

/* Locked memory is limited for each user, and only mmap tells how much is left. */
int sampler_create_rings(struct sampler *sampler, struct error *err)
{
	size_t side_size =
		fit_ring(sampler, MIN_SIDE_RING_BYTES, SIDE_RING_BYTES, ALL_SIDE_RINGS_BYTES);
	size_t page = (size_t)getpagesize();

	for (size_t size = wanted_sample_ring(sampler); size >= page; size /= 2) {
		if (!fits_address_space(sampler, size)) {
			sampler->small_rings_fix = MORE_MEMORY;
			continue;
		}
		side_size = max_u64(page, min_u64(side_size, size / 2));
		if (map_all_rings(sampler, size, side_size) == 0) {
			fit_stack_copies(sampler, size);
			return 0;
		}

		int errnum = errno;

		sampler_unmap_rings(sampler);
		if (errnum != EPERM && errnum != ENOMEM)
			return refusal_explain(errnum, NEED_OWN_TASKS, err);
		sampler->small_rings_fix = errnum == EPERM ? MORE_LOCKED_MEMORY : MORE_MEMORY;
	}
	err_set(err, 0, "there is no room left for the rings");
	return err_fix(err, "%s", sampler->small_rings_fix);
}
