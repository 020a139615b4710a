#include "net/http.h"

#include <netdb.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "net/http_response.h"
#include "net/url.h"

#define PIECE_BYTES (64 * KIB)
#define REDIRECTION_CLASS 3

/* One request, with those that its redirects lead to. */
struct transfer {
	const struct http_request *request;
	struct http_post *post; /* NULL for a GET */
	int socket;
	uint64_t stride_deadline;
	uint64_t deadline;
	uint8_t *piece;
};

static void begin_stride(struct transfer *transfer)
{
	transfer->stride_deadline = monotonic_ns() + transfer->request->limits.stride_ns;
}

/* The time is checked first, so that a server that never pauses meets the deadlines too. */
static int wait_for(const struct transfer *transfer, short event)
{
	struct pollfd watched = { .fd = transfer->socket, .events = event };
	uint64_t deadline = min_u64(transfer->deadline, transfer->stride_deadline);

	for (uint64_t now = monotonic_ns(); now < deadline; now = monotonic_ns()) {
		int ready = poll(&watched, 1, min_u64((deadline - now) / NS_PER_MS + 1, INT32_MAX));

		if (ready > 0)
			return 0;
		if (ready < 0 && errno != EINTR)
			return -1;
	}
	return fail_with(deadline == transfer->deadline ? ETIME : ETIMEDOUT);
}

/* A connection that could not be made shows as the failure of the first send. */
static int send_to(struct transfer *transfer, const struct addrinfo *address, struct cursor message)
{
	size_t whole = message.left;

	close_fd(&transfer->socket);
	transfer->socket =
		socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (transfer->socket < 0 ||
	    (connect(transfer->socket, address->ai_addr, address->ai_addrlen) < 0 &&
	     errno != EINPROGRESS))
		return -1;
	while (message.left) {
		if (wait_for(transfer, POLLOUT) < 0)
			return -1;

		ssize_t sent = send(transfer->socket, message.at, message.left, MSG_NOSIGNAL);

		/* A server may answer and hang up before it has read all, as at too large a body.
		 */
		if (sent < 0)
			return message.left < whole ? 0 : -1;
		cur_take(&message, (size_t)sent);
	}
	return 0;
}

static void put_request(struct buffer *out, const struct url *url, const struct http_post *post)
{
	struct cursor path = url->path;

	cur_accept(&path, "/");
	buffer_printf(out,
	              "%s /%.*s HTTP/1.1\r\n"
	              "Host: %.*s\r\n"
	              "User-Agent: prof/" VERSION "\r\n"
	              "Accept-Encoding: identity\r\n"
	              "Connection: close\r\n",
	              post ? "POST" : "GET", CUR_ARGS(path), CUR_ARGS(url->authority));
	if (post)
		buffer_printf(out, "%sContent-Length: %u\r\n", post->fields, post->body.left);
	buffer_put_text(out, "\r\n");
	if (post)
		buffer_put(out, post->body.at, post->body.left);
}

static int send_request(struct transfer *transfer, const struct url *url, struct error *err)
{
	auto_free char *host = cur_dup(url->host);
	auto_free char *port = cur_dup(url->port);
	struct addrinfo *addresses;

	if (getaddrinfo(host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &addresses))
		return err_set(err, 0, "cannot find its address");

	auto_buffer struct buffer message = { 0 };
	const struct addrinfo *address = addresses;

	put_request(&message, url, transfer->post);
	while (address && send_to(transfer, address, buffer_cursor(&message)) < 0)
		address = address->ai_next;

	int result = address ? 0 : err_set(err, errno, "cannot connect");

	freeaddrinfo(addresses);
	return result;
}

static int receive(void *context, struct cursor *ret, struct error *err)
{
	const struct transfer *transfer = context;
	ssize_t len = wait_for(transfer, POLLIN) < 0
	                      ? -1
	                      : recv(transfer->socket, transfer->piece, PIECE_BYTES, 0);

	if (len < 0)
		return err_set(err, errno, "waiting for its answer");
	*ret = cur_make(transfer->piece, (size_t)len);
	return 0;
}

static int pass_body(struct transfer *transfer, struct http_response *response, struct error *err)
{
	const struct http_request *request = transfer->request;
	uint64_t length = response->has_length ? response->length : 0;
	struct cursor piece;

	for (uint64_t passed = 0;; passed += piece.left) {
		if (http_response_read_body(response, &piece, err) < 0)
			return -1;
		if (max_u64(length, passed + piece.left) > request->limits.bytes)
			return err_set(err, EMSGSIZE, "reading its answer");
		if (!piece.left)
			return 0;
		if (request->take(request->context, piece, length, err) < 0)
			return -1;
		if (passed % HTTP_STRIDE_BYTES + piece.left >= HTTP_STRIDE_BYTES)
			begin_stride(transfer);
	}
}

/* The status has settled what became of a POST, so a body that fails changes nothing. */
static void take_refusal(struct http_post *post, struct http_response *response)
{
	auto_buffer struct buffer reason = { 0 };
	struct error ignored;
	struct cursor piece;

	while (reason.len < sizeof(post->reason) &&
	       http_response_read_body(response, &piece, &ignored) == 0 && piece.left)
		buffer_put(&reason, piece.at, piece.left);
	cur_copy_text(buffer_cursor(&reason), post->reason, sizeof(post->reason));
	post->retry_after = response->retry_after;
}

static int take_answer(struct transfer *transfer, const struct url *url,
                       struct http_response *response, char **ret_next, struct error *err)
{
	if (transfer->post) {
		if (!http_is_success(response->status))
			take_refusal(transfer->post, response);
		return 0;
	}
	if (response->status / 100 == REDIRECTION_CLASS && response->location.len)
		*ret_next = url_resolve(url, buffer_cursor(&response->location));
	return response->status == HTTP_OK ? pass_body(transfer, response, err) : 0;
}

/* Returns the status. `ret_next` gets the URL that a redirect names. */
static int ask(struct transfer *transfer, const char *address, char **ret_next, struct error *err)
{
	struct http_response response = { .receive = receive, .context = transfer };
	struct url url;
	enum url_kind kind = url_parse(cur_of_text(address), &url);

	if (kind != URL_HTTP)
		return err_set(err, kind == URL_INVALID ? EINVAL : EPROTONOSUPPORT,
		               "cannot follow a URL");

	bool has_failed = send_request(transfer, &url, err) < 0 ||
	                  http_response_read_head(&response, err) < 0 ||
	                  take_answer(transfer, &url, &response, ret_next, err) < 0;

	http_response_deinit(&response);
	close_fd(&transfer->socket);
	return has_failed ? -1 : response.status;
}

static int run_transfer(const struct http_request *request, struct http_post *post,
                        struct error *err)
{
	auto_free uint8_t *piece = xmalloc(PIECE_BYTES);
	auto_free char *next = xstrdup(request->url);
	struct transfer transfer = { .request = request,
		                     .post = post,
		                     .socket = -1,
		                     .deadline = monotonic_ns() + request->limits.total_ns,
		                     .piece = piece };

	begin_stride(&transfer);
	for (int redirects = 0; redirects <= HTTP_MAX_REDIRECTS; redirects++) {
		auto_free char *address = next;

		next = NULL;

		int status = ask(&transfer, address, &next, err);

		if (!next)
			return status;
	}
	return err_set(err, 0, "it redirects too often");
}

int http_get(const struct http_request *request, struct error *err)
{
	return run_transfer(request, NULL, err);
}

int http_post(struct http_post *post, struct error *err)
{
	struct http_request request = { post->url,
		                        .limits = { post->timeout_ns, post->timeout_ns } };

	return run_transfer(&request, post, err);
}
