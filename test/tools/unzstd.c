/* Unpacks zstd from the standard input, which it feeds to the decoder in pieces of one size.
 * The exit status is 1 for an error, 3 if the input stops between blocks, and 4 if it is cut short.
 * usage: unzstd PIECE_BYTES */
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "codec/zstd.h"

int main(int argc, char **argv)
{
	static const int exit_statuses[] = { [ZSTD_BETWEEN_BLOCKS] = 3, [ZSTD_CUT_SHORT] = 4 };

	if (argc != 2)
		return 2;

	size_t piece_bytes = strtoull(argv[1], NULL, 10);
	auto_free uint8_t *piece = xmalloc(piece_bytes);
	struct zstd *zstd = zstd_create();
	struct error err;
	int status = 0;

	while (status == 0 && !feof(stdin)) {
		struct cursor in = cur_make(piece, fread(piece, 1, piece_bytes, stdin));
		struct cursor block;

		while ((status = zstd_next(zstd, &in, &block, &err)) > 0)
			fwrite(block.at, 1, block.left, stdout);
	}
	if (status < 0)
		fprintf(stderr, "%s\n", err.text);
	status = status < 0 ? 1 : exit_statuses[zstd_place(zstd)];
	zstd_destroy(zstd);
	return status;
}
