#include <stdlib.h>

#include "base/number.h"
#include "check.h"
#include "export/formats.h"
#include "recording.h"

/* The sanitizers judge this: the rows of a damaged recording can hold any number. */
TEST(export_takes_random_profiles)
{
	static const char *const names[] = { "pprof", "speedscope", "perf", "perf-named" };

	for (size_t round = 0; round < 10 * COUNT_OF(names); round++) {
		struct profile profile;
		struct filter filter;
		struct error err;
		char *bytes;
		size_t len;
		FILE *out = open_memstream(&bytes, &len);

		profile_init(&profile);
		grow_randomly(&profile, 30, 200);
		CHECK_EQ(filter_init(&filter, &profile, &(struct filter_spec){ 0 }, &err), 0);
		export_format_find(names[round % COUNT_OF(names)], &err)
			->write(&profile, &filter, out);
		CHECK_EQ(fclose(out), 0);
		CHECK(len > 500);
		free(bytes);
		filter_deinit(&filter);
		profile_deinit(&profile);
	}
}
