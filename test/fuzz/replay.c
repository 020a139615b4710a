/* Stands in for libFuzzer, so that the targets run against the library that the unit tests use.
 * usage: replay --target=NAME MUTANTS FILE...
 * Runs each file, and that many seeded mutants of it. Paths must be absolute. The last line on
 * stderr is the number of runs; after a crash, the last run's name is above the report. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "fuzz.h"

#define MAX_FILE_BYTES (16 * MIB)
#define MAX_CHANGES 4
#define MAX_SECONDS 30

static void run(struct cursor input)
{
	/* Exactly its size, so that ASan sees a read past the end. */
	auto_free uint8_t *copy = xmemdup(input.at, input.left);

	alarm(MAX_SECONDS);
	LLVMFuzzerTestOneInput(copy, input.left);
}

static void change(struct buffer *file)
{
	size_t at = (size_t)random() % file->len;
	size_t width = min_u64(1U << random() % 4, file->len - at);

	switch (random() % 8) {
	case 0:
		file->len = at + 1;
		break;
	case 1:
		memset(file->bytes + at, UINT8_MAX, width);
		break;
	case 2:
		memset(file->bytes + at, 0, width);
		break;
	case 3:
		memmove(file->bytes + (size_t)random() % (at + 1), file->bytes + at, width);
		break;
	default:
		file->bytes[at] ^= 1 << random() % 8;
	}
}

static void run_mutant(const struct buffer *file, unsigned seed)
{
	auto_buffer struct buffer mutant = { 0 };

	buffer_put(&mutant, file->bytes, file->len);
	srandom(seed);
	for (long left = random() % MAX_CHANGES; seed && mutant.len && left >= 0; left--)
		change(&mutant);
	run(buffer_cursor(&mutant));
}

int main(int argc, char **argv)
{
	auto_buffer struct buffer file = { 0 };
	unsigned long mutants = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
	size_t runs = 0;

	LLVMFuzzerInitialize(&argc, &argv);
	for (int i = 3; i < argc; i++) {
		REQUIRE(read_file_at(AT_FDCWD, argv[i], MAX_FILE_BYTES, &file) == 0);
		for (unsigned seed = 0; seed <= mutants; seed++, runs++) {
			fprintf(stderr, "%s, mutant %u\n", argv[i], seed);
			run_mutant(&file, seed);
		}
	}
	fprintf(stderr, "%zu runs\n", runs);
	return 0;
}
