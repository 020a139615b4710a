#include "record/container_check.h"

#include "model/selection.h"

static int check_glob(const struct groups *groups, const char *glob, bool goes_on,
                      struct error *err)
{
	auto_free char *word = container_glob_word(glob);
	struct spelling spelling = { .wanted = word };
	glob_list globs = { &glob, 1, 1 };

	if (groups_select(groups, &globs, NULL))
		return 0;
	vec_each(group, &groups->all) {
		const struct container_names *names = &(*group)->names;

		if (groups_select(groups, &globs, *group))
			return 0;
		container_offer(&spelling, &(struct container_traits){ .name = names->name,
		                                                       .pod = names->pod,
		                                                       .image = names->image });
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
