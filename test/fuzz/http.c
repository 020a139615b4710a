/* The target for what a server sends: a response, and the URL that it redirects to. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/number.h"
#include "fuzz.h"
#include "net/http_response.h"
#include "net/url.h"

struct pieces {
	struct cursor rest;
	size_t size;
};

static int give_piece(void *context, struct cursor *ret, struct error *err)
{
	struct pieces *pieces = context;

	(void)err;
	*ret = cur_slice(&pieces->rest, min_u64(pieces->size, pieces->rest.left));
	return 0;
}

static void require_one_word(struct cursor text)
{
	while (text.left)
		REQUIRE(cur_u8(&text) > ' ');
}

static void follow(struct cursor location)
{
	struct url url;

	url_parse(cur_of_text("http://host:1/a/b?c"), &url);

	auto_free char *next = url_resolve(&url, location);

	if (url_parse(cur_of_text(next), &url) != URL_HTTP)
		return;
	require_one_word(url.authority);
	require_one_word(url.path);
	REQUIRE(url.host.left && !memchr(url.authority.at, '@', url.authority.left));
}

/* Writes down the body, and how the reading ended. */
static void read_in_pieces(struct cursor input, size_t size, struct buffer *outcome)
{
	struct pieces pieces = { input, size };
	struct http_response response = { .receive = give_piece, .context = &pieces };
	struct error err = { 0 };
	struct cursor piece;

	if (http_response_read_head(&response, &err) == 0) {
		follow(buffer_cursor(&response.location));
		while (http_response_read_body(&response, &piece, &err) == 0 && piece.left)
			buffer_put(outcome, piece.at, piece.left);
	}
	REQUIRE(outcome->len <= input.left);
	REQUIRE(err.text[0] || !response.has_length || outcome->len == response.length);
	buffer_printf(outcome, "%d %" PRIu64 " %s", response.status, response.retry_after,
	              err.text);
	http_response_deinit(&response);
}

/* How the network cuts the bytes up must make no difference. */
void fuzz_http(struct cursor input)
{
	auto_buffer struct buffer at_once = { 0 };
	auto_buffer struct buffer bytewise = { 0 };

	read_in_pieces(input, SIZE_MAX, &at_once);
	read_in_pieces(input, 1, &bytewise);
	REQUIRE(at_once.len == bytewise.len &&
	        memcmp(at_once.bytes, bytewise.bytes, at_once.len) == 0);
}
