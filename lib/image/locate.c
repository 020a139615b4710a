#include "image/locate.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "image/load_tables.h"

#define MAX_MOVED_BYTES (512 * MIB)
#define COMPARE_STEP (64 * KIB)

struct search {
	const struct ns_home *home;
	const struct locate_request *request;
	struct file_identity *identity;
	int fd;
	enum image_gap gap; /* in case it is not found */
};

/* How a candidate was reached, which decides how much has to be proven of it. */
enum route {
	BY_MAPPING, /* the kernel's link to what is mapped at that range now */
	BY_PROGRAM, /* its link to the process's program */
	BY_PATH,
};

/* After a copy-up, stat still shows the lower file's inode number, and many kernels report the
 * upper file's for a mapping. A mapping of our own tells how this kernel reports the candidate. */
static bool is_mapped_alike(const struct search *search, int fd)
{
	const struct mmap_event *mapping = &search->request->mapping;
	void *start = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
	struct mmap_event own;

	if (start == MAP_FAILED)
		return false;

	bool is_listed = proc_own_mapping(search->home, start, &own);

	munmap(start, 1);
	return is_listed && own.device == mapping->device && own.inode == mapping->inode;
}

static bool has_the_mapped_inode(const struct search *search, int fd, enum route route)
{
	const struct mmap_event *mapping = &search->request->mapping;
	const struct file_identity *found = search->identity;

	/* Before MMAP2 the kernel gives nothing to compare. */
	if (!mapping->inode)
		return route != BY_PROGRAM;
	/* overlayfs may set high inode bits. */
	if ((uint32_t)found->inode == (uint32_t)mapping->inode)
		return !found->has_plain_device || found->device == mapping->device;
	/* The program is offered for each of its libraries too, so a miss is not worth a look. */
	return found->is_on_overlay && route != BY_PROGRAM && is_mapped_alike(search, fd);
}

static bool is_the_mapped_file(const struct search *search, int fd, enum route route)
{
	const struct mmap_event *mapping = &search->request->mapping;
	const struct file_identity *found = search->identity;

	if (mapping->build_id.len)
		return build_id_matches(&mapping->build_id, &found->build_id);
	if (!has_the_mapped_inode(search, fd, route))
		return false;
	/* A new file at the old path often gets the old inode number too, and is mapped at the old
	 * address. Deleting a file moves its change time, but only a link can reach it then. */
	return found->changed_ns <= search->request->mapped_ns ||
	       (route != BY_PATH && found->modified_ns <= search->request->mapped_ns);
}

/* Takes the descriptor, which may be -1 with errno set. */
static bool consider(struct search *search, int opened, enum route route)
{
	auto_close int fd = opened;

	if (fd < 0 && route == BY_PATH && is_denial(errno))
		search->gap = GAP_DENIED;
	if (fd < 0 || image_identify(fd, search->identity) < 0 ||
	    !is_the_mapped_file(search, fd, route))
		return false;
	search->fd = take_fd(&fd);
	return true;
}

static bool try_path(struct search *search, int root)
{
	return consider(search,
	                root < 0 ? -1
	                         : ns_open_file(search->home, root, search->request->mapping.path),
	                BY_PATH);
}

static bool try_mount_namespace(struct search *search, int process)
{
	auto_root struct ns_root root = NS_NO_ROOT;

	return ns_inode(process, "mnt") != search->home->mnt_inode &&
	       ns_enter_root(search->home, process, &root) == 0 && try_path(search, root.dir);
}

static bool try_process_root(struct search *search, int process)
{
	auto_root struct ns_root root = NS_NO_ROOT;

	ns_process_root(process, &root);
	return try_path(search, root.dir);
}

static bool try_paths(struct search *search, int process)
{
	return process >= 0 &&
	       (try_mount_namespace(search, process) || try_process_root(search, process));
}

static bool try_links(struct search *search, int process)
{
	const struct mmap_event *mapping = &search->request->mapping;
	char link[64];

	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, mapping->start_pc,
	         mapping->start_pc + mapping->len);
	return consider(search, ns_open_link(search->home, process, link), BY_MAPPING) ||
	       consider(search, ns_open_link(search->home, process, "exe"), BY_PROGRAM);
}

/* Programs can share a build-id, so a file that changed after the mapping may be another one. */
static bool try_unchanged_paths(struct search *search, int process)
{
	if (try_paths(search, process) && search->identity->changed_ns > search->request->mapped_ns)
		close_fd(&search->fd);
	return search->fd >= 0;
}

/* Without a build-id a path is weak evidence, so the kernel's links go first. */
static bool try_mapper(struct search *search, int process)
{
	if (process < 0)
		return false;
	if (search->request->mapping.build_id.len && try_unchanged_paths(search, process))
		return true;
	return try_links(search, process) || try_paths(search, process);
}

static bool try_relatives(struct search *search)
{
	const struct mapper *mapper = &search->request->mapper;
	auto_close int relative =
		mapper->relative_pid ? proc_open_living(search->home, mapper->relative_pid) : -1;

	return try_paths(search, relative) ||
	       (mapper->shares_our_mounts && try_path(search, search->home->root));
}

static void note_debug_file(const struct search *search, int process)
{
	auto_root struct ns_root root = NS_NO_ROOT;

	if (ns_inode(process, "mnt") != search->home->mnt_inode &&
	    ns_process_root(process, &root) == 0)
		search->identity->debug_stamp = image_debug_stamp(
			search->fd, search->identity, search->home, root.dir,
			search->request->mapping.path, search->request->wants_lines);
}

void locate_file(const struct ns_home *home, const struct locate_request *request,
                 struct located_file *ret)
{
	struct search search = { home, request, &ret->identity, -1, GAP_GONE };
	auto_close int process = proc_open_living(home, request->mapper.pid);

	ret->is_found = try_mapper(&search, process) || try_relatives(&search);
	if (ret->is_found)
		note_debug_file(&search, process);
	ret->fd = search.fd;
	ret->gap = search.gap;
}

/* A 32-bit process has another vDSO than ours. */
void locate_vdso(const struct mmap_event *mapping, struct located_file *ret)
{
	*ret = (struct located_file){ .is_found = mapping->start_pc > UINT32_MAX,
		                      .fd = -1,
		                      .identity.build_id = vdso_build_id() };
}

/* Up to the end of the segment: what a loader leaves behind it in the last page is not code. */
static bool holds_same_bytes(int memory, uint64_t pc, const struct elf *elf, uint64_t off,
                             uint64_t len)
{
	auto_buffer struct buffer in_file = { 0 };
	auto_free void *in_memory = xmalloc(COMPARE_STEP);
	struct error ignored;

	for (uint64_t done = 0; done < len; done += in_file.len) {
		if (elf_read_range(elf, off + done, min_u64(COMPARE_STEP, len - done), &in_file,
		                   &ignored) < 0 ||
		    pread_all(memory, in_memory, in_file.len, pc + done) < 0 ||
		    memcmp(in_memory, in_file.bytes, in_file.len) != 0)
			return false;
	}
	return true;
}

/* `slide` is what the loader added to the file's addresses. */
static bool find_copied_segment(int memory, const struct elf *elf, uint64_t slide,
                                struct mmap_event *anonymous)
{
	uint64_t start = anonymous->start_pc - slide;

	vec_each(segment, &elf->segments) {
		uint64_t first = max_u64(start, segment->vaddr);
		uint64_t end = min_u64(start + anonymous->len, segment->vaddr + segment->file_size);

		if (segment->type == PT_LOAD && (segment->flags & PF_X) && first < end &&
		    holds_same_bytes(memory, first + slide, elf,
		                     segment->off + (first - segment->vaddr), end - first)) {
			anonymous->start_pc = first + slide;
			anonymous->len = end - first;
			anonymous->file_off = segment->off + (first - segment->vaddr);
			return true;
		}
	}
	return false;
}

/* Segments can share a page of the file, so each that the neighbour may show is tried. */
static bool find_copy(int memory, const struct elf *elf, const struct mmap_event *neighbour,
                      struct mmap_event *anonymous)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;

	vec_each(segment, &elf->segments) {
		uint64_t slide =
			neighbour->start_pc - (neighbour->file_off + segment->vaddr - segment->off);

		if (segment->type == PT_LOAD &&
		    neighbour->file_off >= (segment->off & ~page_mask) &&
		    neighbour->file_off < segment->off + segment->file_size &&
		    find_copied_segment(memory, elf, slide, anonymous))
			return true;
	}
	return false;
}

static void restore(const struct ns_home *home, uint32_t pid, const struct mmap_event *neighbour,
                    struct mmap_event *anonymous)
{
	struct locate_request request = { .mapping = *neighbour,
		                          .mapped_ns = clock_ns(CLOCK_REALTIME),
		                          .mapper.pid = pid };
	struct located_file found;

	locate_file(home, &request, &found);

	auto_close int file = found.fd;
	auto_close int process = proc_open_living(home, pid);
	auto_close int memory = file < 0 ? -1 : openat(process, "mem", O_RDONLY | O_CLOEXEC);
	struct error ignored;
	struct elf elf;

	if (memory < 0 || elf_init(&elf, elf_source_of_fd(file, found.identity.size), &ignored) < 0)
		return;
	if (find_copy(memory, &elf, neighbour, anonymous)) {
		free((char *)anonymous->path);
		anonymous->path = xstrdup(neighbour->path);
		anonymous->device = neighbour->device;
		anonymous->inode = neighbour->inode;
		anonymous->is_moved_text = true;
	}
	elf_deinit(&elf);
}

void moved_text_restore(const struct ns_home *home, struct proc_snapshot *snapshot)
{
	vec_each(neighbour, &snapshot->neighbours) {
		struct mmap_event *anonymous = &snapshot->maps.items[neighbour->anonymous_at];

		if (!anonymous->is_moved_text && anonymous->len <= MAX_MOVED_BYTES)
			restore(home, snapshot->pid, &neighbour->mapping, anonymous);
	}
}
