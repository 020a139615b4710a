/* The log of BPF programs, against the true history of a few addresses. */
#include <string.h>

#include "check.h"
#include "kernel/kernel_code.h"

static void add(struct code_log *log, enum sighting_kind kind, uint64_t time, uint64_t pc,
                uint32_t len, const char *name)
{
	code_log_add(log, (struct sighting){ { pc, len, (char *)name }, kind, time });
}

static bool is_named(const struct code_log *log, uint64_t pc, uint64_t time, const char *name)
{
	const struct bpf_function *function = code_log_find(log, pc, time);

	return strcmp(function ? function->name : "", name) == 0;
}

TEST(code_log_follows_an_address_through_time_in_any_order)
{
	static const struct sighting history[] = {
		{ { 100, 50, "old" }, SIGHTING_UNLOADED, 10 },
		{ { 100, 20, "brief" }, SIGHTING_LOADED, 20 },
		{ { 100, 20, "brief" }, SIGHTING_UNLOADED, 30 },
		{ { 90, 30, "new" }, SIGHTING_LOADED, 40 },
		{ { 90, 500, "new" }, SIGHTING_LISTED, 0 },
	};

	for (size_t order = 0; order < 20; order++) {
		struct code_log log = { 0 };

		for (size_t i = 0; i < 5; i++)
			code_log_add(&log, history[(order + i * (1 + order / 5)) % 5]);
		CHECK(is_named(&log, 110, 5, "old"));
		CHECK(is_named(&log, 110, 15, ""));
		CHECK(is_named(&log, 110, 25, "brief"));
		CHECK(is_named(&log, 130, 25, ""));
		CHECK(is_named(&log, 110, 35, ""));
		CHECK(is_named(&log, 110, 45, "new"));
		CHECK(is_named(&log, 95, 5, ""));
		CHECK(is_named(&log, 200, 45, ""));
		code_log_deinit(&log);
	}
}

TEST(code_log_takes_a_full_name_only_for_the_same_tag)
{
	struct code_log log = { 0 };

	add(&log, SIGHTING_LOADED, 1, 100, 10, "bpf_prog_0123456789abcdef_F");
	code_log_rename(&log, &(struct bpf_function){ 100, 10, "bpf_prog_0123456789abcde0_other" });
	CHECK(is_named(&log, 100, 2, "bpf_prog_0123456789abcdef_F"));
	code_log_rename(&log, &(struct bpf_function){ 100, 10, "bpf_prog_0123456789abcdef_full" });
	CHECK(is_named(&log, 100, 2, "bpf_prog_0123456789abcdef_full"));
	code_log_deinit(&log);
}
