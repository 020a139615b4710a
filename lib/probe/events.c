#include "probe/events.h"

#include "base/alloc.h"
#include "probe/kept.h"
#include "probe/returns.h"

struct one_step_form {
	const char *prefix;
	const char *before_spec; /* what makes a SPEC of the text after FILE */
	const char *after_spec;
	const char *rest; /* for the user */
};

static const struct one_step_form one_step_forms[] = {
	{ "uprobe:", "", "", "FILE:FUNC" },
	{ "uretprobe:", "", "%return", "FILE:FUNC" },
	{ "usdt:", "%sdt_", "", "FILE:PROVIDER:NAME" },
};

static const struct one_step_form *take_form(struct cursor *text)
{
	for (size_t i = 0; i < COUNT_OF(one_step_forms); i++) {
		if (cur_accept(text, one_step_forms[i].prefix))
			return &one_step_forms[i];
	}
	return NULL;
}

bool probe_is_event(const char *text)
{
	struct cursor rest = cur_of_text(text);

	return take_form(&rest) ||
	       ((cur_accept(&rest, "probe_") || cur_accept(&rest, "sdt_")) && strchr(text, ':'));
}

/* As in perf, a marker may be written %sdt_PROVIDER:NAME, sdt_PROVIDER:NAME or %PROVIDER:NAME. */
static int define_by_form(const struct probe_context *context, struct program *program,
                          const char *spec, probe_list *ret, struct error *err)
{
	struct cursor rest = cur_of_text(spec);
	bool has_percent = cur_accept(&rest, "%");
	bool has_prefix = cur_accept(&rest, "sdt_");
	bool has_provider = strchr(spec, ':');

	if (!has_percent && !(has_prefix && has_provider && !strstr(spec, "::")))
		return define_on_functions(context, program, spec, ret, err);

	auto_free char *pattern =
		xasprintf("sdt_%s%s", has_provider ? "" : "*:", (const char *)rest.at);

	return define_on_markers(context, program, pattern, ret, err);
}

int define_probes(const struct probe_context *context, struct program *program, const char *spec,
                  probe_list *ret, struct error *err)
{
	size_t before = ret->len;

	if (define_by_form(context, program, spec, ret, err) == 0)
		return 0;
	while (ret->len > before)
		probe_deinit(&ret->items[--ret->len]);
	return -1;
}

int probe_resolve(const struct probe_context *context, const char *file, const char *spec,
                  probe_list *ret, struct error *err)
{
	auto_program struct program program;
	size_t before = ret->len;

	if (program_open(&program, context->target_pid, file, err) < 0 ||
	    define_probes(context, &program, spec, ret, err) < 0)
		return -1;
	return returns_place(context, &program, ret->items + before, ret->len - before, err);
}

static int resolve_kept(const struct probe_context *context, const char *name, probe_list *ret,
                        struct error *err)
{
	auto_probes probe_list all = { 0 };
	size_t before = ret->len;

	if (kept_read_all(context->places ? context->places->cache : NULL, &all, err) < 0 ||
	    kept_select(&all, name, ret, err) < 0)
		return -1;
	return returns_place_kept(context, ret->items + before, ret->len - before, err);
}

int probe_resolve_event(const struct probe_context *context, const char *text, probe_list *ret,
                        struct error *err)
{
	struct cursor rest = cur_of_text(text);
	const struct one_step_form *form = take_form(&rest);

	if (!form)
		return resolve_kept(context, text, ret, err);

	auto_free char *file = cur_dup(cur_until(&rest, ':'));

	if (!file[0] || !rest.left)
		return err_usage(err, "%s is incomplete; write %s%s", text, form->prefix,
		                 form->rest);

	auto_free char *spec =
		xasprintf("%s%s%s", form->before_spec, (const char *)rest.at, form->after_spec);

	return probe_resolve(context, file, spec, ret, err);
}
