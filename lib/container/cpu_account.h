/* Pairs readings of a CPU clock with the weight of the samples that were taken up to each. Samples
 * arrive later than a reading of their time, so the reading is pending until one from after it
 * comes. Times are on the machine's clock. A zeroed account has had no reading. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both figures are totals up to that time. */
struct account_point {
	uint64_t time;
	uint64_t cpu_ns;
	uint64_t weight;
};

struct cpu_account {
	uint64_t weight; /* of all samples so far */
	struct account_point pending;
	struct account_point settled;
	struct account_point written; /* where the next account row begins */
	bool has_inner_container;     /* some of the samples count for that one */
};

/* For a clock that is known to stand at 0 then, before any sample. */
void cpu_account_open(struct cpu_account *account, uint64_t time);
void cpu_account_take_reading(struct cpu_account *account, uint64_t time, uint64_t cpu_ns);
void cpu_account_add_sample(struct cpu_account *account, uint64_t time, uint64_t weight);
/* Every sample up to that time has been added. */
void cpu_account_settle(struct cpu_account *account, uint64_t time);
/* The same where sampling has ended then. Of a later reading only a part counts. */
void cpu_account_close(struct cpu_account *account, uint64_t time);
