#include "track/locate.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/fd.h"
#include "base/hash.h"
#include "base/number.h"
#include "source/procfs.h"
#include "symbol/image_load.h"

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

static bool is_the_mapped_file(const struct search *search, enum route route)
{
	const struct mmap_event *mapping = &search->request->mapping;
	const struct file_identity *found = search->identity;

	if (mapping->build_id.len)
		return build_id_matches(&mapping->build_id, &found->build_id);
	/* Before MMAP2 the kernel gives nothing to compare. */
	if (!mapping->inode && route == BY_PROGRAM)
		return false;
	/* overlayfs may set high inode bits. */
	if (mapping->inode && (uint32_t)found->inode != (uint32_t)mapping->inode)
		return false;
	if (mapping->inode && found->has_plain_device && found->device != mapping->device)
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

	if (fd < 0 && route == BY_PATH && (errno == EACCES || errno == EPERM))
		search->gap = GAP_DENIED;
	if (fd < 0 && errno == ETIMEDOUT)
		search->gap = GAP_STALLED;
	if (fd < 0 || image_identify(fd, search->identity) < 0 ||
	    !is_the_mapped_file(search, route))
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

/* Without a build-id a path is weak evidence, so the kernel's links go first. */
static bool try_mapper(struct search *search)
{
	auto_close int process = proc_open_living(search->home, search->request->witnesses.pid);

	if (process < 0)
		return false;
	if (search->request->mapping.build_id.len)
		return try_paths(search, process) || try_links(search, process);
	return try_links(search, process) || try_paths(search, process);
}

static bool try_relatives(struct search *search)
{
	const struct witnesses *witnesses = &search->request->witnesses;
	auto_close int relative = witnesses->relative_pid
	                                  ? proc_open_living(search->home, witnesses->relative_pid)
	                                  : -1;

	return try_paths(search, relative) ||
	       (witnesses->shares_our_mounts && try_path(search, search->home->root));
}

static void note_debug_file(const struct search *search)
{
	const struct witnesses *witnesses = &search->request->witnesses;
	auto_close int process = proc_open_living(search->home, witnesses->pid);
	auto_root struct ns_root root = NS_NO_ROOT;

	if (ns_inode(process, "mnt") != search->home->mnt_inode &&
	    ns_process_root(process, &root) == 0)
		search->identity->debug_stamp =
			image_debug_stamp(search->fd, search->identity, search->home, root.dir,
		                          search->request->mapping.path);
}

uint32_t locate_tenant(const struct ns_home *home, uint32_t pid)
{
	auto_close int process = proc_open_living(home, pid);
	uint32_t inode = ns_inode(process, "mnt");
	auto_buffer struct buffer cgroups = { 0 };

	if (!inode || inode == home->mnt_inode || proc_read_cgroups(process, &cgroups) < 0)
		return 0;
	/* The inode number alone would pass a container's stalls on to the next that starts. */
	return (uint32_t)hash_mix(hash_bytes(cgroups.bytes, cgroups.len), inode);
}

int locate_file(const struct ns_home *home, const struct locate_request *request,
                struct file_identity *ret, enum image_gap *ret_gap)
{
	struct search search = {
		.home = home, .request = request, .identity = ret, .fd = -1, .gap = GAP_GONE
	};

	if (!try_mapper(&search) && !try_relatives(&search))
		*ret_gap = search.gap;
	else
		note_debug_file(&search);
	return search.fd;
}
