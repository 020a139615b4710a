#include "load/namesakes.h"

#include "base/number.h"
#include "base/sort.h"

struct source_file {
	struct cursor path;
	row_id image;
};

static uint8_t byte_from_end(struct cursor path, size_t index)
{
	path = cur_from(path, path.left - 1 - index);
	return cur_u8(&path);
}

static size_t common_end(struct cursor first, struct cursor second)
{
	size_t len = 0;

	while (len < min_u64(first.left, second.left) &&
	       byte_from_end(first, len) == byte_from_end(second, len))
		len++;
	return len;
}

/* In this order, the path that ends most like another is its neighbour. */
static int by_ends(const void *a, const void *b, void *context)
{
	struct cursor first = ((const struct source_file *)a)->path;
	struct cursor second = ((const struct source_file *)b)->path;
	size_t common = common_end(first, second);

	(void)context;
	return byte_from_end(first, common) - byte_from_end(second, common);
}

/* The length of the shortest run of whole components that ends the path, and has `least` bytes. */
static size_t components_over(struct cursor path, size_t least)
{
	while (least < path.left && byte_from_end(path, least) != '/')
		least++;
	return least;
}

static void set_origin(struct profile *profile, struct source_file file, size_t common)
{
	struct image_row *image = row_set_at(&profile->tables[TABLE_IMAGE], file.image);
	size_t shown = components_over(file.path, common);
	struct cursor end = cur_from(file.path, file.path.left - shown);
	auto_buffer struct buffer directories = { 0 };

	buffer_put(&directories, end.at, shown - components_over(file.path, 0));
	image->origin = profile_add_string(profile, buffer_text(&directories));
}

void namesakes_tell_apart(struct profile *profile)
{
	VEC(struct source_file) files = { 0 };

	for (row_id id = 1; id < profile_count(profile, TABLE_IMAGE); id++) {
		const struct image_row *image = profile_image(profile, id);

		if (image->kind == IMAGE_SOURCE)
			vec_push(&files,
			         (struct source_file){
					 cur_of_text(profile_string(profile, image->path)), id });
	}
	vec_sort(&files, by_ends, NULL);
	for (size_t i = 0; i < files.len; i++) {
		struct cursor path = files.items[i].path;
		size_t before = i ? common_end(path, files.items[i - 1].path) : 0;
		size_t after = i + 1 < files.len ? common_end(path, files.items[i + 1].path) : 0;

		set_origin(profile, files.items[i], max_u64(before, after));
	}
	vec_free(&files);
}
