#include "source/perfdata/perf_data_builds.h"

#include "base/hash.h"
#include "system/perf_abi.h"

#define MISC_HAS_ID_LENGTH 0x8000
#define MAX_MODULES 4096

static struct listed_build *build_for(struct perf_builds *builds, const char *path)
{
	size_t len = strlen(path);
	uint64_t key = hash_bytes(path, len);
	struct listed_build *build = map_get(&builds->by_path, key);

	if (!build) {
		build = xcalloc(1, sizeof(*build) + len + 1);
		memcpy(build->path, path, len + 1);
		map_put(&builds->by_path, key, build);
	}
	build->is_disputed |= strcmp(build->path, path) != 0;
	return build;
}

static void set_id(struct listed_build *build, const struct build_id *id)
{
	if (!id->len)
		return;
	build->is_disputed |= build->id.len && !build_id_matches(&build->id, id);
	build->id = *id;
}

/* Where the length is not told, zeros fill the field. Linkers make ids of whole words, and a true
 * word is zero once in 2^32. */
static size_t unpadded_length(struct cursor field)
{
	size_t len = 0;

	while (field.left) {
		if (cur_u32(&field))
			len = PERF_ID_BYTES - field.left;
	}
	return len;
}

/* The first perfs wrote no pid before the id, so their path begins where others have its length. */
static bool lacks_pid(struct cursor body)
{
	struct cursor length = cur_from(body, sizeof(uint32_t) + PERF_ID_BYTES);

	return cur_peek(&length) == '/' || cur_peek(&length) == '[';
}

static void add_record(struct perf_builds *builds, uint16_t misc, struct cursor body)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (!lacks_pid(body))
		cur_u32(&body);

	struct cursor field = cur_slice(&body, PERF_ID_BYTES);
	uint8_t len = (uint8_t)cur_u32(&body);
	struct build_id id = build_id_of_bytes(
		cur_slice(&field, misc & MISC_HAS_ID_LENGTH ? len : unpadded_length(field)));
	const char *path = cur_string(&body);

	/* The other modes are a guest's, which has other files at the same paths. */
	if (body.failed || (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER))
		return;
	/* A perf that found the kernel's file lists the kernel under that file's path. */
	if (mode == PERF_RECORD_MISC_KERNEL &&
	    (strstr(path, KERNEL_PATH) || strstr(path, "vmlinux")))
		builds->kernel = id;
	else
		set_id(build_for(builds, path), &id);
}

void perf_builds_add_records(struct perf_builds *builds, struct cursor records)
{
	builds->records++;
	while (records.left) {
		cur_u32(&records); /* the type */

		uint16_t misc = cur_u16(&records);
		uint64_t size = cur_u16(&records);

		add_record(builds, misc,
		           cur_slice(&records, size - sizeof(struct perf_event_header)));
	}
}

void perf_builds_add_user_mapping(struct perf_builds *builds, const struct mmap_event *mapping)
{
	if (!mapping->inode)
		return;

	/* A process that outlived its program is looked up by the plain path too. */
	struct cursor plain = cur_of_text(mapping->path);

	cur_accept_suffix(&plain, DELETED_SUFFIX);

	auto_free char *path = cur_dup(plain);
	struct listed_build *build = build_for(builds, path);

	build->is_disputed |= build->inode && build->inode != mapping->inode;
	build->inode = mapping->inode;
}

static void add_module(struct perf_builds *builds, const struct mmap_event *mapping)
{
	struct listed_build *build = build_for(builds, mapping->path);

	if (!build->len)
		vec_push(&builds->modules, build);
	build->start_pc = mapping->start_pc;
	build->len = mapping->len;
	set_id(build, &mapping->build_id);
}

/* The kernel's own mapping has a symbol's name after its path, and that symbol's address for its
 * offset. A module goes by its file, or by "[name]" if perf found none. */
void perf_builds_add_kernel_mapping(struct perf_builds *builds, const struct mmap_event *mapping)
{
	struct cursor symbol = cur_of_text(mapping->path);

	if (cur_accept(&symbol, KERNEL_PATH)) {
		if (cur_equals(symbol, "_text"))
			builds->text_pc = mapping->file_off;
		else if (cur_equals(symbol, "_stext"))
			builds->stext_pc = mapping->file_off;
		if (mapping->build_id.len)
			builds->kernel = mapping->build_id;
	} else if ((mapping->path[0] == '[' || strstr(mapping->path, ".ko")) && mapping->start_pc &&
	           builds->modules.len < MAX_MODULES) {
		add_module(builds, mapping);
	}
}

struct build_id perf_builds_id_of(const struct perf_builds *builds, const char *path)
{
	const struct listed_build *build =
		map_get(&builds->by_path, hash_bytes(path, strlen(path)));

	if (!build || build->is_disputed || strcmp(build->path, path) != 0)
		return (struct build_id){ 0 };
	return build->id;
}

/* A module's length counts its data, which may lie elsewhere, so it can span later modules. */
const struct listed_build *perf_builds_module_at(const struct perf_builds *builds, uint64_t pc)
{
	const struct listed_build *nearest = NULL;

	vec_each(module, &builds->modules) {
		if ((*module)->start_pc <= pc &&
		    (!nearest || (*module)->start_pc > nearest->start_pc))
			nearest = *module;
	}
	return nearest && pc - nearest->start_pc < nearest->len ? nearest : NULL;
}

void perf_builds_deinit(struct perf_builds *builds)
{
	map_free_values(&builds->by_path);
	vec_free(&builds->modules);
}
