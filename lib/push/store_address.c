#include "push/store_address.h"

#include <fcntl.h>

#include "base/fd.h"
#include "net/url.h"

#define MAX_CREDENTIAL_BYTES 16384
#define INGEST_PATH "/ingest"
#define BASE64_BITS 6

const char *push_variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

void push_forget_secret(void)
{
	char *value = getenv(PUSH_AUTH_VARIABLE);

	if (value)
		memset(value, 0, strlen(value));
}

static int take_url(struct store_address *address, const char *text, struct error *err)
{
	struct url url;
	enum url_kind kind = url_parse(cur_of_text(text), &url);

	if (strchr(text, '@'))
		return err_usage(
			err, "--push takes no password; put USER:PASSWORD in " PUSH_AUTH_VARIABLE
			     ", or in the file " PUSH_AUTH_FILE_VARIABLE);
	if (kind == URL_OTHER_SCHEME)
		return err_usage(
			err, "--push speaks only http://; let Grafana Alloy or a proxy add TLS");
	if (kind != URL_HTTP || strchr(text, '?'))
		return err_usage(err, "--push takes a URL such as http://pyroscope:4040");
	cur_accept_suffix(&url.path, "/");
	cur_accept_suffix(&url.path, INGEST_PATH);
	buffer_printf(&address->url, "http://%.*s%.*s" INGEST_PATH, CUR_ARGS(url.authority),
	              CUR_ARGS(url.path));
	return 0;
}

/* Takes off what editors and `echo` add. Only one line of text can stand in a request's head. */
static int take_line(struct cursor text, const char *variable, struct cursor *ret,
                     struct error *err)
{
	cur_accept(&text, BYTE_ORDER_MARK);
	cur_skip_blanks(&text);
	while (text.left && text.at[text.left - 1] <= ' ')
		text.left--;
	*ret = text;
	while (cur_peek(&text) >= ' ')
		cur_take(&text, 1);
	if (text.left || !ret->left)
		return err_set(err, 0, "%s must give one line of UTF-8", variable);
	return 0;
}

static void put_base64(struct buffer *out, struct cursor bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	while (bytes.left) {
		uint32_t len = bytes.left;
		uint32_t group = 0;

		for (int i = 0; i < 3; i++)
			group = group << 8 | cur_u8(&bytes);
		for (uint32_t i = 0; i < 4; i++)
			buffer_put_byte(out, i > len ? '='
			                             : digits[group >> BASE64_BITS * (3 - i) & 63]);
	}
}

/* A token has neither a colon nor a space (RFC 6750), so the three forms can be told apart. */
static void put_authorization(struct buffer *fields, struct cursor secret)
{
	struct cursor rest = secret;
	bool has_scheme = cur_accept(&rest, "Bearer ") || cur_accept(&rest, "Basic ");

	if (!has_scheme && memchr(secret.at, ':', secret.left)) {
		buffer_put_text(fields, "Authorization: Basic ");
		put_base64(fields, secret);
	} else {
		buffer_printf(fields, "Authorization: %s%.*s", has_scheme ? "" : "Bearer ",
		              CUR_ARGS(secret));
	}
	buffer_put_text(fields, "\r\n");
}

static int take_credentials(struct store_address *address, struct error *err)
{
	const char *given = push_variable(PUSH_AUTH_VARIABLE);
	const char *path = given ? NULL : push_variable(PUSH_AUTH_FILE_VARIABLE);
	auto_buffer struct buffer content = { 0 };
	const char *tenant = push_variable(PUSH_TENANT_VARIABLE);
	struct cursor line;

	if (path && read_file_at(AT_FDCWD, path, MAX_CREDENTIAL_BYTES, &content) < 0)
		return err_set(err, errno, "cannot read " PUSH_AUTH_FILE_VARIABLE);
	if (given)
		buffer_put_text(&content, given);
	address->has_credentials = given || path;
	if (address->has_credentials) {
		if (take_line(buffer_cursor(&content),
		              given ? PUSH_AUTH_VARIABLE : PUSH_AUTH_FILE_VARIABLE, &line, err) < 0)
			return -1;
		put_authorization(&address->fields, line);
	}
	if (!tenant)
		return 0;
	if (take_line(cur_of_text(tenant), PUSH_TENANT_VARIABLE, &line, err) < 0)
		return -1;
	buffer_printf(&address->fields, "X-Scope-OrgID: %.*s\r\n", CUR_ARGS(line));
	return 0;
}

int store_address_init(struct store_address *address, const char *url, struct error *err)
{
	buffer_put_text(&address->fields, "Content-Type: application/octet-stream\r\n");
	return take_url(address, url, err) < 0 ? -1 : take_credentials(address, err);
}

void store_address_deinit(struct store_address *address)
{
	buffer_deinit(&address->url);
	buffer_deinit(&address->fields);
}
