/* Mapped files, each from its mapping's record to its image. A file is opened and identified as
 * soon as its record is read, because its process may be about to end. The descriptor is then a
 * lease: it is closed when the tables are read, when the last mapping goes, or when newer leases
 * need the room and its container has more than its share; a later sample opens the file again.
 * Capture thread only. */
#pragma once

#include "track/images.h"
#include "track/locate.h"

struct mapped_file {
	struct files *files;
	unsigned refs;
	uint64_t serial;
	enum image_kind kind;
	struct mmap_event mapping; /* it owns the path */
	uint64_t mapped_ns;
	struct image *image; /* NULL until it is identified */
	enum image_gap gap;  /* why the last attempt to open it failed */
	bool replaces_code;  /* other code was mapped at its addresses before */
	bool is_opening;
	const struct job *leisurely_open; /* that job, while it is not urgent */
	uint8_t attempts;                 /* since a sample needed it */
	uint32_t asked_pid;
	uint64_t asked_in; /* a period of images_trim */
	uint32_t tenant;   /* of the process through which it was opened */
	int lease;
	struct mapped_file *older_lease;
	struct mapped_file *newer_lease;
};

struct files {
	const struct ns_home *home;
	struct worker *side_band;                /* NULL if the processes are not this machine's */
	void (*fetch)(struct mapped_file *file); /* then this finds the tables, at once */
	struct images images;
	struct image *vdso;
	struct mapped_file *oldest_lease;
	struct mapped_file *newest_lease;
	struct shares leases;
	struct shares opening; /* by mount namespace */
	size_t max_leases;
};

void files_init(struct files *files, const struct ns_home *home, struct worker *side_band,
                struct worker *loader, size_t max_leases);
/* After every file is released. */
void files_deinit(struct files *files);
/* A new file with one reference. */
struct mapped_file *files_add(struct files *files, const struct mmap_event *mapping,
                              uint64_t mapped_ns);
/* Opens it now, before it is known to be needed, unless the mount namespace has more than its share
 * of a full queue. `mnt_inode` is 0 if it is not known. */
void file_open_early(struct mapped_file *file, uint32_t pid, uint32_t mnt_inode);
/* The same, unless that has been tried. */
void file_identify(struct mapped_file *file, uint32_t pid, uint32_t mnt_inode);
/* Opens it after all urgent work or at its first sample, if a lease is free. */
void file_open_at_leisure(struct mapped_file *file, uint32_t pid);
struct mapped_file *file_ref(struct mapped_file *file);
/* Takes NULL. */
void file_unref(struct mapped_file *file);

/* Its image if the tables are there, else NULL. */
const struct image *file_image(const struct mapped_file *file);
/* A worker is busy with it. */
bool file_is_pending(const struct mapped_file *file);
/* Takes the next step towards its tables, if there is one. */
void file_fetch(struct mapped_file *file, const struct witnesses *witnesses);
