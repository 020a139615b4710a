/* A uprobe replaces an instruction with a breakpoint, and in the wrong place that breaks the
 * program. So this file does two things: it finds the functions that a SPEC names, of which there
 * may be several, and it refuses the places that cannot be shown to be safe. Each name gives one
 * probe, with a site for each function of that name. */
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/spelling.h"
#include "isa/x86_64_encoding.h"
#include "probe/define.h"
#include "probe/functions.h"

#define RETURN_SUFFIX "%return"
#define MAX_NAMES_PER_FUNCTION 16 /* on average, over aliases and sources */
#define ARM64_INSTRUCTION_BYTES 4
#define MAX_DECODED_BYTES (16 * MIB)

struct request {
	const struct probe_context *context;
	struct program *program;
	const struct functions *functions;
	const char *name;
	const char *version; /* or NULL */
	uint64_t offset;
	bool is_return;
	bool is_glob;
};

/* Cuts the suffixes off `text`. A plus without a number belongs to the name, as in operator+. */
static void parse_spec(struct request *request, char *text)
{
	char *percent = strrchr(text, '%');

	request->is_return = percent && strcmp(percent, RETURN_SUFFIX) == 0;
	if (request->is_return)
		*percent = '\0';

	char *plus = strrchr(text, '+');
	struct cursor digits = cur_of_text(plus ? plus + 1 : "");
	uint64_t offset = cur_number(&digits, cur_accept(&digits, "0x") ? 16 : 10);

	if (plus && !digits.failed && !digits.left) {
		request->offset = offset;
		*plus = '\0';
	}

	char *at = strchr(text, '@');

	if (at) {
		request->version = at + strspn(at, "@");
		*at = '\0';
	}
	request->name = text;
}

static bool is_fragment(const struct function *function)
{
	return is_cold_name(function->name);
}

static bool matches(const struct request *request, const struct function *function)
{
	if (request->version &&
	    (!function->version || strcmp(request->version, function->version) != 0))
		return false;
	if (!request->is_glob && strcmp(request->name, function->name) == 0)
		return true;
	if (is_fragment(function) || (request->is_glob && function->is_label))
		return false;
	return request->is_glob ? fnmatch(request->name, function->readable, 0) == 0
	                        : strcmp(request->name, function->readable) == 0;
}

/* The list borrows its strings. */
static void find_matches(const struct request *request, function_list *ret)
{
	vec_each(function, &request->functions->all) {
		if (matches(request, function))
			vec_push(ret, *function);
	}
}

static int fail_as_unknown(const struct request *request, struct error *err)
{
	auto_free char *wanted = xasprintf("%s%s%s", request->name, request->version ? "@" : "",
	                                   request->version ? request->version : "");
	struct spelling spelling = { .wanted = request->name };

	vec_each(function, &request->functions->all) {
		if (!request->version && !is_fragment(function))
			spelling_offer(&spelling, function->readable);
		if (request->version && function->version &&
		    strcmp(function->name, request->name) == 0) {
			auto_free char *name =
				xasprintf("%s@%s", function->name, function->version);

			spelling_offer(&spelling, name);
		}
	}
	err_set(err, 0, "%s has no function %s", request->program->path, wanted);
	return spelling_suggest(&spelling,
	                        "list its functions with prof probe -x FILE -F, or add its debug "
	                        "file with prof buildid-cache --add",
	                        err);
}

static bool starts_instruction(const struct elf *elf, const struct function *function,
                               uint64_t offset)
{
	auto_buffer struct buffer code = { 0 };
	struct x86_encoding encoding;
	struct error ignored;
	uint64_t off;
	uint64_t at = 0;

	if (offset >= function->size)
		return false;
	if (elf->machine == EM_AARCH64)
		return offset % ARM64_INSTRUCTION_BYTES == 0;
	if (elf->machine != EM_X86_64 || !elf_off_of_vaddr(elf, function->vaddr, &off) ||
	    elf_read_range(elf, off, min_u64(function->size, MAX_DECODED_BYTES), &code, &ignored) <
	            0)
		return false;
	while (at < offset && x86_split(cur_from(buffer_cursor(&code), at), &encoding))
		at += encoding.length;
	return at == offset;
}

/* Only a place that a call has just led to has a return. The kernel's return probe would overwrite
 * whatever it took for the return address. */
static int check_return(const struct request *request, const struct function *function,
                        struct error *err)
{
	if (request->offset || is_fragment(function) ||
	    function->vaddr == request->program->elf.entry_vaddr)
		return err_set(err, 0,
		               "no call leads to that place in %s, so a return probe would damage "
		               "the stack; probe the start of a function that is called",
		               function->readable);
	return 0;
}

static int check_site(const struct request *request, const struct function *function,
                      struct error *err)
{
	if (request->is_return)
		return check_return(request, function, err);
	if (!request->offset || request->context->is_forced ||
	    starts_instruction(&request->program->elf, function, request->offset))
		return 0;
	return err_set(err, 0,
	               "%s+%llu cannot be shown to start an instruction of that function, and a "
	               "probe inside one corrupts the program; take an offset from objdump -d, or "
	               "add --force",
	               function->readable, (unsigned long long)request->offset);
}

/* perf's form: the group is the file's name as far as it is an identifier. */
static char *event_name(const struct request *request, const struct function *function)
{
	const char *base = strrchr(request->program->path, '/') + 1;
	auto_buffer struct buffer name = { 0 };

	buffer_printf(&name, "probe_%.*s:%s", (int)strcspn(base, ".-+: ,"), base,
	              request->is_glob ? function->readable : request->name);
	if (request->version)
		buffer_printf(&name, "@%s", request->version);
	if (request->offset)
		buffer_printf(&name, "+%llu", (unsigned long long)request->offset);
	if (request->is_return)
		buffer_put_text(&name, "__return");
	return xstrdup(buffer_text(&name));
}

static void note_ifunc(const struct request *request, const struct function *function)
{
	auto_free char *text =
		xasprintf("%s is an ifunc: the probe fires when an implementation is chosen, not "
	                  "at each call; "
	                  "probe the implementations, which prof probe -x FILE -F '*%s*' lists",
	                  function->readable, function->readable);

	if (request->context->show_note)
		request->context->show_note(text);
}

/* The version that new programs link to stands for the name. Older ones often call it, and would
 * count a call twice. */
static const struct function *default_version(const struct function *namesakes, size_t count,
                                              const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (namesakes[i].version && !namesakes[i].is_old_version &&
		    strcmp(namesakes[i].name, name) == 0)
			return &namesakes[i];
	}
	return NULL;
}

static int define(const struct request *request, const struct function *namesakes, size_t count,
                  probe_list *ret, struct error *err)
{
	enum probe_kind kind =
		request->offset || is_fragment(namesakes) ? PROBE_INSIDE : PROBE_ENTRY;
	struct probe *probe = program_new_probe(request->program, event_name(request, namesakes),
	                                        request->is_return ? PROBE_RETURN : kind, ret);
	const struct function *last = NULL;

	for (const struct function *function = namesakes; function < namesakes + count;
	     function++) {
		if (last && last->vaddr == function->vaddr)
			continue;

		const struct function *chosen = default_version(namesakes, count, function->name);

		if (chosen && chosen->vaddr != function->vaddr)
			continue;
		if (check_site(request, function, err) < 0 ||
		    program_add_site(request->program, function->vaddr + request->offset, probe,
		                     err) < 0)
			return -1;
		if (function->is_ifunc)
			note_ifunc(request, function);
		last = function;
	}
	return 0;
}

/* Of the names that a glob matches at one address, only one is kept: the reports' if it can be. */
static void drop_aliases(function_list *found)
{
	function_list kept = { 0 };

	vec_each(function, found) {
		const struct function *best = NULL;

		vec_each(other, found) {
			if (other->vaddr == function->vaddr && (!best || other->is_best_name))
				best = other;
		}
		if (best && strcmp(best->readable, function->readable) == 0)
			vec_push(&kept, *function);
	}
	vec_free(found);
	*found = kept;
}

static int fail_as_too_many(const struct request *request, struct error *err)
{
	return err_set(err, 0, "%s matches more than %d functions; narrow it", request->name,
	               MAX_GLOB_PROBES);
}

static int define_matches(const struct request *request, function_list *found, probe_list *ret,
                          struct error *err)
{
	size_t probe_count = 0;

	if (!found->len)
		return fail_as_unknown(request, err);
	if (found->len > (size_t)MAX_GLOB_PROBES * MAX_NAMES_PER_FUNCTION)
		return fail_as_too_many(request, err);
	if (request->is_glob)
		drop_aliases(found);
	for (size_t at = 0, end = 0; at < found->len; at = end) {
		const struct function *first = &found->items[at];

		while (end < found->len && strcmp(found->items[end].readable, first->readable) == 0)
			end++;
		if (++probe_count > MAX_GLOB_PROBES)
			return fail_as_too_many(request, err);
		if (define(request, first, end - at, ret, err) < 0)
			return -1;
	}
	return 0;
}

int define_on_functions(const struct probe_context *context, struct program *program,
                        const char *spec, probe_list *ret, struct error *err)
{
	auto_functions struct functions functions = { 0 };
	struct request request = { .context = context,
		                   .program = program,
		                   .functions = &functions };
	auto_free char *text = xstrdup(spec);
	function_list found = { 0 };

	parse_spec(&request, text);
	if (!request.name[0])
		return err_usage(err, "no function is named; write FUNC, FUNC+OFF or FUNC%%return");
	if (functions_read(&functions, program, context->places, err) < 0)
		return -1;
	/* Names of Go and C++ hold stars and brackets, so the text is first taken as it is. */
	find_matches(&request, &found);
	request.is_glob = !found.len;
	if (request.is_glob)
		find_matches(&request, &found);

	int result = define_matches(&request, &found, ret, err);

	vec_free(&found);
	return result;
}
