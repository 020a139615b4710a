#include "record/container_check.h"

#include "base/number.h"
#include "base/spelling.h"

static void offer_names(struct spelling *spelling, const struct container_names *names)
{
	const char *words[] = { names->name, names->name ? base_name(names->name) : NULL,
		                names->pod, names->image };

	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (words[i])
			spelling_offer(spelling, words[i]);
	}
}

static int check_glob(const struct groups *groups, const char *glob, bool goes_on,
                      struct error *err)
{
	const char *unstarred = glob + strspn(glob, "*");
	auto_free char *word = xstrndup(unstarred, strcspn(unstarred, "*?["));
	struct spelling spelling = { .wanted = word };
	glob_list globs = { &glob, 1, 1 };

	if (groups_select(groups, &globs, NULL))
		return 0;
	vec_each(group, &groups->all) {
		if (groups_select(groups, &globs, *group))
			return 0;
		offer_names(&spelling, &(*group)->names);
	}
	err_set(err, 0, "no container matches '%s'%s", glob,
	        goes_on ? " yet, so prof waits for one" : "");
	return spelling_suggest(&spelling, "prof top --stdio -d 1 lists those that are busy", err);
}

int containers_check(const struct groups *groups, const glob_list *globs,
                     void (*show_note)(const char *text), struct error *err)
{
	vec_each(glob, globs) {
		if (check_glob(groups, *glob, show_note, err) == 0)
			continue;
		if (!show_note)
			return -1;
		show_note(err->text);
	}
	return 0;
}
