/* A probe's definition: places in one build of a program, whichever copy of it runs. */
#pragma once

#include "base/build_id.h"
#include "base/vec.h"
#include "model/rows.h"

#define PROBE_CODE_BYTES 16
#define MAX_PROBE_SITES 256

enum probe_kind {
	PROBE_ENTRY,  /* a function's first instruction */
	PROBE_INSIDE, /* a later one */
	PROBE_RETURN,
	PROBE_MARKER, /* USDT */
};

/* What a hit tells of a call. All 0 for a site that follows no calls. */
struct site_meaning {
	uint32_t roles;        /* enum site_role */
	int32_t sp_to_entry;   /* from the stack pointer here to that at the function's entry */
	uint8_t jump_register; /* with SITE_JUMP_AWAY, as in struct transfer */
};

struct probe_site {
	uint64_t off;
	uint64_t semaphore_off;         /* 0: none */
	uint8_t code[PROBE_CODE_BYTES]; /* the file's bytes at `off`; zeros past its end */
	char *operands;                 /* a marker's, as its note has them; else NULL */
	struct site_meaning meaning;
};

struct probe {
	char *name; /* of the event: probe_libc:malloc, probe_libc:malloc__return, sdt_libc:setjmp
	             */
	char *path; /* of the file that it was defined on, as that file's processes see it */
	enum probe_kind kind;
	struct build_id build_id;
	uint64_t file_size; /* these two stand in for a build-id that is missing */
	uint32_t file_crc;
	bool is_on_our_file; /* `path` was just resolved in our own mount namespace */
	VEC(struct probe_site) sites;
};

typedef VEC(struct probe) probe_list;

/* Whether the file is a copy of the probe's build. A build-id can be forged, so the code at every
 * site is compared too. It reads the file, so for a container's it belongs on a worker. */
bool probe_fits_file(const struct probe *probe, int fd);
/* Whether a site is on an instruction that many kernels run wrongly from behind a breakpoint. */
bool probe_may_be_misread(const struct probe *probe);
/* Whether it has a site on the entries of the calls whose returns it sees. */
bool probe_follows_calls(const struct probe *probe);
/* Fills in the site's code from the file. */
bool probe_site_read_code(struct probe_site *site, int fd, uint64_t file_size);
struct probe probe_copy(const struct probe *probe);
void probe_deinit(struct probe *probe);
void probe_list_deinit(probe_list *probes);

#define auto_probes __attribute__((cleanup(probe_list_deinit)))
