/* A recording keeps each frame's offset in its file and that file's build-id, also where the
 * recorder found no name. So a debug file that turns up later can still name it. Frames are
 * grouped by image; for each image that lacks names or lines, the tables are loaded from a file
 * of the same build, applied and released, one image at a time. Programs can share a build-id, so
 * that file must also fit the image's fingerprint and the names that the recorder found. It may
 * lie in a container that ran the image, if that still runs. */
#include "load/late_names.h"

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"
#include "image/dwarf_parts.h"
#include "image/load_tables.h"
#include "image/tables.h"
#include "load/running/image_homes.h"
#include "load/running/mount_check.h"
#include "model/builds.h"

struct image_work {
	VEC(row_id) frames;
	VEC(row_id) functions;
	bool lacks_names;
	bool lacks_lines;
	row_id home; /* the label of a running container to look in, or 0 */
};

static bool is_named(const struct profile *profile, const struct frame_row *frame)
{
	return profile_function(profile, frame->function)->name != 0;
}

static struct image_work *find_work(const struct profile *profile, bool wants_lines)
{
	struct image_work *work = xcalloc(profile_count(profile, TABLE_IMAGE), sizeof(*work));

	for (row_id id = 1; id < profile_count(profile, TABLE_FRAME); id++) {
		const struct frame_row *frame = profile_frame(profile, id);
		struct image_work *image = &work[frame->image];

		vec_push(&image->frames, id);
		if (!is_named(profile, frame) &&
		    profile_image(profile, frame->image)->gap != GAP_NONE)
			image->lacks_names = true;
		if (wants_lines &&
		    (!frame->line || profile_image(profile, frame->image)->missing_dwarf))
			image->lacks_lines = true;
	}
	for (row_id id = 1; id < profile_count(profile, TABLE_FUNCTION); id++)
		vec_push(&work[profile_function(profile, id)->image].functions, id);
	return work;
}

static bool is_elf(const struct image_row *image)
{
	return image->kind == IMAGE_FILE || image->kind == IMAGE_VDSO;
}

static bool needs_search(const struct image_row *image, const struct image_work *work)
{
	return is_elf(image) && (work->lacks_names || work->lacks_lines);
}

static void improve_frame(struct profile *profile, struct frame_row *frame,
                          const struct image_tables *tables)
{
	struct image_row *image = row_set_at(&profile->tables[TABLE_IMAGE], frame->image);
	uint64_t vaddr = frame->off + image->bias;

	/* A file that was gone too soon left no program headers: a copy of it has to give them. */
	if (!image->has_bias && !image_vaddr_of(tables, frame->off, &vaddr))
		return;

	uint64_t bias = vaddr - frame->off;
	row_id function = is_named(profile, frame)
	                          ? 0
	                          : image_function_row(profile, frame->image, tables, vaddr, bias);

	image->bias = bias;
	if (function)
		frame->function = function;
	/* The recorder may have lacked a part of the DWARF that is here now. */
	if (!frame->line || (image->missing_dwarf && tables->lines && !tables->missing_dwarf))
		frame->line = image_line_row(profile, tables, vaddr);
}

static int by_address(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct wanted_address *)a)->address,
	                   ((const struct wanted_address *)b)->address);
}

static wanted_list addresses_of(const struct profile *profile, const struct image_work *work,
                                uint64_t bias)
{
	wanted_list wanted = { 0 };

	vec_each(frame, &work->frames)
		vec_push(&wanted, (struct wanted_address){
					  .address = profile_frame(profile, *frame)->off + bias });
	vec_sort(&wanted, by_address, NULL);
	return wanted;
}

static struct evidence evidence_in_recording(const struct profile *profile,
                                             const struct image_row *image,
                                             const struct image_work *work)
{
	struct evidence evidence = { .fingerprint = { image->layout_sum, image->code_sum,
		                                      image->dwarf_sum } };

	/* Go's table spells some names otherwise than the symbols do. */
	if (!image->has_bias ||
	    strcmp(profile_string(profile, image->origin), GO_TABLE_ORIGIN) == 0)
		return evidence;
	vec_each(id, &work->functions) {
		const struct function_row *function = profile_function(profile, *id);

		evidence_add_function(&evidence, function->start_off + image->bias,
		                      cur_of_text(profile_string(profile, function->name)), false);
	}
	return evidence;
}

/* Keeps what the notes need to say why something is still missing. */
static void keep_findings(struct profile *profile, struct image_row *image,
                          const struct image_tables *tables)
{
	enum line_source found = tables->marks.line_source;
	bool has_all_dwarf = image->flags & IMAGE_HAS_LINES && image->line_source == LINES_DWARF &&
	                     !image->missing_dwarf;

	if (tables->refused)
		image->refused = profile_add_string(profile, tables->refused);
	if (tables->lines && !has_all_dwarf) {
		image->missing_dwarf = profile_add_text(profile, tables->missing_dwarf);
		image->missing_dwarf_count = tables->missing_dwarf_count;
	}
	if (found == LINES_UNKNOWN)
		return;
	if (found < image->line_source && image->line_source != LINES_UNREADABLE) {
		image->flags |= IMAGE_HAS_STRIPPED_COPY;
	} else if (found > LINES_STRIPPED || image->line_source == LINES_UNKNOWN) {
		image->line_source = found;
		image->flags |= image_took_lines(tables) ? IMAGE_HAS_LINES : 0;
	}
}

static bool has_more_names(void *context, struct elf *elf, const char *where)
{
	struct error ignored;

	(void)context;
	(void)where;
	return elf_read_sections(elf, &ignored) < 0 || elf_find_section(elf, ".symtab") ||
	       elf_find_section(elf, ".gnu_debugdata");
}

/* perf's cache holds copies of stripped programs, whose names the recorder has read already. */
static bool is_search_futile(const struct image_row *image, const struct image_request *request)
{
	const struct debug_reader *reader = request->debug.places->reader;

	/* A download has to be held against the evidence, which this search does without. */
	if (reader && reader->debuginfod.servers.len)
		return false;
	return image->gap == GAP_STRIPPED && image->has_bias && !request->wants_lines &&
	       !request->debug.log && !debug_files_search(&request->debug, has_more_names, NULL);
}

/* Servers know a file only by its GNU build-id. */
static enum debug_fetch files_to_fetch(const struct image_row *image)
{
	if (!image->build_id)
		return FETCH_NOTHING;
	return image->has_bias ? FETCH_DEBUG_FILE : FETCH_BOTH;
}

struct debug_query late_names_query(const struct profile *profile, const struct image_row *image)
{
	return (struct debug_query){
		.path = profile_string(profile, image->path),
		.build_id = build_id_of_any_text(profile_string(profile, image_id(image))),
		.debuglink = profile_string(profile, image->debuglink),
		.debuglink_crc = image->debuglink_crc,
		.takes_only_namesakes = image->gap == GAP_DISPUTED,
		.container_root = -1,
		.fetches = files_to_fetch(image),
	};
}

static bool wants_next_file(void *context, struct elf *elf, const char *where)
{
	(void)context;
	(void)elf;
	(void)where;
	return false;
}

void late_names_try_container(const struct running_containers *running, row_id image, row_id label,
                              bool tries_own_path)
{
	const struct profile *profile = running->profile;
	auto_root struct ns_root root = running_container_root(running, label);
	struct debug_query query = late_names_query(profile, profile_image(profile, image));

	query.home = &running->home;
	query.container_root = root.dir;
	query.tries_own_path = tries_own_path;
	/* Those are sought only in a --debug-dir. */
	if (!query.takes_only_namesakes)
		debug_files_search(&query, wants_next_file, NULL);
}

struct home_search {
	const struct running_containers *running;
	const struct image_work *work;
};

static void visit_home(const void *context, size_t image)
{
	const struct home_search *search = context;
	const struct image_work *work = &search->work[image];

	late_names_try_container(search->running, (row_id)image, work->home, work->lacks_lines);
}

static bool lacks_anything(const struct profile *profile, const struct image_work *work)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_IMAGE); id++) {
		if (needs_search(profile_image(profile, id), &work[id]))
			return true;
	}
	return false;
}

static void check_mounts(struct profile *profile, struct running_containers *running,
                         const struct mount_check *check)
{
	auto_names name_list notes = { 0 };

	mount_check_run(running, check, &notes);
	vec_each(note, &notes)
		profile_add_note_text(profile, 0, *note);
}

static void find_homes(struct profile *profile, struct running_containers *running,
                       struct image_work *work)
{
	row_id count = profile_count(profile, TABLE_IMAGE);
	auto_free row_id *homes = image_homes_find(running);
	struct home_search search = { running, work };

	for (row_id id = 0; id < count; id++) {
		if (!needs_search(profile_image(profile, id), &work[id]))
			homes[id] = 0;
		work[id].home = homes[id];
	}
	check_mounts(profile, running, &(struct mount_check){ homes, count, visit_home, &search });
}

struct parts_visit {
	struct image_tables *tables;
	struct parts_request request;
};

static void visit_parts(const void *context, size_t place)
{
	const struct parts_visit *visit = context;

	(void)place;
	image_add_dwarf_parts(visit->tables, visit->request);
}

/* Only the DWARF tells these paths, so find_homes could not try them. */
static void add_parts_from_home(struct profile *profile, struct running_containers *running,
                                row_id home, struct image_request request,
                                struct image_tables *tables)
{
	struct parts_visit visit = { tables,
		                     { &request.debug, request.wanted, .only_opens = true } };

	request.debug.places = NULL;
	check_mounts(profile, running, &(struct mount_check){ &home, 1, visit_parts, &visit });
	visit.request.only_opens = false;
	if (running->pids[home])
		image_add_dwarf_parts(tables, visit.request);
}

static void improve_image(struct profile *profile, row_id id, const struct image_work *work,
                          const struct late_options *options, struct running_containers *running)
{
	struct image_row *image = row_set_at(&profile->tables[TABLE_IMAGE], id);
	auto_root struct ns_root root = running_container_root(running, work->home);
	struct image_request request = { .debug = late_names_query(profile, image),
		                         .wants_lines = work->lacks_lines };
	wanted_list wanted;
	struct image_tables tables;

	request.debug.places = options->places;
	request.debug.log = options->log;
	request.debug.home = &running->home;
	request.debug.container_root = root.dir;
	request.debug.tries_own_path = work->lacks_lines || image->gap == GAP_UNPROVEN;
	if (is_search_futile(image, &request))
		return;

	auto_evidence struct evidence evidence = evidence_in_recording(profile, image, work);

	request.debug.evidence = &evidence;
	wanted = addresses_of(profile, work, image->bias);
	request.wanted = image->has_bias ? &wanted : NULL;
	image_load_by_search(&tables, &request, !image->has_bias);
	if (tables.missing_dwarf && root.dir >= 0)
		add_parts_from_home(profile, running, work->home, request, &tables);
	vec_each(frame, &work->frames)
		improve_frame(profile, row_set_at(&profile->tables[TABLE_FRAME], *frame), &tables);
	if (work->lacks_names && tables.origin && (image->has_bias || tables.code.len)) {
		image->origin = profile_add_string(profile, tables.origin);
		image->gap = tables.gap;
	}
	keep_findings(profile, image, &tables);
	image_tables_deinit(&tables);
	vec_free(&wanted);
}

static void log_origin(const struct profile *profile, const struct image_row *image,
                       struct buffer *log)
{
	if (image->origin)
		buffer_printf(log, "  names from %s\n", profile_string(profile, image->origin));
	else if (image->gap == GAP_NONE)
		buffer_put_text(log, "  names from its own symbol table\n");
	else if (image->gap == GAP_STRIPPED)
		buffer_put_text(log, "  names only for the functions that it lists itself\n");
	else
		buffer_put_text(log, "  no names\n");
}

void late_names_apply(struct profile *profile, const struct late_options *options)
{
	auto_free struct image_work *work = find_work(profile, options->wants_lines);
	auto_free bool *has_shared_id = images_find_shared_ids(profile);
	bool searches = lacks_anything(profile, work);
	struct running_containers running = { 0 };

	/* That takes a look at /proc, and a pass over all samples. */
	if (searches) {
		running_containers_init(&running, profile);
		find_homes(profile, &running, work);
	}
	for (row_id id = 0; id < profile_count(profile, TABLE_IMAGE); id++) {
		struct image_row *image = row_set_at(&profile->tables[TABLE_IMAGE], id);

		if (is_elf(image) && options->places->directories.len)
			image->flags |= IMAGE_HAD_DEBUG_DIR;
		/* The recorder never read this file, so any of those programs would fit. */
		if (has_shared_id[id] && !image->has_bias && !image->layout_sum)
			image->gap = GAP_DISPUTED;
		if (is_elf(image) && options->log)
			buffer_printf(options->log, "%s %s\n", profile_string(profile, image->path),
			              profile_string(profile, image_id(image)));
		if (needs_search(image, &work[id]))
			improve_image(profile, id, &work[id], options, &running);
		if (is_elf(image) && options->log)
			log_origin(profile, image, options->log);
		vec_free(&work[id].frames);
		vec_free(&work[id].functions);
	}
	if (searches)
		running_containers_deinit(&running);
	late_kernel_apply(profile, options);
}
