#include "probe/probe.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "isa/transfer.h"
#include "symbol/debug_files.h"
#include "unwind/arch.h"

bool probe_site_read_code(struct probe_site *site, int fd, uint64_t file_size)
{
	memset(site->code, 0, sizeof(site->code));
	return site->off < file_size &&
	       pread_all(fd, site->code, min_u64(sizeof(site->code), file_size - site->off),
	                 site->off) == 0;
}

static bool is_of_build(const struct probe *probe, const struct elf *elf)
{
	uint32_t crc;

	if (probe->build_id.len)
		return build_id_matches(&probe->build_id, &elf->build_id);
	return elf->source.size == probe->file_size && debug_file_crc(elf, &crc) &&
	       crc == probe->file_crc;
}

static bool has_sites(const struct probe *probe, int fd, uint64_t file_size)
{
	vec_each(site, &probe->sites) {
		struct probe_site found = { .off = site->off };

		if (!probe_site_read_code(&found, fd, file_size) ||
		    memcmp(found.code, site->code, sizeof(found.code)) != 0 ||
		    site->semaphore_off >= file_size)
			return false;
	}
	return true;
}

bool probe_fits_file(const struct probe *probe, int fd)
{
	struct error ignored;
	struct stat st;
	struct elf elf;

	if (fstat(fd, &st) < 0 ||
	    elf_init(&elf, elf_source_of_fd(fd, (uint64_t)st.st_size), &ignored) < 0)
		return false;

	bool fits = has_sites(probe, fd, elf.source.size) && is_of_build(probe, &elf);

	elf_deinit(&elf);
	return fits;
}

bool probe_may_be_misread(const struct probe *probe)
{
	uint16_t machine = UNWIND_NATIVE->pc == ARM64_PC ? EM_AARCH64 : EM_X86_64;

	vec_each(site, &probe->sites) {
		if (transfer_decode(machine, cur_make(site->code, sizeof(site->code)), 0)
		            .is_misread)
			return true;
	}
	return false;
}

bool probe_follows_calls(const struct probe *probe)
{
	vec_each(site, &probe->sites) {
		if (site->meaning.roles & SITE_ENTRY)
			return true;
	}
	return false;
}

struct probe probe_copy(const struct probe *probe)
{
	struct probe copy = *probe;

	copy.name = xstrdup(probe->name);
	copy.path = xstrdup(probe->path);
	memset(&copy.sites, 0, sizeof(copy.sites));
	vec_each(site, &probe->sites) {
		struct probe_site own = *site;

		own.operands = site->operands ? xstrdup(site->operands) : NULL;
		vec_push(&copy.sites, own);
	}
	return copy;
}

void probe_deinit(struct probe *probe)
{
	vec_each(site, &probe->sites)
		free(site->operands);
	vec_free(&probe->sites);
	free(probe->name);
	free(probe->path);
	*probe = (struct probe){ 0 };
}

void probe_list_deinit(probe_list *probes)
{
	vec_each(probe, probes)
		probe_deinit(probe);
	vec_free(probes);
}
