#include "net/http_response.h"

#include <ctype.h>

#include "base/number.h"

#define FIRST_FINAL_STATUS 200
#define LAST_STATUS 599

static int fail_as_malformed(struct error *err)
{
	return err_set(err, 0, "its answer is not valid HTTP");
}

static int fail_as_cut_short(struct error *err)
{
	return err_set(err, 0, "its answer was cut short");
}

/* Afterwards nothing is unread only if the connection has ended. */
static int refill(struct http_response *response, struct error *err)
{
	return response->unread.left ? 0
	                             : response->receive(response->context, &response->unread, err);
}

/* The line comes without its end, which may be a bare LF. */
static int read_line(struct http_response *response, struct cursor *ret, struct error *err)
{
	response->line.len = 0;
	do {
		if (!response->line_room--)
			return fail_as_malformed(err);
		if (refill(response, err) < 0)
			return -1;
		if (!response->unread.left)
			return fail_as_cut_short(err);
		buffer_put_byte(&response->line, cur_u8(&response->unread));
		*ret = buffer_cursor(&response->line);
	} while (!cur_accept_suffix(ret, "\n"));
	cur_accept_suffix(ret, "\r");
	return 0;
}

static bool is_word(struct cursor text, const char *lower_case)
{
	while (*lower_case && tolower(cur_u8(&text)) == *lower_case)
		lower_case++;
	return !*lower_case && !text.left;
}

/* False if it leaves in doubt where the body ends, or what its bytes mean. */
static bool take_field(struct http_response *response, struct cursor line)
{
	struct cursor name = cur_until(&line, ':');
	struct cursor value = cur_word(&line);

	cur_skip_blanks(&line);
	if (is_word(name, "location")) {
		response->location.len = 0;
		buffer_put(&response->location, value.at, value.left);
	} else if (is_word(name, "retry-after")) {
		response->retry_after = cur_number(&value, 10);
	} else if (is_word(name, "transfer-encoding")) {
		response->is_chunked = true;
		return is_word(value, "chunked") && !line.left;
	} else if (is_word(name, "content-length")) {
		uint64_t length = cur_number(&value, 10);
		bool agrees = !response->has_length || length == response->length;

		response->has_length = true;
		response->length = length;
		return agrees && !value.failed && !value.left && !line.left;
	}
	return true;
}

static int read_status(struct http_response *response, struct error *err)
{
	struct cursor line;

	if (read_line(response, &line, err) < 0)
		return -1;

	struct cursor version = cur_word(&line);
	struct cursor code = cur_word(&line);
	uint64_t status = cur_number(&code, 10);

	if (!cur_accept(&version, "HTTP/1.") || code.failed || code.left || status > LAST_STATUS)
		return fail_as_malformed(err);
	response->status = (int)status;
	return 0;
}

static int read_fields(struct http_response *response, struct error *err)
{
	struct cursor line = { 0 };

	response->is_chunked = response->has_length = false;
	while (read_line(response, &line, err) == 0) {
		if (!line.left)
			return 0;
		if (!take_field(response, line))
			return fail_as_malformed(err);
	}
	return -1;
}

int http_response_read_head(struct http_response *response, struct error *err)
{
	response->line_room = HTTP_MAX_HEAD_BYTES;
	while (response->status < FIRST_FINAL_STATUS) {
		if (read_status(response, err) < 0 || read_fields(response, err) < 0)
			return -1;
	}
	/* Chunks overrule a length. With neither, the body ends with the connection. */
	response->has_length &= !response->is_chunked;
	if (!response->is_chunked)
		response->left = response->has_length ? response->length : UINT64_MAX;
	return 0;
}

/* A line end closes the chunk before, and the size of this one is on the next line. What follows
 * the last, empty chunk is left unread, since a connection serves one request. */
static int begin_chunk(struct http_response *response, struct error *err)
{
	struct cursor line = { 0 };

	response->line_room = HTTP_MAX_HEAD_BYTES;
	if (response->has_begun_chunks && read_line(response, &line, err) < 0)
		return -1;
	if (line.left)
		return fail_as_malformed(err);
	if (read_line(response, &line, err) < 0)
		return -1;
	response->has_begun_chunks = true;
	response->left = cur_number(&line, 16);
	cur_skip_blanks(&line);
	return line.failed || (line.left && cur_peek(&line) != ';') ? fail_as_malformed(err) : 0;
}

int http_response_read_body(struct http_response *response, struct cursor *ret, struct error *err)
{
	if (response->is_chunked && !response->left && begin_chunk(response, err) < 0)
		return -1;
	if (response->left && refill(response, err) < 0)
		return -1;
	*ret = cur_slice(&response->unread, min_u64(response->left, response->unread.left));
	if (response->left && !ret->left && (response->is_chunked || response->has_length))
		return fail_as_cut_short(err);
	response->left -= ret->left;
	return 0;
}

void http_response_deinit(struct http_response *response)
{
	buffer_deinit(&response->location);
	buffer_deinit(&response->line);
}
