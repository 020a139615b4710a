#include "net/url.h"

#include <strings.h>

#include "base/alloc.h"

#define HTTP "http"
#define HTTP_PORT "80"

static struct cursor take_before_any(struct cursor *text, const char *delimiters)
{
	size_t len = 0;

	while (len < text->left && !strchr(delimiters, text->at[len]))
		len++;
	return cur_slice(text, len);
}

/* Steps over "SCHEME://" if the text starts so. Otherwise the result is empty. */
static struct cursor take_scheme(struct cursor *text)
{
	struct cursor rest = *text;
	struct cursor scheme = take_before_any(&rest, ":/?#");

	if (!cur_accept(&rest, "://"))
		return cur_make(NULL, 0);
	*text = rest;
	return scheme;
}

/* Any other byte could end a request's line early, and start one of the sender's choice. */
static bool is_visible_ascii(struct cursor text)
{
	while (cur_peek(&text) > ' ' && cur_peek(&text) <= '~')
		cur_take(&text, 1);
	return !text.left;
}

static bool split_authority(struct url *url)
{
	struct cursor rest = url->authority;

	url->host = cur_accept(&rest, "[") ? cur_until(&rest, ']') : take_before_any(&rest, ":");
	if (!cur_accept(&rest, ":")) {
		url->port = cur_of_text(HTTP_PORT);
		return !rest.left;
	}
	url->port = rest;
	return cur_number(&rest, 10) <= UINT16_MAX && !rest.failed && !rest.left;
}

enum url_kind url_parse(struct cursor text, struct url *ret)
{
	struct cursor scheme = take_scheme(&text);

	*ret = (struct url){ 0 };
	if (scheme.left && (scheme.left != strlen(HTTP) ||
	                    strncasecmp((const char *)scheme.at, HTTP, scheme.left) != 0))
		return URL_OTHER_SCHEME;
	if (!is_visible_ascii(text))
		return URL_INVALID;
	for (struct cursor rest = take_before_any(&text, "/?#"); rest.left;)
		ret->authority = cur_until(&rest, '@');
	ret->path = cur_until(&text, '#');
	return split_authority(ret) && ret->host.left ? URL_HTTP : URL_INVALID;
}

char *url_resolve(const struct url *base, struct cursor location)
{
	struct cursor rest = location;

	if (take_scheme(&rest).left)
		return cur_dup(location);
	if (cur_accept(&rest, "//"))
		return xasprintf(HTTP ":%.*s", CUR_ARGS(location));

	struct cursor path = base->path;
	struct cursor directory = cur_until(&path, '?');

	if (cur_accept(&location, "/"))
		directory.left = 0;
	while (directory.left && !cur_accept_suffix(&directory, "/"))
		directory.left--;
	return xasprintf(HTTP "://%.*s%.*s/%.*s", CUR_ARGS(base->authority), CUR_ARGS(directory),
	                 CUR_ARGS(location));
}
