/* A client for plain HTTP/1.1, with a connection for each request. It keeps no state, raises no
 * signal and prints nothing, so any thread may use it. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define HTTP_OK 200
#define HTTP_NOT_FOUND 404
#define HTTP_REASON_BYTES 400
#define HTTP_MAX_REDIRECTS 5
#define HTTP_STRIDE_BYTES (100U << 10)

/* Each is at most INT64_MAX. A failure's errnum tells which one was passed. */
struct http_limits {
	uint64_t stride_ns; /* for each HTTP_STRIDE_BYTES of the body, from the start: ETIMEDOUT */
	uint64_t total_ns;  /* for everything: ETIME */
	uint64_t bytes;     /* of the body: EMSGSIZE */
};

struct http_request {
	const char *url;
	struct http_limits limits;
	/* Gets the body of an answer with HTTP_OK, piece by piece. `length` is that of the whole,
	 * or 0 if the server does not say. */
	int (*take)(void *context, struct cursor piece, uint64_t length, struct error *err);
	void *context;
};

struct http_post {
	const char *url;
	uint64_t timeout_ns;
	const char *fields; /* further lines of the head, each with its CRLF */
	struct cursor body;

	/* What the answer has. The caller zeroes them. */
	uint64_t retry_after;           /* seconds; 0 if it gives none, or a date */
	char reason[HTTP_REASON_BYTES]; /* the start of its body, unless it tells of success */
};

static inline bool http_is_success(int status)
{
	return status / 100 == HTTP_OK / 100;
}

/* Follows redirects, and returns the last status or -1. The errnum is EPROTONOSUPPORT for a URL of
 * another scheme. No error quotes the URL or the server. Looking up a host's name takes as long as
 * resolv.conf allows, whatever the limits. */
int http_get(const struct http_request *request, struct error *err);
/* The same, but it follows no redirect, so the fields reach no other host. */
int http_post(struct http_post *post, struct error *err);
