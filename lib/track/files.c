#include "track/files.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/remote.h"

#define MAX_ATTEMPTS 2
#define DELETED_SUFFIX " (deleted)"

struct open_job {
	struct job job;
	struct mapped_file *file;
	struct ns_home home;
	struct locate_request request; /* it owns the path */
	int fd;
	struct file_identity identity;
	enum image_gap gap;
	uint32_t tenant;
	bool needs_server;
	bool is_remote;
};

void files_init(struct files *files, const struct ns_home *home, struct worker *side_band,
                struct worker *loader, size_t max_leases)
{
	*files = (struct files){ .home = home,
		                 .side_band = side_band,
		                 .images = { .home = home, .loader = loader },
		                 .max_leases = max_leases };
	files->vdso = images_acquire_vdso(&files->images);
}

void files_deinit(struct files *files)
{
	images_deinit(&files->images);
}

static int take_lease(struct mapped_file *file)
{
	struct files *files = file->files;

	if (file->lease < 0)
		return -1;
	*(file->older_lease ? &file->older_lease->newer_lease : &files->oldest_lease) =
		file->newer_lease;
	*(file->newer_lease ? &file->newer_lease->older_lease : &files->newest_lease) =
		file->older_lease;
	shares_return(&files->leases, file->tenant, 1);
	return take_fd(&file->lease);
}

static void open_destroy(struct job *job)
{
	struct open_job *open = (struct open_job *)job;

	close_fd(&open->fd);
	free((char *)open->request.mapping.path);
	free(open);
}

/* The last close of a dead container's file tears its file system down, which can take long. */
static void close_later(struct files *files, int fd)
{
	close_on_worker(files->images.loader, fd);
}

static void keep_lease(struct mapped_file *file, int fd)
{
	struct files *files = file->files;

	file->lease = fd;
	file->older_lease = files->newest_lease;
	file->newer_lease = NULL;
	*(file->older_lease ? &file->older_lease->newer_lease : &files->oldest_lease) = file;
	files->newest_lease = file;
	shares_take(&files->leases, file->tenant, 1);
	if (files->leases.total <= files->max_leases)
		return;

	struct mapped_file *yielding = files->oldest_lease;

	while (!shares_must_yield(&files->leases, yielding->tenant, files->max_leases))
		yielding = yielding->newer_lease;
	close_later(files, take_lease(yielding));
}

static enum image_kind kind_of(const char *path)
{
	static const char *const anonymous[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV" };
	struct cursor text = cur_of_text(path);

	if (cur_equals(text, "[vdso]"))
		return IMAGE_VDSO;
	for (size_t i = 0; i < COUNT_OF(anonymous); i++) {
		if (cur_accept(&text, anonymous[i]))
			return IMAGE_ANONYMOUS;
	}
	return path[0] == '/' ? IMAGE_FILE : IMAGE_ANONYMOUS;
}

/* A living file may really have such a name. It is then found through its mapping. */
static char *path_without_suffix(const char *path)
{
	size_t len = strlen(path);
	size_t suffix_len = strlen(DELETED_SUFFIX);

	if (len > suffix_len && strcmp(path + len - suffix_len, DELETED_SUFFIX) == 0)
		len -= suffix_len;
	return xstrndup(path, len);
}

struct mapped_file *files_add(struct files *files, const struct mmap_event *mapping,
                              uint64_t mapped_ns)
{
	struct mapped_file *file = xmalloc(sizeof(*file));

	*file = (struct mapped_file){
		.files = files,
		.refs = 1,
		.serial = ++files->images.serials,
		.kind = kind_of(mapping->path),
		.mapping = *mapping,
		.mapped_ns = mapped_ns,
		.lease = -1,
	};
	file->mapping.path = path_without_suffix(mapping->path);
	/* A 32-bit process has another vDSO than ours. */
	if (file->kind == IMAGE_VDSO && mapping->start_pc > UINT32_MAX) {
		file->image = files->vdso;
		file->image->users++;
	}
	return file;
}

struct mapped_file *file_ref(struct mapped_file *file)
{
	file->refs++;
	return file;
}

void file_unref(struct mapped_file *file)
{
	if (!file || --file->refs)
		return;
	close_later(file->files, take_lease(file));
	if (file->image)
		images_release(&file->files->images, file->image);
	free((char *)file->mapping.path);
	free(file);
}

/* A second search that fails leaves what the first has found. */
static void search(struct open_job *open)
{
	struct file_identity identity;

	open->gap = GAP_STALLED;
	if (!worker_admits(open->tenant))
		return;

	int fd = locate_file(&open->home, &open->request, &identity, &open->gap);

	if (fd < 0)
		return;
	close_fd(&open->fd);
	open->fd = fd;
	open->identity = identity;
}

static void open_run(struct job *job)
{
	struct open_job *open = (struct open_job *)job;
	const struct witnesses *witnesses = &open->request.witnesses;

	if (open->needs_server) {
		search(open);
		open->needs_server = false;
		open->is_remote = remote_holds(open->fd);
		return;
	}
	open->tenant = locate_tenant(&open->home, witnesses->pid);
	if (!open->tenant && witnesses->relative_pid)
		open->tenant = locate_tenant(&open->home, witnesses->relative_pid);
	remote_begin_haste();
	search(open);
	open->needs_server = remote_end_haste();
}

/* The side-band thread waits for no server: other containers may end meanwhile. */
static void pass_to_loader(struct open_job *open)
{
	struct open_job *copy = xmemdup(open, sizeof(*open));

	open->fd = -1;
	open->request.mapping.path = NULL;
	worker_submit_urgent(open->file->files->images.loader, &copy->job);
}

/* Even a close waits for a file's server, so a remote file is not kept for later. */
static void adopt(struct mapped_file *file, struct open_job *open)
{
	int fd = take_fd(&open->fd);
	struct images *images = &file->files->images;
	struct image *former = file->image;

	file->image = images_acquire(images, file->mapping.path, &open->identity);
	file->tenant = open->tenant;
	if (file->image->state == IMAGE_UNREAD)
		file->image->tenant = open->tenant;
	if (former)
		images_release(images, former);
	if (file->image->state != IMAGE_UNREAD || (open->is_remote && !file->attempts))
		close_later(file->files, fd);
	else if (file->attempts)
		images_load(images, file->image, fd, file->asked_pid);
	else
		keep_lease(file, fd);
	file->attempts = 0;
}

static void open_finish(struct job *job, bool stalled)
{
	struct open_job *open = (struct open_job *)job;
	struct mapped_file *file = open->file;

	file->leisurely_open = NULL;
	if (!stalled && open->needs_server) {
		pass_to_loader(open);
		return;
	}
	file->is_opening = false;
	shares_return(&file->files->opening, job->tenant, 1);
	if (stalled) {
		file->gap = GAP_STALLED;
		file->attempts = MAX_ATTEMPTS;
	} else if (open->fd < 0) {
		/* A silent server stays the reason after the process has gone. */
		file->gap = file->gap == GAP_STALLED ? GAP_STALLED : open->gap;
	} else {
		adopt(file, open);
	}
	file_unref(file);
}

static void start_open(struct mapped_file *file, const struct witnesses *witnesses, bool is_urgent)
{
	static const struct job_class class = { open_run, open_finish, open_destroy };
	struct files *files = file->files;
	struct open_job *open = xmalloc(sizeof(*open));

	*open = (struct open_job){
		.job = { .class = &class, .tenant = witnesses->mnt_inode },
		.file = file_ref(file),
		.home = *files->home,
		.request = { file->mapping, file->mapped_ns, *witnesses },
		.fd = -1,
	};
	open->request.mapping.path = xstrdup(file->mapping.path);
	file->is_opening = true;
	file->leisurely_open = is_urgent ? NULL : &open->job;
	shares_take(&files->opening, open->job.tenant, 1);
	if (is_urgent)
		worker_submit_urgent(files->side_band, &open->job);
	else
		worker_submit(files->side_band, &open->job);
}

void file_open_early(struct mapped_file *file, uint32_t pid, uint32_t mnt_inode)
{
	const struct files *files = file->files;

	if (file->kind == IMAGE_FILE &&
	    !shares_must_yield(&files->opening, mnt_inode, files->max_leases - 1))
		start_open(file, &(struct witnesses){ .pid = pid, .mnt_inode = mnt_inode }, true);
}

void file_open_at_leisure(struct mapped_file *file, uint32_t pid)
{
	const struct files *files = file->files;

	if (file->kind == IMAGE_FILE &&
	    files->opening.total + files->leases.total < files->max_leases)
		start_open(file, &(struct witnesses){ .pid = pid }, false);
}

void file_identify(struct mapped_file *file, uint32_t pid, uint32_t mnt_inode)
{
	if (!file->image && !file->is_opening && !file->gap)
		file_open_early(file, pid, mnt_inode);
}

const struct image *file_image(const struct mapped_file *file)
{
	if (!file->image || file->image->state != IMAGE_READY)
		return NULL;
	file->image->used_in = file->files->images.period;
	return file->image;
}

bool file_is_pending(const struct mapped_file *file)
{
	return file->is_opening || (file->image && file->image->state == IMAGE_LOADING);
}

void file_fetch(struct mapped_file *file, const struct witnesses *witnesses)
{
	uint64_t period = file->files->images.period;

	/* Its process may end long before the files of all the others have been opened. */
	if (file->leisurely_open) {
		worker_promote(file->files->side_band, file->leisurely_open);
		file->leisurely_open = NULL;
	}
	if (file->kind != IMAGE_FILE || file_is_pending(file) || file_image(file))
		return;
	if (file->files->fetch) {
		file->files->fetch(file);
		return;
	}
	/* The process that was asked may have gone, while others still map the file. */
	if (file->gap == GAP_GONE && file->asked_pid != witnesses->pid && file->asked_in != period)
		file->attempts = 0;
	if (file->lease >= 0) {
		images_load(&file->files->images, file->image, take_lease(file), witnesses->pid);
	} else if (file->attempts < MAX_ATTEMPTS) {
		file->attempts++;
		file->asked_pid = witnesses->pid;
		file->asked_in = period;
		start_open(file, witnesses, true);
	}
}
