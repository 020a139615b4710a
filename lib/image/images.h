/* The contents that mapped files turned out to have. Replicas of a program share one image, and so
 * one copy of its tables. Tables that no sample has used lately are dropped under a budget, which
 * makes the image unasked again. Main thread only. */
#pragma once

#include "base/shares.h"
#include "image/load_tables.h"
#include "image/locate.h"
#include "image/source_lines.h"

struct image {
	uint64_t key;
	uint64_t serial; /* 0 without tables; each loading gives a new one */
	char *path;
	struct file_identity identity;
	struct pending loading;     /* ready also for a damaged file, where a retry cannot help */
	struct image_tables tables; /* after a failure, only `gap` and `marks` are set */
	struct source_lines *lines; /* NULL unless the tables came with DWARF */
	unsigned users;
	uint32_t container; /* whose share its tables count for */
	size_t bytes;       /* counted there */
	uint64_t used_in;   /* the period of the last use */
};

/* What a machine is asked to read the tables of. */
struct load_request {
	int fd; /* from its `open` */
	uint32_t pid;
	char *path;
	struct file_identity identity;
};

/* Set the machine in a zeroed one. */
struct images {
	struct machine *machine;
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
/* Takes NULL. */
void images_release(struct images *images, struct image *image);
/* Whether its tables are neither there nor on their way, and have not just failed. */
bool images_may_load(const struct images *images, const struct image *image);
/* Starts to read them from the descriptor, which it takes. */
void images_load(struct images *images, struct image *image, int fd, const struct mapper *mapper);
/* Call it about once a second. */
void images_trim(struct images *images);
void images_deinit(struct images *images);
