/* When the side-band is looked at, and how often its doorbell can ring in between. */
#include "source/perf/side_band.h"

#include "base/clock.h"
#include "base/number.h"
#include "check.h"

#define DOORBELL_BYTES (4 * KIB)
#define SIDE_RING_BYTES (512 * KIB)

/* As the kernel works it out. */
static uint64_t room_in(const struct ring *ring)
{
	return (ring->control->data_tail - ring->control->data_head - 1) & (ring->size - 1);
}

TEST(side_band_is_read_in_batches_while_its_doorbell_keeps_ringing)
{
	static struct perf_event_mmap_page controls[2];
	struct ring doorbell = { .control = &controls[0], .size = DOORBELL_BYTES };
	struct ring side_ring = { .control = &controls[1], .size = SIDE_RING_BYTES };
	struct sampler sampler = { .options = &(struct sampler_options){ 0 },
		                   .side_rings = { &side_ring, 1, 1 },
		                   .doorbells = { &doorbell, 1, 1 } };
	const struct source_info *info = &sampler.info;
	struct side_band side_band = { 0 };
	struct event_sink none = { 0 };

	side_band_drain(&side_band, &sampler, none);
	CHECK(!info->side_band_due_at && !info->is_side_band_paused);
	for (uint64_t storm_ns = 0; storm_ns < 100 * NS_PER_MS; storm_ns += NS_PER_MS) {
		CHECK(room_in(&doorbell) > doorbell_watermark());
		CHECK(room_in(&doorbell) < 4 * (uint64_t)doorbell_watermark());
		doorbell.control->data_head += room_in(&doorbell);
		side_band.busy_since = storm_ns ? monotonic_ns() - storm_ns : 0;
		side_band_drain(&side_band, &sampler, none);
		CHECK(info->side_band_due_at);
		CHECK(info->side_band_due_at <= monotonic_ns() + 4 * NS_PER_MS);
		CHECK(storm_ns || !info->is_side_band_paused);
	}
	CHECK(info->is_side_band_paused);
	sampler.info.side_band_due_at = monotonic_ns();
	side_band_drain(&side_band, &sampler, none);
	CHECK(!info->side_band_due_at && !info->is_side_band_paused);
}
