/* The parts of a URL that a request needs. */
#pragma once

#include "base/cursor.h"

enum url_kind {
	URL_INVALID,
	URL_HTTP,
	URL_OTHER_SCHEME, /* https, for one; it has no parts here */
};

/* They point into the text. None holds a space or a control byte, nor a user's name or password. */
struct url {
	struct cursor authority; /* the host and the port, as they were written */
	struct cursor host;      /* an IPv6 address has lost its brackets */
	struct cursor port;
	struct cursor path; /* with the query; it may be empty */
};

/* A URL without a scheme is one of http, as it is for curl. */
enum url_kind url_parse(struct cursor text, struct url *ret);
/* Where a redirect from `base` leads. The caller frees it. */
char *url_resolve(const struct url *base, struct cursor location);
