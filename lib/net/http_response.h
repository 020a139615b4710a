/* Reads an HTTP/1.1 response (RFC 9112) from bytes that come in pieces of any size. No error quotes
 * any of them. */
#pragma once

#include "base/buffer.h"

/* For the head with any interim ones before it, and for each line between chunks. */
#define HTTP_MAX_HEAD_BYTES 65536

/* The caller sets the first two fields, and zeroes the rest. */
struct http_response {
	/* Gives the next piece, which stays valid until the next call. At the end it is empty. */
	int (*receive)(void *context, struct cursor *ret, struct error *err);
	void *context;

	/* What the head says. */
	int status;
	bool is_chunked;
	bool has_length;
	uint64_t length;
	uint64_t retry_after; /* seconds; 0 if it is not given, or is a date */
	struct buffer location;

	struct cursor unread; /* of the last piece */
	struct buffer line;
	size_t line_room; /* how many more bytes may be read as lines */
	uint64_t left;    /* of the body, or of its present chunk */
	bool has_begun_chunks;
};

int http_response_read_head(struct http_response *response, struct error *err);
/* Gives the next bytes of the body, valid until the next call. Stop once they are empty. */
int http_response_read_body(struct http_response *response, struct cursor *ret, struct error *err);
void http_response_deinit(struct http_response *response);
