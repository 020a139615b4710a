#include "foreign/pprof_locations.h"

#include <limits.h>

#include "base/build_id.h"
#include "base/hash.h"
#include "foreign/given_rows.h"
#include "foreign/text_lines.h"

/* Of all locations together. */
#define MAX_LINES (1U << 22)
/* A program that is not position-independent lies below this, at the addresses that its file gives.
 */
#define FIXED_PROGRAMS_END (1ULL << 30)

struct location {
	struct proto_numbers mapping;
	uint64_t address;
	VEC(struct proto_numbers) lines; /* innermost first */
};

typedef VEC(row_id) frame_list;

/* Enough of a text for a path. */
static struct cursor start_of(const struct profile *profile, string_id id)
{
	const char *text = profile_string(profile, id);

	return cur_make(text, strnlen(text, PATH_MAX));
}

static row_id add_mapped_image(const struct pprof_locations *locations,
                               const struct location *location)
{
	struct pprof_file *file = locations->file;
	struct profile *profile = locations->profile;
	const uint64_t *mapping = location->mapping.of;

	struct image_row image =
		given_image(profile, pprof_text(file, mapping[MAPPING_PATH]), location->address);
	char text[BUILD_ID_TEXT_SIZE + 1];

	cur_copy_text(pprof_text(file, mapping[MAPPING_BUILD_ID]), text, sizeof(text));

	struct build_id id = build_id_of_text(text);

	/* Some profilers leave the naming to the reader, and a build-id lets prof do it. */
	if (id.len && image.kind == IMAGE_FILE) {
		image.build_id = profile_add_string(profile, build_id_text(&id, text));
		image.gap = GAP_UNPROVEN;
	}
	if (locations->is_our_export || mapping[MAPPING_START] < FIXED_PROGRAMS_END)
		image.bias = mapping[MAPPING_START] - mapping[MAPPING_OFFSET];
	return profile_add_image(profile, image);
}

/* As in a recording, interpreted code is under its source file. A file can use one long path
 * millions of times, so each is looked at once. */
static row_id add_image(struct pprof_locations *locations, const struct location *location,
                        string_id source)
{
	struct profile *profile = locations->profile;
	uint64_t key = hash_mix(hash_mix(hash_mix(0, source), location->mapping.of[MESSAGE_ID]),
	                        given_address_is_kernel(location->address));
	row_id *image = map_get(&locations->images, key);

	if (image)
		return *image;

	struct cursor path = start_of(profile, source);
	row_id added = given_language(path)
	                       ? profile_add_image(profile, given_image(profile, path, 0))
	                       : add_mapped_image(locations, location);

	map_put(&locations->images, key, xmemdup(&added, sizeof(added)));
	return added;
}

/* Another tool may have a better name than its system's, but prof can demangle what it wrote. */
static struct line_row line_of(const struct pprof_locations *locations,
                               const struct proto_numbers *line)
{
	struct pprof_file *file = locations->file;
	struct proto_numbers function = pprof_find(file, FUNCTION, line->of[LINE_FUNCTION]);
	bool takes_system_name = locations->is_our_export || !function.of[FUNCTION_NAME];
	uint64_t name = function.of[takes_system_name ? FUNCTION_SYSTEM_NAME : FUNCTION_NAME];

	return (struct line_row){
		.function = pprof_string(file, locations->profile, name),
		.file = pprof_string(file, locations->profile, function.of[FUNCTION_FILE]),
		.line = (uint32_t)line->of[LINE_NUMBER],
	};
}

static struct frame_row frame_of(struct pprof_locations *locations, const struct location *location,
                                 struct line_row line)
{
	struct profile *profile = locations->profile;
	const uint64_t *mapping = location->mapping.of;
	struct cursor name = start_of(profile, line.function);
	struct frame_row frame = {
		.off = location->address - mapping[MAPPING_START] + mapping[MAPPING_OFFSET],
		.image = add_image(locations, location, line.file),
		.line = line.file ? profile_add_line(profile, line) : 0,
	};
	struct function_row function = { UNKNOWN_START_OFF, .image = frame.image,
		                         .name = line.function };
	uint64_t start;

	/* prof exports a function without a name under the address of its start. */
	if (locations->is_our_export && cur_accept(&name, "0x") && word_is_number(name, 16, &start))
		function = (struct function_row){ start - mapping[MAPPING_START],
			                          .image = frame.image };
	if (line.function)
		frame.function = profile_add_function(profile, function);
	return frame;
}

/* pprof shows inlined calls as frames. In prof's own export they wait for --inline, so that it
 * reports as its recording does. */
static void add_frames(struct pprof_locations *locations, const struct location *location,
                       frame_list *frames)
{
	struct profile *profile = locations->profile;
	size_t left = location->lines.len;
	struct line_row line = { 0 };

	do {
		if (left)
			line = line_of(locations, &location->lines.items[--left]);

		struct frame_row frame = frame_of(locations, location, line);

		while (left && locations->is_our_export) {
			row_id caller = frame.line ? frame.line : profile_add_line(profile, line);

			line = line_of(locations, &location->lines.items[--left]);
			line.caller = caller;
			frame.line = profile_add_line(profile, line);
		}
		vec_push(frames, profile_add_frame(profile, frame));
	} while (left);
}

static void add_location(struct pprof_locations *locations, struct cursor message)
{
	struct pprof_file *file = locations->file;
	struct proto_numbers numbers = pprof_numbers(file, message);
	struct location location = { .mapping = pprof_find(file, MAPPING,
		                                           numbers.of[LOCATION_MAPPING]),
		                     .address = numbers.of[LOCATION_ADDRESS] };
	frame_list frames = { 0 };

	for (struct proto_field field; pprof_next_field(file, &message, &field);) {
		if (field.number == LOCATION_LINE && ++locations->lines <= MAX_LINES)
			vec_push(&location.lines, pprof_numbers(file, field.bytes));
	}
	add_frames(locations, &location, &frames);
	vec_push(&frames, 0);
	vec_free(&location.lines);

	auto_free void *earlier = map_put(&locations->frames, numbers.of[MESSAGE_ID], frames.items);

	file->is_damaged |= earlier != NULL;
}

/* Each export's first function is the one that stands for missing callers. */
static bool is_our_export(struct pprof_file *file)
{
	if (!file->lists[FUNCTION].len)
		return false;

	struct proto_numbers first = pprof_numbers(file, file->lists[FUNCTION].items[0]);

	return cur_equals(pprof_text(file, first.of[FUNCTION_NAME]), CUT_FRAME_NAME);
}

bool pprof_locations_init(struct pprof_locations *locations, struct pprof_file *file,
                          struct profile *profile)
{
	*locations = (struct pprof_locations){ .file = file,
		                               .profile = profile,
		                               .is_our_export = is_our_export(file) };
	vec_each(message, &file->lists[LOCATION]) {
		if (!file->is_damaged && locations->lines <= MAX_LINES)
			add_location(locations, *message);
	}
	return locations->lines <= MAX_LINES;
}

const row_id *pprof_location_frames(const struct pprof_locations *locations, uint64_t id)
{
	static const row_id none;
	const row_id *frames = map_get(&locations->frames, id);

	locations->file->is_damaged |= !frames;
	return frames ? frames : &none;
}

void pprof_locations_deinit(struct pprof_locations *locations)
{
	map_free_values(&locations->frames);
	map_free_values(&locations->images);
}
