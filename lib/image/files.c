#include "image/files.h"

#include "base/alloc.h"
#include "base/number.h"

/* The process that was asked may have just gone, while its parent or a sibling still has the file.
 * So a file rests only after this many misses. */
#define MAX_MISSES 3

struct open_job {
	struct job job;
	struct mapped_file *file;
	struct locate_request request; /* it owns the path */
	struct located_file found;
};

static struct machine *machine_of(const struct mapped_file *file)
{
	return file->files->images.machine;
}

static int take_lease(struct mapped_file *file)
{
	if (file->lease >= 0)
		shares_return(&file->files->lease_counts, file->container, 1);
	list_remove(&file->in_leases);
	return take_fd(&file->lease);
}

static void close_later(const struct mapped_file *file, int fd)
{
	if (fd >= 0)
		machine_close(machine_of(file), fd, file->container,
		              subject_of_path(file->mapping.path));
}

static void keep_lease(struct mapped_file *file, int fd)
{
	struct files *files = file->files;

	file->lease = fd;
	list_append(&files->leases, &file->in_leases);
	shares_take(&files->lease_counts, file->container, 1);
	if (files->leases.len <= machine_of(file)->max_leases)
		return;
	list_each(struct mapped_file, old, &files->leases) {
		if (shares_must_yield(&files->lease_counts, old->container,
		                      machine_of(file)->max_leases)) {
			close_later(old, take_lease(old));
			return;
		}
	}
}

enum image_kind mapping_kind(const char *path)
{
	static const char *const anonymous[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV" };
	struct cursor text = cur_of_text(path);

	if (cur_equals(text, VDSO_PATH))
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
	struct cursor text = cur_of_text(path);

	cur_accept_suffix(&text, DELETED_SUFFIX);
	return cur_dup(text);
}

struct mapped_file *files_add(struct files *files, const struct mmap_event *mapping,
                              uint64_t mapped_ns)
{
	struct mapped_file *file = xmalloc(sizeof(*file));

	*file = (struct mapped_file){
		.files = files,
		.refs = 1,
		.serial = ++files->images.serials,
		.kind = mapping_kind(mapping->path),
		.mapping = *mapping,
		.mapped_ns = mapped_ns,
		.lease = -1,
	};
	file->mapping.path = path_without_suffix(mapping->path);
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
	close_later(file, take_lease(file));
	images_release(&file->files->images, file->image);
	free((char *)file->mapping.path);
	free(file);
}

static void open_run(struct job *job)
{
	struct open_job *open = (struct open_job *)job;

	job->machine->open(job->machine, &open->request, &open->found);
}

static void open_release(struct job *job)
{
	struct open_job *open = (struct open_job *)job;

	close_fd(&open->found.fd);
	free((char *)open->request.mapping.path);
}

static void adopt(struct mapped_file *file, struct open_job *open)
{
	int fd = take_fd(&open->found.fd);
	struct images *images = &file->files->images;
	struct image *former = file->image;

	file->image = images_acquire(images, file->mapping.path, &open->found.identity);
	file->container = open->job.container;
	file->misses = 0;
	images_release(images, former);
	if (!images_may_load(images, file->image))
		close_later(file, fd);
	else if (file->is_needed)
		images_load(images, file->image, fd, &open->request.mapper);
	else if (fd >= 0)
		keep_lease(file, fd);
	pending_answer(&file->opening);
}

static void open_finish(struct job *job, bool stalled)
{
	struct open_job *open = (struct open_job *)job;
	struct mapped_file *file = open->file;

	file->unhurried_open = NULL;
	shares_return(&file->files->open_jobs, job->container, 1);
	if (!stalled && open->found.is_found) {
		adopt(file, open);
	} else {
		/* A silent server stays the reason after the process has gone. */
		file->gap = stalled || file->gap == GAP_STALLED ? GAP_STALLED : open->found.gap;
		if (++file->misses < MAX_MISSES && !stalled)
			pending_wake(&file->opening, PENDING_UNASKED);
		else
			pending_fail(&file->opening, machine_now(job->machine));
	}
	file_unref(file);
}

static void start_open(struct mapped_file *file, const struct mapper *mapper,
                       enum job_priority priority)
{
	static const struct job_class class = { "open",   QUICK_JOB_NS, false,
		                                open_run, open_finish,  open_release };
	struct open_job *open = xmalloc(sizeof(*open));

	*open = (struct open_job){
		.job = { .class = &class,
		         .priority = priority,
		         .container = mapper->container,
		         .subject = subject_of_path(file->mapping.path) },
		.file = file_ref(file),
		.request = { file->mapping, file->mapped_ns, *mapper },
		.found.fd = -1,
	};
	open->request.mapping.path = xstrdup(file->mapping.path);
	file->unhurried_open = priority == PRIORITY_URGENT ? NULL : &open->job;
	pending_ask(&file->opening);
	shares_take(&file->files->open_jobs, mapper->container, 1);
	machine_submit(machine_of(file), open);
}

void file_open_early(struct mapped_file *file, uint32_t pid, uint32_t container)
{
	size_t most = machine_of(file)->max_leases;

	if (file->kind == IMAGE_FILE && file->opening.state == PENDING_UNASKED && !file->misses &&
	    most && !shares_must_yield(&file->files->open_jobs, container, most - 1))
		start_open(file, &(struct mapper){ .pid = pid, .container = container },
		           PRIORITY_URGENT);
}

void file_open_unhurried(struct mapped_file *file, uint32_t pid, uint32_t container)
{
	const struct files *files = file->files;

	if (file->kind == IMAGE_FILE &&
	    files->open_jobs.total + files->leases.len < machine_of(file)->max_leases)
		start_open(file, &(struct mapper){ .pid = pid, .container = container },
		           PRIORITY_NORMAL);
}

static struct pending *awaited_by(struct mapped_file *file)
{
	if (pending_is_asked(&file->opening))
		return &file->opening;
	return file->image && pending_is_asked(&file->image->loading) ? &file->image->loading
	                                                              : NULL;
}

struct pending *file_fetch(struct mapped_file *file, const struct mapper *mapper)
{
	struct machine *machine = machine_of(file);
	struct images *images = &file->files->images;

	/* Its process may end long before the files of all the others have been opened. */
	if (file->unhurried_open)
		machine->promote(machine, file->unhurried_open);
	file->unhurried_open = NULL;
	file->is_needed = true;
	if (file->kind == IMAGE_ANONYMOUS || awaited_by(file) ||
	    (file->image && !images_may_load(images, file->image)))
		return awaited_by(file);
	if (file->lease >= 0)
		images_load(images, file->image, take_lease(file), mapper);
	else if (!pending_is_resting(&file->opening, machine_now(machine)))
		start_open(file, mapper, PRIORITY_URGENT);
	return awaited_by(file);
}

enum image_gap file_gap(struct mapped_file *file)
{
	if (awaited_by(file))
		return GAP_STALLED;
	return file->image && file->image->tables.gap ? file->image->tables.gap : file->gap;
}
