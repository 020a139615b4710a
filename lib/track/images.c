#include "track/images.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/sort.h"
#include "source/procfs.h"

#define TABLES_BUDGET_BYTES (128 * MIB)
/* Also those in use, of a container that has no rival. */
#define MAX_TABLES_BYTES (2048 * MIB)
/* Periods for which an image that nothing maps is kept, in case its program runs again. */
#define IDLE_PERIODS 30

struct load_job {
	struct job job;
	struct images *images;
	struct image *image;
	struct file_identity identity;
	int fd;
	uint32_t pid;
	char *path;
	struct ns_home home;
	struct naming naming;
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
	shares_return(&images->loaded_bytes, image->tenant, image->bytes);
	image->bytes = 0;
	image_tables_deinit(&image->tables);
	image->state = IMAGE_UNREAD;
}

void images_set_ready(struct images *images, struct image *image)
{
	image->bytes = image_tables_bytes(&image->tables);
	shares_take(&images->loaded_bytes, image->tenant, image->bytes);
	if (image->tenant && image->bytes &&
	    !shares_have_room(&images->loaded_bytes, image->tenant, MAX_TABLES_BYTES)) {
		unload(images, image);
		image->tables.gap = GAP_MALFORMED;
	}
	image->state = IMAGE_READY;
	image->serial = ++images->serials;
	image->used_in = images->period;
}

struct image *images_acquire_vdso(struct images *images)
{
	struct image *image = images_acquire(images, "[vdso]", &(struct file_identity){ 0 });

	image_load_vdso(&image->tables, &image->identity.build_id);
	images_set_ready(images, image);
	return image;
}

static void remove_image(struct images *images, struct image *image)
{
	map_remove(&images->by_key, image->key);
	unload(images, image);
	free(image->path);
	free(image);
}

void images_release(struct images *images, struct image *image)
{
	if (--image->users == 0 && image->state == IMAGE_UNREAD)
		remove_image(images, image);
}

static void load_run(struct job *job)
{
	struct load_job *load = (struct load_job *)job;
	auto_close int process =
		load->identity.debug_stamp ? proc_open_living(&load->home, load->pid) : -1;
	auto_root struct ns_root root = NS_NO_ROOT;

	ns_process_root(process, &root);

	struct image_request request = {
		.debug = { .places = &load->naming.places,
		           .home = &load->home,
		           .container_root = root.dir,
		           .path = load->path },
		.wants_lines = load->naming.wants_lines,
		.wants_code = load->naming.wants_code,
	};

	if (worker_admits(job->tenant))
		image_load_file(&load->tables, load->fd, &load->identity, request);
	else
		load->tables.gap = GAP_STALLED;
	close_fd(&load->fd);
}

static void load_finish(struct job *job, bool stalled)
{
	struct load_job *load = (struct load_job *)job;

	if (stalled) {
		load->image->tables.gap = GAP_STALLED;
	} else {
		load->image->tables = load->tables;
		load->tables = (struct image_tables){ 0 };
	}
	images_set_ready(load->images, load->image);
	images_release(load->images, load->image);
}

static void load_destroy(struct job *job)
{
	struct load_job *load = (struct load_job *)job;

	close_fd(&load->fd);
	image_tables_deinit(&load->tables);
	debug_places_deinit(&load->naming.places);
	free(load->path);
	free(load);
}

void images_load(struct images *images, struct image *image, int fd, uint32_t pid)
{
	static const struct job_class class = { load_run, load_finish, load_destroy };
	struct load_job *load = xmalloc(sizeof(*load));

	*load = (struct load_job){
		.job = { .class = &class, .tenant = image->tenant },
		.images = images,
		.image = image,
		.identity = image->identity,
		.fd = fd,
		.pid = pid,
		.path = xstrdup(image->path),
		.home = *images->home,
		.naming = { debug_places_copy(&images->naming->places), images->naming->wants_lines,
		            images->naming->wants_code },
	};
	image->state = IMAGE_LOADING;
	image->users++;
	worker_submit(images->loader, &load->job);
}

static int by_last_use(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64((*(struct image *const *)a)->used_in,
	                   (*(struct image *const *)b)->used_in);
}

void images_trim(struct images *images)
{
	VEC(struct image *) resting = { 0 };

	/* Tables in use stay whatever the budget says: they would only be read again. */
	map_each(slot, &images->by_key) {
		struct image *image = slot->value;

		if (image->state == IMAGE_READY && image->identity.size &&
		    image->used_in + 1 < images->period)
			vec_push(&resting, image);
	}
	vec_sort(&resting, by_last_use, NULL);
	vec_each(entry, &resting) {
		struct image *image = *entry;
		bool over_budget = shares_must_yield(&images->loaded_bytes, image->tenant,
		                                     TABLES_BUDGET_BYTES);

		if (!image->users &&
		    (over_budget || image->used_in + IDLE_PERIODS < images->period))
			remove_image(images, image);
		else if (over_budget)
			unload(images, image);
	}
	vec_free(&resting);
	images->period++;
}

void images_deinit(struct images *images)
{
	map_each(slot, &images->by_key) {
		struct image *image = slot->value;

		unload(images, image);
		free(image->path);
		free(image);
	}
	map_deinit(&images->by_key);
}
