/* The contents that mapped files turned out to have. Replicas share one image, and tables are
 * dropped again under a byte budget. Capture thread only. */
#pragma once

#include "base/map.h"
#include "base/shares.h"
#include "base/worker.h"
#include "symbol/image_load.h"

enum image_state {
	IMAGE_UNREAD,
	IMAGE_LOADING,
	IMAGE_READY, /* also after a failure: tables.gap tells */
};

struct image {
	uint64_t key;
	uint64_t serial; /* never reused; a reload gives a new one */
	char *path;
	struct file_identity identity;
	enum image_state state;
	struct image_tables tables;
	unsigned users;
	uint32_t tenant;  /* whose share its tables count for */
	size_t bytes;     /* counted there */
	uint64_t used_in; /* the period of the last use */
};

/* How tables are loaded. */
struct naming {
	struct debug_places places;
	bool wants_lines;
	bool wants_code; /* to tell calls from jumps */
};

struct images {
	const struct ns_home *home;
	const struct naming *naming;
	struct worker *loader;
	struct map by_key;
	uint64_t serials;
	uint64_t period; /* counts calls of images_trim */
	struct shares loaded_bytes;
};

/* Equal for one file, by whichever path or container it is reached. */
uint64_t content_key(const struct file_identity *identity);
/* The image of an identified file, with one more user. */
struct image *images_acquire(struct images *images, const char *path,
                             const struct file_identity *identity);
struct image *images_acquire_vdso(struct images *images);
void images_release(struct images *images, struct image *image);
/* Starts to read an unread image from the descriptor, which it takes. `pid` maps it. */
void images_load(struct images *images, struct image *image, int fd, uint32_t pid);
/* For an image whose tables the caller has filled. Past its container's share, it loses them. */
void images_set_ready(struct images *images, struct image *image);
/* Call it about once a second. */
void images_trim(struct images *images);
void images_deinit(struct images *images);
