/* Mapped files, each from its mapping's event to its image.
 *
 * A file is opened and identified as soon as its event is read, because its process may be about to
 * end. Its tables are read only at its first sample, so the descriptor is kept until then: this is
 * a lease. A lease ends when the tables are read, when the last mapping goes, or when newer ones
 * need the room and its container has more than its share; a later sample then opens the file
 * again. Main thread only. */
#pragma once

#include "image/images.h"
#include "image/locate.h"

struct mapped_file {
	struct link in_leases;
	struct files *files;
	unsigned refs; /* its mappings, and a job that is opening it */
	uint64_t serial;
	enum image_kind kind;
	struct mmap_event mapping; /* it owns the path */
	uint64_t mapped_ns;
	uint64_t told_time; /* of its event; 0 if a scan found it */
	uint64_t made_time; /* of the first event that told of this memory; 0 if a scan did */
	bool replaces_code; /* other code was mapped at its addresses before */
	bool was_checked;   /* a sample in it has led to a check of its process's maps */

	struct pending opening;
	struct job *unhurried_open; /* that job, while it is not urgent */
	bool is_needed;             /* a sample has asked for its tables */
	unsigned misses;            /* failed opens in a row */
	enum image_gap gap;         /* why the last one failed */
	struct image *image;        /* NULL until it is identified */
	uint32_t container;         /* of the process through which it was opened */
	int lease;                  /* or -1 */
};

/* Set the machine of `images` in a zeroed one. Release `images` after every file. */
struct files {
	struct images images;
	struct list leases; /* oldest first */
	struct shares lease_counts;
	struct shares open_jobs;
};

/* By the path that the kernel gives a mapping. */
enum image_kind mapping_kind(const char *path);
/* A new file with one reference. `mapped_ns` is a wall-clock time at which the mapping existed. */
struct mapped_file *files_add(struct files *files, const struct mmap_event *mapping,
                              uint64_t mapped_ns);
struct mapped_file *file_ref(struct mapped_file *file);
/* Takes NULL. */
void file_unref(struct mapped_file *file);

/* Opens it before it is known to be needed, unless that has been tried or its container has more
 * than its share of a full queue. */
void file_open_early(struct mapped_file *file, uint32_t pid, uint32_t container);
/* The same after all urgent work, and only if a lease is free. For processes that were running
 * already, which are unlikely to end soon. */
void file_open_unhurried(struct mapped_file *file, uint32_t pid, uint32_t container);

/* Its image if the tables are there, else NULL. */
static inline struct image *file_image(const struct mapped_file *file)
{
	return file->image && file->image->serial ? file->image : NULL;
}

/* The lower half of its inode number, since overlayfs may set high bits; 0 if it is not known. A
 * record with a build-id has none. */
static inline uint32_t file_inode(const struct mapped_file *file)
{
	return (uint32_t)(file->mapping.inode || !file->image ? file->mapping.inode
	                                                      : file->image->identity.inode);
}

/* Takes the next step towards its tables, if there is one. */
struct pending *file_fetch(struct mapped_file *file, const struct mapper *mapper);
/* Why it has no tables. */
enum image_gap file_gap(struct mapped_file *file);
