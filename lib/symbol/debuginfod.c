/* A download goes to a file without a name, on the cache's disk. Only when it has proven to be the
 * build that was asked for is it added to the cache, as any other file would be.
 *
 * A server that lacks a file is not asked for it again for a while, by any run: the cache remembers
 * that. One that is absent, slow or wrong gets a note, and is given up for this run only. */
#include "symbol/debuginfod.h"

#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "net/url.h"
#include "symbol/cache.h"

#define DEFAULT_TIMEOUT_S 15
#define DEFAULT_MAXTIME_S 600
#define DEFAULT_MAXSIZE (2048 * MIB)
/* A server that is slow to say no would otherwise cost almost a timeout for each file. */
#define FRUITLESS_TIMEOUTS 4

const char *const debuginfod_kind_names[DEBUGINFOD_KINDS] = { "executable", "debuginfo" };

struct download {
	struct debuginfod *client;
	const struct debuginfod_query *query;
	struct debuginfod_server *server;
	char id[BUILD_ID_TEXT_SIZE];
	int fd;
	uint64_t received;
};

/* As for elfutils, zero or less means no limit. */
static uint64_t limit_from(const char *variable, uint64_t usual, uint64_t unit)
{
	const char *value = getenv(variable);
	struct cursor text = cur_of_text(value ? value : "");
	bool is_negative = cur_accept(&text, "-");
	uint64_t number = cur_number(&text, 10);

	if (text.failed)
		return usual * unit;
	return is_negative || !number || number > INT64_MAX / unit ? INT64_MAX : number * unit;
}

static void add_server(struct debuginfod *client, struct cursor text, bool needs_signatures)
{
	struct url url;

	cur_accept_suffix(&text, "/");

	enum url_kind kind = url_parse(text, &url);

	if (kind == URL_INVALID)
		vec_push(&client->notes, xstrdup("A word of DEBUGINFOD_URLS is not a URL: write "
		                                 "http://HOST:PORT, with spaces between servers."));
	else if (kind == URL_OTHER_SCHEME || needs_signatures)
		client->has_other_servers = true;
	else
		vec_push(&client->servers,
		         (struct debuginfod_server){
				 .url = cur_dup(text),
				 .name = xasprintf("http://%.*s", CUR_ARGS(url.authority)) });
}

void debuginfod_init(struct debuginfod *client)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	bool needs_signatures = false;

	*client = (struct debuginfod){
		.limits = { limit_from("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_S, NS_PER_S),
		            limit_from("DEBUGINFOD_MAXTIME", DEFAULT_MAXTIME_S, NS_PER_S),
		            limit_from("DEBUGINFOD_MAXSIZE", DEFAULT_MAXSIZE, 1) },
		.has_cache = true,
	};
	for (struct cursor rest = cur_of_text(urls ? urls : ""); rest.left;) {
		struct cursor word = cur_word(&rest);

		/* Such a word says whether the files of the servers after it must be signed. */
		if (cur_accept(&word, "ima:"))
			needs_signatures = cur_equals(word, "enforcing");
		else if (word.left)
			add_server(client, word, needs_signatures);
	}
}

static void note_unusable_cache(struct debuginfod *client, const struct error *err)
{
	if (client->has_cache)
		vec_push(&client->notes,
		         xasprintf("Downloads from debuginfod need a cache: %s.", err->text));
	client->has_cache = false;
}

static const char *variable_behind(int errnum)
{
	switch (errnum) {
	case ETIMEDOUT:
		return "DEBUGINFOD_TIMEOUT";
	case ETIME:
		return "DEBUGINFOD_MAXTIME";
	case EMSGSIZE:
		return "DEBUGINFOD_MAXSIZE";
	default:
		return NULL;
	}
}

static void note_failure(const struct download *download, const struct error *err)
{
	struct debuginfod_server *server = download->server;
	const char *variable = variable_behind(err->errnum);
	bool is_too_large = err->errnum == EMSGSIZE;

	/* Its other files may be smaller. */
	server->has_failed = !is_too_large;
	if (err->errnum == EPROTONOSUPPORT) {
		download->client->has_other_servers = true;
		return;
	}
	if (server->has_note)
		return;

	auto_free char *reason = variable ? xasprintf("it is too %s; raise %s",
	                                              is_too_large ? "large" : "slow", variable)
	                                  : xasprintf("%s; check DEBUGINFOD_URLS", err->text);

	server->has_note = true;
	vec_push(&download->client->notes,
	         xasprintf("The debuginfod server %s did not give the %s of %s: %s.", server->name,
	                   debuginfod_kind_names[download->query->file.kind],
	                   base_name(download->query->path), reason));
}

static void show_progress(const struct download *download, const char *path, uint64_t length)
{
	if (download->client->show_progress)
		download->client->show_progress(path, download->received, length);
}

static int fail_as_wrong_file(struct error *err)
{
	return err_set(err, 0, "it sent something other than a whole ELF file with that build-id");
}

static int take_piece(void *context, struct cursor piece, uint64_t length, struct error *err)
{
	struct download *download = context;

	/* There is no use in filling the disk with what cannot pass. */
	if (!download->received && memcmp(piece.at, ELFMAG, min_u64(piece.left, SELFMAG)) != 0)
		return fail_as_wrong_file(err);
	if (write_all(download->fd, piece.at, piece.left) < 0) {
		cache_fail_to_write(err);
		note_unusable_cache(download->client, err);
		return -1;
	}
	download->received += piece.left;
	show_progress(download, download->query->path, length);
	return 0;
}

/* Returns whether the server had the file, or -1. */
static int receive_file(struct download *download, const char *url, struct error *err)
{
	struct http_request request = { url, download->client->limits, take_piece, download };
	uint64_t start = monotonic_ns();

	if (download->server->fruitless_ns / FRUITLESS_TIMEOUTS > request.limits.stride_ns)
		return err_set(err, ETIMEDOUT, "asking it for other files");
	show_progress(download, download->query->path, 0);

	int status = http_get(&request, err);

	show_progress(download, NULL, 0);
	if (status == HTTP_OK)
		return true;
	download->server->fruitless_ns += monotonic_ns() - start;
	if (status == HTTP_NOT_FOUND)
		return false;
	return status < 0 ? -1 : err_set(err, 0, "it answered with status %d", status);
}

/* A body that ends with its connection can be cut short without a sign. */
static bool is_whole_build(struct elf *elf, const struct build_id *wanted)
{
	struct build_id id = elf_id(elf);
	uint64_t size = elf->source.size;
	struct error ignored;

	if (!build_id_matches(wanted, &id) || elf_read_sections(elf, &ignored) < 0)
		return false;
	vec_each(section, &elf->sections) {
		if (section->type != SHT_NOBITS &&
		    (section->off > size || section->size > size - section->off))
			return false;
	}
	return true;
}

static void keep(const struct download *download, struct elf *elf)
{
	struct cache cache;
	struct error err;

	if (cache_open_for(&cache, download->query->cache, true, &err) < 0 ||
	    cache_add(&cache, elf, download->query->path, false, &err) < 0)
		note_unusable_cache(download->client, &err);
	cache_close(&cache);
}

/* Returns the judge's verdict, or -1. */
static int prove_and_keep(const struct download *download, struct error *err)
{
	const struct debuginfod_query *query = download->query;
	struct elf elf;

	if (elf_init(&elf, elf_source_of_fd(download->fd, download->received), err) < 0)
		return fail_as_wrong_file(err);

	int verdict = is_whole_build(&elf, &query->file.id)
	                      ? (int)query->judge(query->context, &elf, download->server->name)
	                      : fail_as_wrong_file(err);

	if (verdict > DEBUGINFOD_REFUSED)
		keep(download, &elf);
	elf_deinit(&elf);
	return verdict;
}

static bool log_outcome(const struct download *download, const char *outcome)
{
	const struct debuginfod_query *query = download->query;

	if (query->log)
		buffer_printf(query->log, "  tried %s for the %s: %s\n", download->server->name,
		              debuginfod_kind_names[query->file.kind], outcome);
	return false;
}

/* Returns whether it gave enough. */
static bool ask_server(struct download download)
{
	const struct debuginfod_query *query = download.query;
	auto_free char *url = xasprintf("%s/buildid/%s/%s", download.server->url, download.id,
	                                debuginfod_kind_names[query->file.kind]);
	/* The URL itself may hold a password. */
	auto_free char *miss =
		xasprintf("%s-%lx", download.id, crc32(0, (const Bytef *)url, strlen(url)));
	struct error err;

	if (cache_has_miss(query->cache, miss))
		return log_outcome(&download, "it lacked that a few minutes ago");

	auto_close int fd = download.fd = cache_create_scratch(query->cache, &err);

	if (fd < 0) {
		note_unusable_cache(download.client, &err);
		return false;
	}

	int has_file = receive_file(&download, url, &err);
	int verdict = has_file > 0 ? prove_and_keep(&download, &err) : DEBUGINFOD_REFUSED;

	if (has_file < 0 || verdict < 0) {
		if (download.client->has_cache)
			note_failure(&download, &err);
		return log_outcome(&download, err.text);
	}
	if (verdict == DEBUGINFOD_ENOUGH)
		return true;
	cache_add_miss(query->cache, miss);
	return !has_file && log_outcome(&download, "it has none");
}

bool debuginfod_fetch(struct debuginfod *client, const struct debuginfod_query *query)
{
	struct download download = { .client = client, .query = query };

	build_id_text(&query->file.id, download.id);
	vec_each(server, &client->servers) {
		download.server = server;
		if (!server->has_failed && client->has_cache && ask_server(download))
			return true;
	}
	return false;
}
