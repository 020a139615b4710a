#include "image/images.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/sort.h"

#define TABLES_BUDGET_BYTES (128 * MIB)
/* Also those in use, of a container that has no rival. */
#define MAX_TABLES_BYTES (2048 * MIB)
/* Periods for which an image that nothing maps is kept, in case its program runs again. */
#define IDLE_PERIODS 30

struct load_job {
	struct job job;
	struct images *images;
	struct image *image;
	struct load_request request;
	struct image_tables tables;
};

/* Each container's overlay has a device of its own, though the file below is one. A change time
 * to the nanosecond, which no program can set, then shows that the inode is the same. */
static uint64_t device_that_counts(const struct file_identity *identity)
{
	return identity->is_on_overlay && identity->changed_ns % NS_PER_S ? 0 : identity->device;
}

uint64_t content_key(const struct file_identity *identity)
{
	const uint64_t words[] = {
		hash_bytes(&identity->build_id, sizeof(identity->build_id)),
		device_that_counts(identity),
		identity->inode,
		identity->size,
		identity->modified_ns,
		identity->changed_ns,
	};

	return hash_bytes(words, sizeof(words));
}

static uint64_t key_of(const char *path, const struct file_identity *identity)
{
	return hash_mix(hash_mix(content_key(identity), hash_bytes(path, strlen(path))),
	                identity->debug_stamp);
}

static bool is_same_file(const struct image *image, const char *path,
                         const struct file_identity *identity)
{
	const struct file_identity *known = &image->identity;

	return device_that_counts(known) == device_that_counts(identity) &&
	       known->inode == identity->inode && known->size == identity->size &&
	       known->modified_ns == identity->modified_ns &&
	       known->changed_ns == identity->changed_ns &&
	       known->debug_stamp == identity->debug_stamp && strcmp(image->path, path) == 0 &&
	       memcmp(&known->build_id, &identity->build_id, sizeof(known->build_id)) == 0;
}

struct image *images_acquire(struct images *images, const char *path,
                             const struct file_identity *identity)
{
	uint64_t key = key_of(path, identity);
	struct image *image = map_get(&images->by_key, key);

	while (image && !is_same_file(image, path, identity))
		image = map_get(&images->by_key, ++key);
	if (!image) {
		image = xmalloc(sizeof(*image));
		*image = (struct image){ .key = key, .path = xstrdup(path), .identity = *identity };
		map_put(&images->by_key, key, image);
	}
	image->users++;
	image->used_in = images->period;
	return image;
}

static void unload(struct images *images, struct image *image)
{
	shares_return(&images->loaded_bytes, image->container, image->bytes);
	image->bytes = image->serial = 0;
	image_tables_deinit(&image->tables);
	source_lines_destroy(image->lines);
	image->lines = NULL;
	pending_wake(&image->loading, PENDING_UNASKED);
}

static void free_image(struct images *images, struct image *image)
{
	unload(images, image);
	free(image->path);
	free(image);
}

void images_release(struct images *images, struct image *image)
{
	if (image && --image->users == 0 && image->loading.state == PENDING_UNASKED)
		free_image(images, map_remove(&images->by_key, image->key));
}

bool images_may_load(const struct images *images, const struct image *image)
{
	const struct pending *loading = &image->loading;

	return loading->state == PENDING_UNASKED ||
	       (loading->state == PENDING_FAILED &&
	        !pending_is_resting(loading, machine_now(images->machine)));
}

static void load_run(struct job *job)
{
	struct load_job *load = (struct load_job *)job;

	job->machine->load(job->machine, &load->request, &load->tables);
	close_fd(&load->request.fd);
}

/* Returns why it cannot, if that may change with time. The host's tables have no limit. */
static enum image_gap keep_tables(struct images *images, struct image *image,
                                  struct image_tables *tables)
{
	size_t bytes = image_tables_bytes(tables);

	image->tables.marks = tables->marks;
	if (tables->gap == GAP_UNPROVEN)
		return GAP_UNPROVEN;
	if (tables->gap == GAP_OVER_BUDGET && !bytes)
		return GAP_OVER_BUDGET;
	shares_take(&images->loaded_bytes, image->container, bytes);
	if (image->container && bytes &&
	    !shares_have_room(&images->loaded_bytes, image->container, MAX_TABLES_BYTES)) {
		shares_return(&images->loaded_bytes, image->container, bytes);
		return GAP_OVER_BUDGET;
	}
	image->bytes = bytes;
	image->serial = ++images->serials;
	image->lines = source_lines_create(images->machine, tables->lines, image->container);
	image->tables = *tables;
	image->tables.lines = NULL;
	*tables = (struct image_tables){ 0 };
	return GAP_NONE;
}

static void load_finish(struct job *job, bool stalled)
{
	struct load_job *load = (struct load_job *)job;
	struct image *image = load->image;
	enum image_gap gap =
		stalled ? GAP_STALLED : keep_tables(load->images, image, &load->tables);

	if (gap) {
		image->tables.gap = gap;
		pending_fail(&image->loading, machine_now(job->machine));
	} else {
		pending_answer(&image->loading);
	}
	image->used_in = load->images->period;
	images_release(load->images, image);
}

static void load_release(struct job *job)
{
	struct load_job *load = (struct load_job *)job;

	close_fd(&load->request.fd);
	image_tables_deinit(&load->tables);
	free(load->request.path);
}

void images_load(struct images *images, struct image *image, int fd, const struct mapper *mapper)
{
	static const struct job_class class = { "load",   SLOW_JOB_NS, false,
		                                load_run, load_finish, load_release };
	struct load_job load = {
		.job = { .class = &class,
		         .priority = PRIORITY_SLOW,
		         .container = mapper->container,
		         .subject = subject_of_path(image->path),
		         .holds_files = true },
		.images = images,
		.image = image,
		.request = { fd, mapper->pid, xstrdup(image->path), image->identity },
	};

	pending_ask(&image->loading);
	image->container = mapper->container;
	image->users++;
	machine_submit(images->machine, xmemdup(&load, sizeof(load)));
}

static int by_last_use(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64((*(struct image *const *)a)->used_in,
	                   (*(struct image *const *)b)->used_in);
}

void images_trim(struct images *images)
{
	auto_vec VEC(struct image *) resting = { 0 };

	/* Tables in use stay whatever the budget says: they would only be read again. */
	map_each(slot, &images->by_key) {
		struct image *image = slot->value;

		if (!pending_is_asked(&image->loading) && image->used_in + 1 < images->period)
			vec_push(&resting, image);
	}
	vec_sort(&resting, by_last_use, NULL);
	vec_each(entry, &resting) {
		struct image *image = *entry;
		bool over_budget =
			shares_must_yield(&images->loaded_bytes, image->container,
		                          budget_bytes(BUDGET_IDLE_TABLES, TABLES_BUDGET_BYTES));

		if (!image->users &&
		    (over_budget || image->used_in + IDLE_PERIODS < images->period))
			free_image(images, map_remove(&images->by_key, image->key));
		else if (over_budget && image->bytes)
			unload(images, image);
	}
	images->period++;
}

void images_deinit(struct images *images)
{
	map_each(slot, &images->by_key)
		free_image(images, slot->value);
	map_deinit(&images->by_key);
}
