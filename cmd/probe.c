#include <fnmatch.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "cmd/targets.h"
#include "probe/events.h"
#include "probe/functions.h"
#include "probe/kept.h"
#include "probe/returns.h"

struct probe_settings {
	struct debug_settings debug;
	const char *file;
	word_list additions;
	word_list deletions;
	uint64_t target_pid;
	bool lists;
	bool lists_functions;
	bool lists_markers;
	bool is_forced;
};

#define FIELD(name) offsetof(struct probe_settings, name)

static const struct option probe_options[] = {
	{ 'x', "exec", "FILE", OPTION_TEXT, FIELD(file), "The program or library" },
	{ 0, "target-ns", "PID", OPTION_COUNT, FIELD(target_pid),
	  "Find FILE as this process sees it; a bare name among its mappings" },
	{ 'a', "add", "SPEC", OPTION_WORDS, FIELD(additions),
	  "Define FUNC, FUNC+OFF, FUNC%return or %sdt_PROVIDER:NAME" },
	{ 'f', "force", NULL, OPTION_FLAG, FIELD(is_forced),
	  "Take an OFF that cannot be shown to start an instruction" },
	{ 'l', "list", NULL, OPTION_FLAG, FIELD(lists), "List the definitions" },
	{ 'd', "del", "GLOB", OPTION_WORDS, FIELD(deletions), "Delete definitions" },
	{ 'F', "funcs", NULL, OPTION_FLAG, FIELD(lists_functions), "List FILE's functions" },
	{ 0, "sdt", NULL, OPTION_FLAG, FIELD(lists_markers), "List FILE's USDT markers" },
	{ 0 },
};

static void print_escaped(FILE *stream, const char *prefix, const char *text)
{
	auto_buffer struct buffer line = { 0 };

	escape_for_terminal(&line, text);
	fprintf(stream, "%s%s\n", prefix, buffer_text(&line));
}

static void list_probes(const probe_list *probes, const char *glob)
{
	char id[BUILD_ID_TEXT_SIZE];

	vec_each(probe, probes) {
		auto_free char *line = xasprintf("%-40s %s %s", probe->name,
		                                 build_id_text(&probe->build_id, id), probe->path);

		if (fnmatch(glob, probe->name, 0) == 0)
			print_escaped(stdout, "", line);
	}
}

static int list_kept(const struct debug_places *places, const char *glob, struct error *err)
{
	auto_probes probe_list probes = { 0 };

	if (kept_read_all(places->cache, &probes, err) < 0)
		return -1;
	list_probes(&probes, glob);
	return 0;
}

static int list_functions(struct program *program, const struct debug_places *places,
                          const char *glob, struct error *err)
{
	auto_functions struct functions functions = { 0 };
	const char *last = "";

	if (functions_read(&functions, program, places, err) < 0)
		return -1;
	vec_each(function, &functions.all) {
		if (fnmatch(glob, function->readable, 0) != 0)
			continue;
		if (strcmp(function->readable, last) != 0)
			print_escaped(stdout, "", function->readable);
		last = function->readable;
		if (function->is_old_version && function->version) {
			auto_free char *name = xasprintf("%s@%s", last, function->version);

			print_escaped(stdout, "", name);
		}
	}
	return 0;
}

static int list_markers(const struct program *program, const char *glob, struct error *err)
{
	auto_elf_markers struct elf_markers markers = { 0 };

	if (elf_read_markers(&program->elf, &markers, err) < 0)
		return err_wrap(err, "%s", program->path);
	vec_each(site, &markers.sites) {
		auto_free char *name = xasprintf("sdt_%s:%s", site->provider, site->name);
		auto_free char *line = xasprintf("%-40s 0x%08llx 0x%08llx%s%s", name,
		                                 (unsigned long long)site->vaddr,
		                                 (unsigned long long)site->semaphore_vaddr,
		                                 site->operands[0] ? " " : "", site->operands);

		if (fnmatch(glob, name, 0) == 0)
			print_escaped(stdout, "", line);
	}
	return 0;
}

static int delete_kept(const struct debug_places *places, const word_list *globs, struct error *err)
{
	auto_probes probe_list gone = { 0 };
	struct cache cache;
	int result = cache_open_for(&cache, places->cache, false, err);

	for (size_t i = 0; result == 0 && i < globs->len; i++)
		result = kept_delete(&cache, globs->items[i], &gone, err);
	cache_close(&cache);
	if (result == 0)
		list_probes(&gone, "*");
	return result;
}

static int keep(const struct debug_places *places, struct program *program,
                const probe_list *probes, struct error *err)
{
	struct cache cache;

	if (program->elf.build_id.len < 2)
		return err_set(err, 0,
		               "%s has no build-id to keep a definition under; record with -e "
		               "uprobe:FILE:FUNC or -e usdt:FILE:PROVIDER:NAME",
		               program->path);
	if (cache_open_for(&cache, places->cache, true, err) < 0)
		return -1;

	bool is_kept = cache_add(&cache, &program->elf, program->path, false, err) == 0 &&
	               kept_add(&cache, program, probes, err) == 0;

	cache_close(&cache);
	return is_kept ? 0 : -1;
}

/* A definition keeps only entries, and the recording finds the returns. This tells now whether it
 * will be able to. */
static int try_returns(const struct probe_context *context, struct program *program,
                       const probe_list *probes, struct error *err)
{
	auto_probes probe_list copies = { 0 };

	vec_each(probe, probes)
		vec_push(&copies, probe_copy(probe));
	return returns_place(context, program, copies.items, copies.len, err);
}

/* Nothing is kept unless every SPEC is good. */
static int define_all(const struct probe_settings *settings, const struct debug_places *places,
                      struct program *program, struct error *err)
{
	const struct probe_context context = { .places = places,
		                               .is_forced = settings->is_forced,
		                               .show_note = show_note };
	auto_probes probe_list probes = { 0 };

	vec_each(spec, &settings->additions) {
		if (define_probes(&context, program, *spec, &probes, err) < 0)
			return -1;
	}
	if (try_returns(&context, program, &probes, err) < 0 ||
	    keep(places, program, &probes, err) < 0)
		return -1;
	vec_each(probe, &probes)
		print_escaped(stdout, "", probe->name);
	return 0;
}

static int run_on_file(const struct probe_settings *settings, const struct debug_places *places,
                       const char *glob, struct error *err)
{
	auto_program struct program program;

	if (program_open(&program, (uint32_t)min_u64(settings->target_pid, UINT32_MAX),
	                 settings->file, err) < 0)
		return -1;
	if (settings->lists_functions)
		return list_functions(&program, places, glob, err);
	if (settings->lists_markers)
		return list_markers(&program, glob, err);
	return define_all(settings, places, &program, err);
}

/* The operands of a listing are its filter. Any others are SPECs. */
static int take_operands(struct probe_settings *settings, const word_list *operands,
                         struct error *err)
{
	int listings = settings->lists + settings->lists_functions + settings->lists_markers;
	bool needs_file = !settings->lists && !settings->deletions.len;

	if (listings && operands->len > 1)
		return err_usage(err, "a listing takes one GLOB at most; put it in quotes");
	for (size_t i = 0; !listings && i < operands->len; i++)
		vec_push(&settings->additions, operands->items[i]);
	if (listings + !!settings->additions.len + !!settings->deletions.len != 1)
		return err_usage(
			err,
			"probe needs one action: -x FILE with SPEC, -F or --sdt; -l; or -d GLOB");
	if (needs_file && !settings->file)
		return err_usage(err, "name the program or library with -x FILE");
	if (!needs_file && (settings->file || settings->target_pid))
		return err_usage(err,
		                 "-l and -d work on the whole cache; leave out -x and --target-ns");
	return 0;
}

static int run_probe(void *data, const word_list *operands, struct error *err)
{
	struct probe_settings *settings = data;
	const char *glob = operands->len ? operands->items[0] : "*";
	struct debug_places places;
	int result;

	if (take_operands(settings, operands, err) < 0 ||
	    debug_settings_resolve(&settings->debug, &places, err) < 0)
		return -1;
	if (settings->lists)
		result = list_kept(&places, glob, err);
	else if (settings->deletions.len)
		result = delete_kept(&places, &settings->deletions, err);
	else
		result = run_on_file(settings, &places, glob, err);
	debug_places_deinit(&places);
	return result;
}

static const struct option_group probe_groups[] = {
	{ probe_options, 0 },
	{ debug_options, FIELD(debug) },
	{ 0 },
};

const struct command cmd_probe = {
	.name = "probe",
	.summary = "Define events on functions and USDT markers, for record -e",
	.usage = "[OPTION...] [SPEC... | GLOB]",
	.examples = "prof probe --target-ns 4711 -x libc malloc\n"
		    "prof probe --target-ns 4711 -x libjvm.so %sdt_hotspot:thread__sleep__begin\n"
		    "prof probe -x ./server -F 'http::*'\n",
	.groups = probe_groups,
	.settings_size = sizeof(struct probe_settings),
	.run = run_probe,
};
