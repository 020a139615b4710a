/* After the signature, each probe is its name, path, kind and count of sites, and each site its
 * offset, semaphore, code and operands. Strings end in NUL, and numbers are ULEB128. */
#include "probe/kept.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/spelling.h"

#define FILE_NAME "prof-probes"
#define SIGNATURE "prof probes 1\n"
#define MAX_FILE_BYTES (64 * MIB)

static void put_string(struct buffer *out, const char *text)
{
	buffer_put(out, text, strlen(text) + 1);
}

static void put_probe(struct buffer *out, const struct probe *probe)
{
	put_string(out, probe->name);
	put_string(out, probe->path);
	buffer_put_uleb(out, probe->kind);
	buffer_put_uleb(out, probe->sites.len);
	vec_each(site, &probe->sites) {
		buffer_put_uleb(out, site->off);
		buffer_put_uleb(out, site->semaphore_off);
		buffer_put(out, site->code, sizeof(site->code));
		put_string(out, site->operands ? site->operands : "");
	}
}

static struct probe parse_probe(struct cursor *cur, const struct build_id *id)
{
	struct probe probe = { .name = xstrdup(cur_string(cur)), .build_id = *id };

	probe.path = xstrdup(cur_string(cur));

	uint64_t kind = cur_uleb(cur);
	uint64_t count = cur_uleb(cur);

	if (kind > PROBE_MARKER || !count || count > MAX_PROBE_SITES)
		cur_fail(cur);
	probe.kind = (enum probe_kind)kind;
	while (!cur->failed && probe.sites.len < count) {
		struct probe_site site = { .off = cur_uleb(cur) };

		site.semaphore_off = cur_uleb(cur);
		for (size_t i = 0; i < sizeof(site.code); i++)
			site.code[i] = cur_u8(cur);

		const char *operands = cur_string(cur);

		site.operands = kind == PROBE_MARKER ? xstrdup(operands) : NULL;
		vec_push(&probe.sites, site);
	}
	return probe;
}

static int read_build(const struct cache *cache, const char *id, probe_list *ret, struct error *err)
{
	auto_free char *path = xasprintf(".build-id/%.2s/%s/" FILE_NAME, id, id + 2);
	auto_buffer struct buffer bytes = { 0 };
	struct build_id build = build_id_of_text(id);

	if (read_file_at(cache->dir, path, MAX_FILE_BYTES, &bytes) < 0)
		return errno == ENOENT || errno == ENOTDIR
		               ? 0
		               : err_set(err, errno, "cannot read %s in the cache", path);

	struct cursor cur = buffer_cursor(&bytes);

	if (!cur_accept(&cur, SIGNATURE))
		cur_fail(&cur);
	while (cur.left)
		vec_push(ret, parse_probe(&cur, &build));
	if (cur.failed)
		return err_set(err, 0,
		               "the cached probes of a build are damaged; remove them with prof "
		               "buildid-cache --remove %s",
		               id);
	return 0;
}

static int read_builds(const struct cache *cache, probe_list *ret, struct error *err)
{
	auto_names name_list ids = { 0 };

	if (cache_list(cache, &ids) < 0)
		return err_set(err, errno, "cannot list the cache");
	vec_each(id, &ids) {
		if (read_build(cache, *id, ret, err) < 0)
			return -1;
	}
	return 0;
}

int kept_read_all(const char *cache_path, probe_list *ret, struct error *err)
{
	if (!cache_path)
		return 0;

	auto_close int dir = open(cache_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return errno == ENOENT
		               ? 0
		               : err_set(err, errno, "cannot read the cache %s", cache_path);
	return read_builds(&(struct cache){ .dir = dir }, ret, err);
}

/* Writes those of the probes that are of the same build as `member`. */
static int write_build(const struct cache *cache, const struct probe *member,
                       const probe_list *probes, struct error *err)
{
	auto_buffer struct buffer bytes = { 0 };

	buffer_put_text(&bytes, SIGNATURE);
	vec_each(probe, probes) {
		if (build_id_matches(&probe->build_id, &member->build_id))
			put_probe(&bytes, probe);
	}
	if (bytes.len > MAX_FILE_BYTES)
		return err_set(err, 0, "its probes take more than %llu MiB", MAX_FILE_BYTES / MIB);
	return cache_put(cache, &member->build_id, member->path, FILE_NAME, buffer_cursor(&bytes),
	                 err);
}

static void move_matches(probe_list *probes, const char *pattern, bool is_glob, probe_list *ret)
{
	size_t kept = 0;

	vec_each(probe, probes) {
		if ((is_glob ? fnmatch(pattern, probe->name, 0) : strcmp(pattern, probe->name)) ==
		    0)
			vec_push(ret, *probe);
		else
			probes->items[kept++] = *probe;
	}
	probes->len = kept;
}

int kept_add(const struct cache *cache, const struct program *program, const probe_list *probes,
             struct error *err)
{
	auto_probes probe_list all = { 0 };
	auto_probes probe_list replaced = { 0 };
	char id[BUILD_ID_TEXT_SIZE];

	if (!probes->len)
		return 0;
	if (read_build(cache, build_id_text(&program->elf.build_id, id), &all, err) < 0)
		return -1;
	vec_each(probe, probes)
		move_matches(&all, probe->name, false, &replaced);
	vec_each(probe, probes)
		vec_push(&all, probe_copy(probe));
	return write_build(cache, probes->items, &all, err);
}

int kept_select(probe_list *probes, const char *pattern, probe_list *ret, struct error *err)
{
	struct spelling spelling = { .wanted = pattern };
	size_t before = ret->len;

	move_matches(probes, pattern, false, ret);
	if (ret->len == before)
		move_matches(probes, pattern, true, ret);
	if (ret->len > before)
		return 0;
	vec_each(probe, probes)
		spelling_offer(&spelling, probe->name);
	err_set(err, 0, "no probe %s is defined", pattern);
	return spelling_suggest(
		&spelling, "see prof probe -l, or define it with prof probe -x FILE SPEC", err);
}

int kept_delete(const struct cache *cache, const char *pattern, probe_list *ret, struct error *err)
{
	auto_probes probe_list all = { 0 };
	struct build_id written = { 0 };
	size_t first = ret->len;

	if ((cache->dir >= 0 && read_builds(cache, &all, err) < 0) ||
	    kept_select(&all, pattern, ret, err) < 0)
		return -1;
	for (size_t i = first; i < ret->len; i++) {
		const struct probe *gone = &ret->items[i];

		if (!build_id_matches(&written, &gone->build_id) &&
		    write_build(cache, gone, &all, err) < 0)
			return -1;
		written = gone->build_id;
	}
	return 0;
}
