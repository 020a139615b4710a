/* The kernel's return probe replaces the return address on the stack with that of a trampoline. An
 * unwinder does not know that address, so an exception aborts the program, and the kernel kills a
 * thread that returns to it out of turn, as a fiber does. So it is used only if it is forced. */
#include "probe/returns.h"

#include "base/alloc.h"
#include "model/open_calls.h"
#include "probe/exits.h"

/* With any of these, a return alone does not tell whether a call of the function has ended. */
#define NEEDS_ENTRY (SITE_SHARED_RETURN | SITE_JUMP_TO_ENTRY | SITE_JUMP_AWAY)

struct placing {
	const struct probe_context *context;
	const struct program *program;
	const struct program_code *code;
};

static bool is_waiting(const struct probe_context *context, const struct probe *probe)
{
	return probe->kind == (context->times_calls ? PROBE_ENTRY : PROBE_RETURN);
}

static uint64_t vaddr_of_off(const struct elf *elf, uint64_t off)
{
	vec_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
		    off - segment->off < segment->file_size)
			return off - segment->off + segment->vaddr;
	}
	return 0;
}

static int add_sites(const struct placing *placing, const call_site_list *sites,
                     struct probe *probe, struct error *err)
{
	probe->sites.len = 0;
	vec_each(site, sites) {
		if (program_add_site(placing->program, site->vaddr, probe, err) < 0)
			return -1;
		probe->sites.items[probe->sites.len - 1].meaning = site->meaning;
	}
	return 0;
}

static int place_trampolines(const struct placing *placing, const entry_list *entries,
                             struct probe *probe, struct error *err)
{
	const struct elf *elf = &placing->program->elf;
	/* The kernel reports a return once its address is popped. */
	int32_t pushed = elf->machine == EM_X86_64 ? (int32_t)sizeof(uint64_t) : 0;
	auto_vec call_site_list sites = { 0 };

	vec_each(entry, entries) {
		struct call_site start = { *entry, { .roles = SITE_ENTRY | SITE_HAS_TRAMPOLINE } };
		struct call_site end = { *entry,
			                 { SITE_RETURN | SITE_HAS_TRAMPOLINE, -pushed, 0 } };

		if (code_is_go(placing->code, *entry))
			return err_set(
				err, 0,
				"%s is Go code, whose stacks move, so the kernel's return probe "
				"would crash the program; leave out --force",
				probe->name);
		if (*entry == elf->entry_vaddr)
			return err_set(
				err, 0,
				"no call leads to %s, so the kernel's return probe would damage "
				"the stack; leave out --force",
				probe->name);
		if (placing->context->times_calls)
			vec_push(&sites, start);
		vec_push(&sites, end);
	}
	return add_sites(placing, &sites, probe, err);
}

static uint32_t all_roles(const call_site_list *sites)
{
	uint32_t roles = 0;

	vec_each(site, sites)
		roles |= site->meaning.roles;
	return roles;
}

static void keep_only_returns(call_site_list *sites)
{
	size_t kept = 0;

	vec_each(site, sites) {
		if (site->meaning.roles & SITE_RETURN)
			sites->items[kept++] = *site;
	}
	sites->len = kept;
}

static bool has_function(const struct functions *functions, const char *name)
{
	vec_each(function, &functions->all) {
		if (strcmp(function->name, name) == 0)
			return true;
	}
	return false;
}

/* On x86-64 the running goroutine has had a register since Go 1.17, and that function with it. */
static int check_decodable(const struct placing *placing, uint64_t entry, const struct probe *probe,
                           struct error *err)
{
	const struct functions *functions = placing->code->functions;
	uint16_t machine = placing->program->elf.machine;

	if (!placing->program->elf.is_64 || (machine != EM_X86_64 && machine != EM_AARCH64))
		return err_set(err, 0,
		               "the returns of %s cannot be found in code that is not x86-64 "
		               "or arm64; " FORCE_ADVICE,
		               probe->name);
	if (!code_is_go(placing->code, entry))
		return 0;
	if (!functions->go.function_count ||
	    (machine == EM_X86_64 && !has_function(functions, "runtime.spillArgs") &&
	     !has_function(functions, "runtime.spillArgs.abi0")))
		return err_set(
			err, 0,
			"the calls of %s cannot be followed without Go's table, or before Go "
			"1.17; build it with a later Go, or probe its entry",
			probe->name);
	return 0;
}

static void note_unseen_exits(const struct placing *placing, const struct probe *probe)
{
	auto_free char *text =
		xasprintf("%s has code that cannot be told from data, or exits that cannot be "
	                  "probed, and misses the returns there; " FORCE_ADVICE,
	                  probe->name);

	if (placing->context->show_note)
		placing->context->show_note(text);
}

static int place_on_exits(const struct placing *placing, const entry_list *entries,
                          struct probe *probe, struct error *err)
{
	auto_vec call_site_list sites = { 0 };

	if (check_decodable(placing, entries->items[0], probe, err) < 0)
		return -1;
	exits_find(placing->code, entries, MAX_TAIL_TARGETS, &sites);
	if (sites.len > MAX_PROBE_SITES) {
		sites.len = 0;
		exits_find(placing->code, entries, 0, &sites);
	}
	if (sites.len > MAX_PROBE_SITES)
		return err_set(err, 0, "%s has more than %d entries and exits; " FORCE_ADVICE,
		               probe->name, MAX_PROBE_SITES);
	if (placing->context->times_calls)
		return add_sites(placing, &sites, probe, err);

	uint32_t roles = all_roles(&sites);

	if (roles & SITE_HAS_UNSEEN_EXITS)
		note_unseen_exits(placing, probe);
	if ((roles & SITE_RETURN) && !(roles & NEEDS_ENTRY))
		keep_only_returns(&sites);
	return add_sites(placing, &sites, probe, err);
}

static int place(const struct placing *placing, struct probe *probe, struct error *err)
{
	auto_vec entry_list entries = { 0 };

	vec_each(site, &probe->sites)
		vec_push(&entries, vaddr_of_off(&placing->program->elf, site->off));
	if (!entries.len)
		return 0;
	if (placing->context->times_calls && !placing->program->elf.is_64)
		return err_set(err, 0,
		               "%s is 32-bit code, whose calls cannot be timed; count them with "
		               "prof record -e uprobe:FILE:FUNC",
		               probe->name);
	if (placing->context->is_forced)
		return place_trampolines(placing, &entries, probe, err);
	return place_on_exits(placing, &entries, probe, err);
}

int returns_place(const struct probe_context *context, struct program *program,
                  struct probe *probes, size_t count, struct error *err)
{
	auto_functions struct functions functions = { 0 };
	auto_program_code struct program_code code = { 0 };
	const struct placing placing = { context, program, &code };
	size_t first = 0;

	while (first < count && !is_waiting(context, &probes[first]))
		first++;
	if (first == count)
		return 0;
	if (functions_read(&functions, program, context->places, err) < 0)
		return -1;
	program_code_init(&code, &program->elf, &functions);
	for (struct probe *probe = probes + first; probe < probes + count; probe++) {
		if (is_waiting(context, probe) && place(&placing, probe, err) < 0)
			return -1;
	}
	return 0;
}

static int place_from_cache(const struct probe_context *context, struct probe *probes, size_t count,
                            struct error *err)
{
	char text[BUILD_ID_TEXT_SIZE];
	const char *id = build_id_text(&probes->build_id, text);
	auto_free char *path =
		xasprintf("%s/.build-id/%.2s/%s/elf", context->places->cache, id, id + 2);
	auto_program struct program program;
	bool has_copy = program_open(&program, 0, path, err) == 0;

	for (size_t i = 0; i < count; i++) {
		if (is_waiting(context, &probes[i]) &&
		    !(has_copy && probe_fits_file(&probes[i], program.fd)))
			return err_set(
				err, 0,
				"the cache has no copy of the code of %s, in which to find its "
				"returns; run prof buildid-cache --remove %s, and define it again",
				probes[i].name, id);
	}
	return has_copy ? returns_place(context, &program, probes, count, err) : 0;
}

int returns_place_kept(const struct probe_context *context, struct probe *probes, size_t count,
                       struct error *err)
{
	for (size_t at = 0, end = 0; at < count; at = end) {
		while (++end < count &&
		       build_id_matches(&probes[end].build_id, &probes[at].build_id))
			continue;
		if (place_from_cache(context, &probes[at], end - at, err) < 0)
			return -1;
	}
	return 0;
}
