#include "recording.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/hash.h"
#include "check.h"
#include "store/schema.h"

static size_t target_len(const struct profile *profile, size_t target)
{
	return target == TARGET_STRING ? profile->strings.strings.len : profile->tables[target].len;
}

static void fill_randomly(const struct profile *profile, size_t table, void *row)
{
	for (const struct column *column = schema[table].columns; column->number; column++) {
		uint64_t value = test_random();

		if (column->target == TARGET_NONE)
			value >>= test_random_below(64);
		else
			value %= target_len(profile, column->target);
		column_set(column, row, value);
	}
}

void grow_randomly(struct profile *profile, size_t rows, size_t samples)
{
	for (size_t i = 0; i < rows; i++) {
		auto_free char *text = xasprintf("name_%u", (unsigned)test_random_below(4 * rows));

		profile_add_string(profile, text);
		for (size_t table = 0; table < TABLE_COUNT; table++) {
			auto_free void *row = xcalloc(1, schema[table].row_size);

			fill_randomly(profile, table, row);
			row_set_add(&profile->tables[table], row);
		}
	}
	for (size_t i = 0; i < samples; i++) {
		struct sample sample = { 0 };

		fill_randomly(profile, SCHEMA_SAMPLES, &sample);
		sample_log_append(&profile->samples, &sample);
	}
}

static uint64_t fingerprint(const struct profile *profile, size_t table, const void *row)
{
	uint64_t hash = 0;

	for (const struct column *column = schema[table].columns; column->number; column++) {
		uint64_t value = column_get(column, row);
		size_t target = column->target;

		if (target == TARGET_STRING) {
			const char *text = profile_string(profile, (string_id)value);

			value = hash_bytes(text, strlen(text));
		} else if (target != TARGET_NONE && value) {
			value = fingerprint(profile, target,
			                    row_set_at(&profile->tables[target], (row_id)value));
		}
		hash = hash_mix(hash, value);
	}
	return hash;
}

void put_fingerprints(const struct profile *profile, struct buffer *out)
{
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);)
		buffer_put_uint(out, fingerprint(profile, SCHEMA_SAMPLES, &it.sample),
		                sizeof(uint64_t));
}

int load_bytes(const void *bytes, size_t len, struct profile *ret, struct error *err)
{
	auto_close int fd = memfd_create("recording", MFD_CLOEXEC);

	CHECK_EQ(write_all(fd, bytes, len), 0);
	CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
	profile_init(ret);
	return store_read(fd, "in", ret, err);
}

bool has_note(const struct profile *profile, const char *part)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_NOTE); id++) {
		if (strstr(profile_string(profile, profile_note(profile, id)->text), part))
			return true;
	}
	return false;
}

static void check_row(const struct profile *profile, size_t table, const void *row)
{
	for (const struct column *column = schema[table].columns; column->number; column++) {
		if (column->target != TARGET_NONE)
			CHECK(column_get(column, row) < target_len(profile, column->target));
	}
}

void check_references(const struct profile *profile)
{
	for (size_t table = 0; table < TABLE_COUNT; table++) {
		for (row_id id = 0; id < profile->tables[table].len; id++)
			check_row(profile, table, row_set_at(&profile->tables[table], id));
	}
	for (row_id id = 1; id < profile_count(profile, TABLE_STACK); id++)
		CHECK(profile_stack(profile, id)->parent < id);
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);)
		check_row(profile, SCHEMA_SAMPLES, &it.sample);
}
