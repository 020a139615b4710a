#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "cmd/input_options.h"
#include "elf_mini.h"
#include "kernel/running_kernel.h"
#include "lang/go/go_file.h"
#include "view/build_ids.h"

struct buildid_list_settings {
	struct input_settings input;
	bool wants_kernel;
};

#define FIELD(name) offsetof(struct buildid_list_settings, name)

static const struct option buildid_list_options[] = {
	{ 'k', "kernel", NULL, OPTION_FLAG, FIELD(wants_kernel), "Show the running kernel's" },
	{ 'H', "with-hits", NULL, OPTION_IGNORED, 0, "Only objects with hits, as without it" },
	{ 0 },
};

static int list_kernel(struct error *err)
{
	struct build_id id = kernel_build_id();
	char text[BUILD_ID_TEXT_SIZE];

	if (!id.len)
		return err_set(
			err, 0,
			"the kernel's build-id is not in /sys/kernel/notes; mount sysfs on /sys");
	puts(build_id_text(&id, text));
	return 0;
}

/* -1 for anything else. A pipe is not even opened, because that would disturb its writer. */
static int open_if_elf(const char *path, uint64_t *ret_size)
{
	struct stat status;
	char magic[SELFMAG];

	if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || pread_all(fd, magic, SELFMAG, 0) < 0 || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -1;
	*ret_size = (uint64_t)status.st_size;
	return take_fd(&fd);
}

static int list_elf(const char *path, struct elf_source source, struct error *err)
{
	char text[BUILD_ID_TEXT_SIZE];
	struct elf elf;
	int status = 0;

	if (elf_init(&elf, source, err) < 0)
		return err_wrap(err, "reading %s", path);
	if (elf_id(&elf).len)
		puts(elf_id_text(&elf, text));
	else
		status =
			err_set(err, 0, "%s has no build-id; %s", path, go_file_advise_on_id(&elf));
	elf_deinit(&elf);
	return status;
}

static int list_recordings(const struct input_settings *settings, const word_list *operands,
                           struct error *err)
{
	struct input input;

	if (input_init(&input, settings, NULL, operands, err) < 0)
		return -1;
	input_warn_if_incomplete(&input);
	build_ids_write(&input.profile, &input.filter, stdout);
	input_deinit(&input);
	return 0;
}

static int run_buildid_list(void *data, const word_list *operands, struct error *err)
{
	const struct buildid_list_settings *settings = data;
	const word_list *files = &settings->input.files;

	if (settings->wants_kernel)
		return list_kernel(err);
	if (files->len + operands->len == 1) {
		const char *path = files->len ? files->items[0] : operands->items[0];
		uint64_t size = 0;
		auto_close int fd = open_if_elf(path, &size);

		if (fd >= 0)
			return list_elf(path, elf_source_of_fd(fd, size), err);
	}
	return list_recordings(&settings->input, operands, err);
}

static const struct option_group buildid_list_groups[] = {
	{ buildid_list_options, 0 },
	{ input_options, FIELD(input) },
	{ 0 },
};

const struct command cmd_buildid_list = {
	.name = "buildid-list",
	.summary = "List the build-ids in a recording, or show an ELF file's",
	.usage = "[OPTION...] [FILE...]",
	.examples = "prof buildid-list out\n"
		    "prof buildid-list /usr/bin/gzip\n"
		    "prof buildid-list -k\n",
	.groups = buildid_list_groups,
	.settings_size = sizeof(struct buildid_list_settings),
	.run = run_buildid_list,
};
