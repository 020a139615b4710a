#include "base/spelling.h"

#include <ctype.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/number.h"

#define ROWS 3 /* a swap looks two rows back */

static bool is_same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

unsigned spelling_distance(const char *a, const char *b)
{
	size_t a_len = strlen(a);
	size_t b_len = strlen(b);
	uint8_t rows[ROWS][SPELLING_MAX_LEN + 1] = { 0 };

	if (a_len > SPELLING_MAX_LEN || b_len > SPELLING_MAX_LEN)
		return UINT_MAX;
	for (size_t j = 0; j <= b_len; j++)
		rows[0][j] = (uint8_t)j;
	for (size_t i = 1; i <= a_len; i++) {
		uint8_t *row = rows[i % ROWS];
		const uint8_t *above = rows[(i - 1) % ROWS];

		row[0] = (uint8_t)i;
		for (size_t j = 1; j <= b_len; j++) {
			uint64_t best = min_u64(min_u64(above[j], row[j - 1]) + 1,
			                        above[j - 1] + !is_same_letter(a[i - 1], b[j - 1]));

			if (i > 1 && j > 1 && is_same_letter(a[i - 1], b[j - 2]) &&
			    is_same_letter(a[i - 2], b[j - 1]))
				best = min_u64(best, rows[(i - 2) % ROWS][j - 2] + 1);
			row[j] = (uint8_t)best;
		}
	}
	return rows[a_len % ROWS][b_len];
}

/* A name that holds the wanted one, as with a namespace left out, counts as barely near. */
void spelling_offer_as(struct spelling *spelling, const char *word, const char *name)
{
	size_t wanted_len = strlen(spelling->wanted);
	size_t len = strlen(word);
	unsigned limit = (unsigned)min_u64(1 + wanted_len / 4, 4);
	bool is_close_in_length = len <= wanted_len + limit && wanted_len <= len + limit;
	unsigned distance =
		is_close_in_length ? spelling_distance(spelling->wanted, word) : UINT_MAX;
	unsigned at = 0;

	if (strlen(name) > SPELLING_MAX_LEN)
		return;
	if (distance > limit) {
		if (!strstr(word, spelling->wanted))
			return;
		distance = (unsigned)(len - wanted_len);
	}
	for (unsigned i = 0; i < spelling->count; i++) {
		if (strcmp(spelling->nearest[i].name, name) == 0)
			return;
	}
	while (at < spelling->count && spelling->nearest[at].distance <= distance)
		at++;
	if (at == SPELLING_NEAREST)
		return;
	if (spelling->count < SPELLING_NEAREST)
		spelling->count++;
	for (unsigned i = spelling->count - 1; i > at; i--)
		spelling->nearest[i] = spelling->nearest[i - 1];
	spelling->nearest[at].distance = distance;
	cur_copy_text(cur_of_text(name), spelling->nearest[at].name, SPELLING_MAX_LEN + 1);
}

void spelling_offer(struct spelling *spelling, const char *name)
{
	spelling_offer_as(spelling, name, name);
}

int spelling_suggest(const struct spelling *spelling, const char *otherwise, struct error *err)
{
	auto_buffer struct buffer names = { 0 };

	if (!spelling->count)
		return err_fix(err, "%s", otherwise);
	for (unsigned i = 0; i < spelling->count; i++) {
		if (i)
			buffer_put_text(&names, i + 1 < spelling->count ? ", " : " or ");
		buffer_put_text(&names, spelling->nearest[i].name);
	}
	return err_fix(err, "did you mean %s?", buffer_text(&names));
}
