/* Fills an image's tables from its file, and from whatever debug files add to that. All of it can
 * be slow, and can hang on a container's file system. */
#pragma once

#include "image/tables.h"
#include "symbol/debug_files.h"

#define VDSO_PATH "[vdso]"
#define GO_TABLE_ORIGIN "its .gopclntab"

struct image_request {
	struct debug_query debug; /* the file itself gives its build-id and its debug link */
	bool wants_lines;
	bool wants_code;
	wanted_list *wanted; /* may be NULL; see struct symtab_builder */
};

/* What cannot be read stays empty, and gap tells why. A debug file inside the container is used
 * only if it is the one that the identity names. */
void image_load_file(struct image_tables *tables, int fd, const struct file_identity *identity,
                     struct image_request request);
/* The kernel gives every 64-bit process the vDSO that it gave us. The second loads it, and returns
 * true, if that has this build-id. */
struct build_id vdso_build_id(void);
bool image_load_vdso(struct image_tables *tables, const struct build_id *id);
/* For a file that is no longer there. `needs_segments` if a debug file alone is not enough. The
 * other files of its DWARF are sought only on the host. */
void image_load_by_search(struct image_tables *tables, const struct image_request *request,
                          bool needs_segments);
/* What a file_identity's debug_stamp is, given the root that the file's process sees. DWARF
 * that goes on in other files can have too many to stamp. If its lines are wanted, the stamp is
 * that of the root, so that no other container shares what is read from there. */
uint64_t image_debug_stamp(int fd, const struct file_identity *identity, const struct ns_home *home,
                           int root, const char *path, bool wants_lines);
