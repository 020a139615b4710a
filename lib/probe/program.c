#include "probe/program.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/spelling.h"
#include "symbol/cache.h"

#define FIELDS_BEFORE_PATH 3 /* after the permissions: offset, device and inode */

struct mapped_file {
	struct cursor range;
	struct cursor path; /* empty unless it is a file's code */
};

static struct mapped_file parse_mapping(struct cursor line)
{
	struct mapped_file file = { .range = cur_word(&line) };
	struct cursor execute_bit = cur_from(cur_word(&line), strlen("rw"));

	for (int i = 0; i < FIELDS_BEFORE_PATH; i++)
		cur_word(&line);
	cur_skip_blanks(&line);
	cur_accept_suffix(&line, " (deleted)");
	if (cur_peek(&execute_bit) == 'x' && cur_peek(&line) == '/')
		file.path = line;
	return file;
}

enum likeness {
	UNLIKE,
	SAME_STEM,
	SAME_NAME
};

/* "libc" stands for libc.so.6 and libc-2.17.so, but not for libcap.so or libc-client.so. */
static enum likeness likeness_of(const char *base, const char *name)
{
	struct cursor rest = cur_of_text(base);

	if (!cur_accept(&rest, name))
		return UNLIKE;
	if (!rest.left)
		return SAME_NAME;
	if (cur_accept(&rest, "-"))
		cur_number(&rest, 10);
	return cur_peek(&rest) == '.' ? SAME_STEM : UNLIKE;
}

static int find_mapping(struct cursor maps, const char *name, struct mapped_file *ret,
                        struct error *err)
{
	struct spelling spelling = { .wanted = name };
	enum likeness best = UNLIKE;
	bool is_ambiguous = false;

	while (maps.left) {
		struct mapped_file file = parse_mapping(cur_until(&maps, '\n'));

		if (!file.path.left)
			continue;

		auto_free char *path = cur_dup(file.path);
		const char *base = strrchr(path, '/') + 1;
		enum likeness likeness = likeness_of(base, name);

		spelling_offer(&spelling, base);
		if (likeness > best) {
			best = likeness;
			is_ambiguous = false;
			*ret = file;
		} else if (likeness && likeness == best && !cur_equals(ret->path, path)) {
			is_ambiguous = true;
			err_set(err, 0, "the target maps both %.*s and %s; give the whole path",
			        (int)ret->path.left, ret->path.at, path);
		}
	}
	if (best)
		return is_ambiguous ? -1 : 0;
	err_set(err, 0, "the target maps no code of that name");
	return spelling_suggest(&spelling, "give the whole path, as the target sees it", err);
}

/* The mapping itself is tried first, for its file may have been replaced or deleted since. */
static int open_mapped(struct program *program, int process, const char *name, struct error *err)
{
	auto_buffer struct buffer maps = { 0 };
	struct mapped_file file = { 0 };

	if (read_file_at(process, "maps", PROC_MAX_MAPS_BYTES, &maps) < 0)
		return err_set(err, errno, "cannot read the target's maps");
	if (find_mapping(buffer_cursor(&maps), name, &file, err) < 0)
		return -1;

	unsigned long long start = cur_number(&file.range, 16);

	cur_accept(&file.range, "-");

	auto_free char *link = xasprintf("map_files/%llx-%llx", start,
	                                 (unsigned long long)cur_number(&file.range, 16));

	program->path = cur_dup(file.path);
	program->fd = ns_open_link(&program->home, process, link);
	return 0;
}

int program_open_target(const struct ns_home *home, uint64_t pid, struct ns_root *ret_root,
                        struct error *err)
{
	auto_close int process =
		pid > INT32_MAX ? fail_with(ENOENT) : ns_open_process(home, (uint32_t)pid);

	if (process >= 0 && ns_process_root(process, ret_root) == 0)
		return take_fd(&process);
	err_set(err, errno == ENOENT ? ESRCH : errno, "cannot see the files of process %llu",
	        (unsigned long long)pid);
	return err_fix(err, err->errnum == ESRCH ? "give --target-ns the pid of a running process"
	                                         : "run prof as root");
}

static int find_in_target(struct program *program, uint32_t pid, const char *file,
                          struct error *err)
{
	auto_close int process = program_open_target(&program->home, pid, &program->target, err);

	if (process < 0)
		return -1;
	if (strchr(file, '/'))
		program->path = xasprintf("%s%s", file[0] == '/' ? "" : "/", file);
	else if (open_mapped(program, process, file, err) < 0)
		return -1;
	if (program->fd < 0)
		program->fd = ns_open_file(&program->home, program->target.dir, program->path);
	return 0;
}

static int read_headers(struct program *program, struct error *err)
{
	struct elf *elf = &program->elf;
	struct stat st;

	if (program->fd < 0 && errno == ENOEXEC)
		return err_set(err, 0, "it is not a regular file; name a program or a library");
	if (program->fd < 0 || fstat(program->fd, &st) < 0) {
		err_set(err, errno, "cannot open it");
		return err_fix(err, program->target.dir >= 0
		                            ? "give the path as the target process sees it"
		                            : "give its path, or add --target-ns PID");
	}
	if (elf_init(elf, elf_source_of_fd(program->fd, (uint64_t)st.st_size), err) < 0)
		return err_fix(err, "name a program or a library");
	if (elf_read_sections(elf, err) < 0)
		return err_fix(err, "get a whole copy of it");
	if (!elf_holds_code(elf))
		return err_set(err, 0, "it is a debug file, without code; name the program itself");
	if (!elf->build_id.len && !debug_file_crc(elf, &program->crc))
		return err_set(err, 0, "it has no build-id; link it with -Wl,--build-id");
	return 0;
}

int program_open(struct program *program, uint32_t target_pid, const char *file, struct error *err)
{
	*program = (struct program){ .target = NS_NO_ROOT, .fd = -1 };
	ns_home_init(&program->home);
	if (!target_pid) {
		program->path = realpath(file, NULL);
		if (program->path)
			program->fd =
				ns_open_file(&program->home, program->home.root, program->path);
	}
	if ((target_pid && find_in_target(program, target_pid, file, err) < 0) ||
	    read_headers(program, err) < 0)
		return err_wrap(err, "%s", file);
	return 0;
}

void program_deinit(struct program *program)
{
	elf_deinit(&program->elf);
	close_fd(&program->fd);
	free(program->path);
	ns_root_deinit(&program->target);
	ns_home_deinit(&program->home);
}

struct probe *program_new_probe(const struct program *program, char *name, enum probe_kind kind,
                                probe_list *probes)
{
	struct probe probe = {
		.path = xstrdup(program->path),
		.kind = kind,
		.build_id = program->elf.build_id,
		.file_size = program->elf.source.size,
		.file_crc = program->crc,
		.is_on_our_file = program->target.dir < 0,
	};

	probe.name = name;
	vec_push(probes, probe);
	return &probes->items[probes->len - 1];
}

bool program_has_code_at(const struct program *program, uint64_t vaddr)
{
	vec_each(segment, &program->elf.segments) {
		if (segment->type == PT_LOAD && vaddr - segment->vaddr < segment->file_size)
			return (segment->flags & PF_X) &&
			       vaddr - segment->vaddr + segment->off >= sizeof(Elf32_Ehdr);
	}
	return false;
}

int program_add_site(const struct program *program, uint64_t vaddr, struct probe *probe,
                     struct error *err)
{
	struct probe_site site = { 0 };

	if (probe->sites.len == MAX_PROBE_SITES)
		return err_set(err, 0, "%s has more than %d sites; probe something rarer",
		               probe->name, MAX_PROBE_SITES);
	if (!program_has_code_at(program, vaddr) ||
	    !elf_off_of_vaddr(&program->elf, vaddr, &site.off) ||
	    !probe_site_read_code(&site, program->fd, program->elf.source.size))
		return err_set(err, 0, "%s lies outside the file's code", probe->name);
	vec_push(&probe->sites, site);
	return 0;
}
