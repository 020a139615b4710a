/* Unlike a program, a source file has no build-id. Only clang's DWARF has a checksum of it. For all
 * others prof shows the file that it finds, and says what speaks against that. */
#include "load/sources/annotation_files.h"

#include "base/fd.h"
#include "base/fields.h"
#include "base/system_name.h"
#include "codec/md5.h"
#include "load/late_names.h"
#include "load/running/mount_check.h"
#include "load/sources/program_search.h"
#include "load/sources/source_search.h"

#define MAX_SOURCES_OF_FUNCTION 64

struct filling {
	struct annotation *annotation;
	const struct profile *profile;
	const struct naming_settings *naming;
	const word_list *source_dirs;
	struct debug_places places;
	struct running_containers running;

	/* These are of one function. */
	struct annotated_function *function;
	row_id label;
	struct found_program program;
};

/* Of the containers that ran the function, one that still runs if there is any. */
static row_id choose_container(const struct filling *filling,
                               const struct annotated_function *function)
{
	vec_each(label, &function->labels) {
		if (filling->running.pids[*label])
			return *label;
	}
	return function->labels.items[0];
}

/* A name can fit hundreds of functions in one program, whose DWARF is then read only once. */
static void turn_to(struct filling *filling, struct annotated_function *function)
{
	row_id label = choose_container(filling, function);

	if (!filling->function || filling->function->image != function->image ||
	    filling->label != label) {
		found_program_deinit(&filling->program);
		filling->program =
			program_search(&filling->running, &filling->places, function->image, label);
	}
	filling->function = function;
	filling->label = label;
}

static void add_kernel(struct filling *filling, const struct image_row *image)
{
	struct annotated_function *function = filling->function;
	struct cursor name = cur_of_text(profile_string(filling->profile, image->path));
	const char *vmlinux = filling->naming->vmlinux;

	if (image->kind == IMAGE_KERNEL)
		function->program = xstrdup(vmlinux ? vmlinux : "vmlinux");
	else if (cur_accept(&name, "[") && cur_accept_suffix(&name, "]"))
		function->program = xasprintf("%.*s.ko", CUR_ARGS(name));
	if (function->program)
		annotated_function_note(function,
		                        "Its addresses are relative, so go by the offsets, in the "
		                        "%s of the kernel that ran.",
		                        function->program);
}

static void add_program(struct filling *filling)
{
	struct annotated_function *function = filling->function;
	const struct image_row *image = profile_image(filling->profile, function->image);
	const char *path = profile_string(filling->profile, image->path);

	if (image->kind == IMAGE_KERNEL || image->kind == IMAGE_MODULE)
		add_kernel(filling, image);
	if (image->kind != IMAGE_FILE)
		return;
	function->program = xstrdup(filling->program.path ? filling->program.path : path);
	if (!filling->program.path)
		annotated_function_note(
			function,
			"No file here is proven to be the %s that ran: give objdump "
			"that one.",
			path);
}

/* Java's frames have only a base name, and their package gives the directories. */
static char *path_to_seek(const struct filling *filling, string_id file)
{
	const char *path = profile_string(filling->profile, file);
	struct cursor scopes = cur_of_text(filling->function->name);
	struct buffer whole = { 0 };

	if (profile_image(filling->profile, filling->function->image)->language == LANGUAGE_JAVA &&
	    !strchr(path, '/')) {
		struct cursor package = cur_until(&scopes, '.');

		/* The last two are the class and the method. */
		for (; scopes.left && memchr(scopes.at, '.', scopes.left);
		     package = cur_until(&scopes, '.'))
			buffer_printf(&whole, "%.*s/", CUR_ARGS(package));
	}
	buffer_put_text(&whole, path);
	return buffer_text(&whole);
}

/* Go, Rust and Ruby count only line feeds. A file without any was converted after they read it. */
static bool return_ends_lines(const char *path, struct cursor text)
{
	const char *dot = strrchr(base_name(path), '.');

	return !dot || !field_list_has(cur_of_text("go,rs,rb,ru,rake,erb"), dot + 1) ||
	       !memchr(text.at, '\n', text.left);
}

static void split_lines(struct source_text *source, const char *path)
{
	struct cursor rest = buffer_cursor(&source->bytes);
	bool splits_at_returns = return_ends_lines(path, rest);

	cur_accept(&rest, BYTE_ORDER_MARK);
	while (rest.left) {
		struct cursor line = cur_until(&rest, '\n');

		cur_accept_suffix(&line, "\r");
		while (splits_at_returns && memchr(line.at, '\r', line.left))
			vec_push(&source->lines, cur_until(&line, '\r'));
		vec_push(&source->lines, line);
	}
}

static uint32_t last_sampled_line(const struct annotated_function *function, string_id file)
{
	uint32_t last = 0;

	vec_each(line, &function->lines) {
		if (line->file == file && line->line > last)
			last = line->line;
	}
	return last;
}

/* NULL if the program's DWARF has none. */
static const uint8_t *built_md5(const struct filling *filling, string_id file)
{
	const struct profile *profile = filling->profile;
	uint64_t bias = profile_image(profile, filling->function->image)->bias;
	const uint8_t *md5 = NULL;

	vec_each(address, &filling->function->addresses) {
		if (filling->program.dwarf && !md5)
			md5 = dwarf_lines_md5(filling->program.dwarf,
			                      profile_frame(profile, address->frame)->off + bias,
			                      profile_string(profile, file));
	}
	return md5;
}

static bool has_md5(struct cursor bytes, const uint8_t *md5)
{
	return memcmp(md5_of(bytes).bytes, md5, MD5_BYTES) == 0;
}

static bool has_md5_with_ends(const struct source_text *source, const char *end, const uint8_t *md5)
{
	auto_buffer struct buffer joined = { 0 };

	vec_each(line, &source->lines)
		buffer_printf(&joined, "%.*s%s", CUR_ARGS(*line), end);
	return has_md5(buffer_cursor(&joined), md5);
}

/* A checkout on another system has other line ends, and still the same lines. */
static bool fits_md5(const struct source_text *source, const uint8_t *md5)
{
	return has_md5(buffer_cursor(&source->bytes), md5) ||
	       has_md5_with_ends(source, "\n", md5) || has_md5_with_ends(source, "\r\n", md5);
}

/* Why a file may not be the source that ran, or NULL. */
static const char *doubt_about(const struct filling *filling, const struct found_source *found)
{
	const struct profile *profile = filling->profile;
	const struct label_row *label = profile_label(profile, filling->label);
	const struct host_row *run =
		profile_host(profile, profile_container(profile, label->container)->host);
	/* Most perf.data files have no time of day. */
	bool has_date = run->start_time != run->start_monotonic;
	uint64_t built_time = filling->program.modified_time;
	struct utsname system = { 0 };

	if (has_date && found->modified_time > run->start_time)
		return "it was changed after the recording began";
	if (built_time && found->modified_time > built_time)
		return "it is newer than the program";
	if (found->origin != SOURCE_AT_PATH)
		return NULL;
	if (label->name)
		return "it is the host's file, and the code ran in a container";
	system_name(&system);
	if (run->name && strcmp(profile_string(profile, run->name), system.nodename) != 0)
		return "the code ran on another machine";
	return NULL;
}

static void judge_source(struct filling *filling, const struct source_text *source,
                         const struct found_source *found)
{
	struct annotated_function *function = filling->function;
	const uint8_t *wanted = built_md5(filling, source->path);
	const char *doubt = wanted ? NULL : doubt_about(filling, found);
	const char *proof = NULL;

	if (wanted && !fits_md5(source, wanted))
		proof = "the program has another checksum of it";
	else if (!wanted && last_sampled_line(function, source->path) > source->lines.len)
		proof = "it ends before a line that has samples";
	if (proof || doubt)
		annotated_function_note(function, "Warning: %s %s the source that ran: %s.",
		                        source->found_at, proof ? "is not" : "may not be",
		                        proof ? proof : doubt);
}

static void add_source(struct filling *filling, string_id file)
{
	struct annotated_function *function = filling->function;
	auto_free char *path = path_to_seek(filling, file);
	struct found_source found = source_search(&(struct source_query){
		&filling->running, filling->source_dirs, filling->label, path });
	struct source_text source = { .path = file, .bytes = found.bytes };

	if (found.path) {
		source.found_at =
			xasprintf("%s%s", found.path,
		                  found.origin == SOURCE_IN_CONTAINER ? IN_CONTAINER_SUFFIX : "");
		split_lines(&source, path);
		judge_source(filling, &source, &found);
	} else if (file == function->file) {
		annotated_function_note(
			function, "Its source %s %s: give --source-dir a directory that has it.",
			path, found.refusal ? found.refusal : "was not found");
	}
	vec_push(&function->sources, source);
	free(found.path);
}

static void add_source_once(struct filling *filling, string_id file)
{
	vec_each(source, &filling->function->sources) {
		if (source->path == file)
			return;
	}
	if (file && filling->function->sources.len < MAX_SOURCES_OF_FUNCTION)
		add_source(filling, file);
}

static void add_sources(struct filling *filling)
{
	add_source_once(filling, filling->function->file);
	vec_each(line, &filling->function->lines)
		add_source_once(filling, line->file);
}

/* In the child that checks the mounts, whose changes to the function are lost. */
static void visit_function(const void *context, size_t index)
{
	struct filling filling = *(const struct filling *)context;

	filling.function = &filling.annotation->functions.items[index];
	filling.label = choose_container(&filling, filling.function);
	if (profile_image(filling.profile, filling.function->image)->kind == IMAGE_FILE)
		late_names_try_container(&filling.running, filling.function->image, filling.label,
		                         true);
	add_sources(&filling);
}

/* Returns whether a container was given up. */
static bool check_mounts(struct filling *filling)
{
	struct annotation *annotation = filling->annotation;
	auto_vec VEC(row_id) labels = { 0 };
	auto_names name_list notes = { 0 };

	vec_each(function, &annotation->functions)
		vec_push(&labels, choose_container(filling, function));
	mount_check_run(&filling->running,
	                &(struct mount_check){ labels.items, labels.len, visit_function, filling },
	                &notes);
	vec_each(note, &notes)
		annotated_function_note(annotation->functions.items, "%s", *note);
	return notes.len;
}

int annotation_add_files(struct annotation *annotation, const word_list *source_dirs,
                         const struct naming_settings *naming, struct error *err)
{
	struct filling filling = { .annotation = annotation,
		                   .profile = annotation->profile,
		                   .naming = naming,
		                   .source_dirs = source_dirs };

	if (directories_check(source_dirs, "--source-dir", "the sources", err) < 0 ||
	    debug_settings_resolve(&naming->debug, &filling.places, err) < 0)
		return -1;
	running_containers_init(&filling.running, annotation->profile);
	/* A function whose container was given up turns to its next one. */
	while (check_mounts(&filling))
		continue;
	vec_each(function, &annotation->functions) {
		turn_to(&filling, function);
		add_program(&filling);
		add_sources(&filling);
	}
	found_program_deinit(&filling.program);
	running_containers_deinit(&filling.running);
	debug_places_deinit(&filling.places);
	return 0;
}
