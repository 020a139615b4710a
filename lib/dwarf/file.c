#include "dwarf/file.h"

/* A real file takes less than one step for each byte. */
#define STEPS_PER_BYTE 4
#define MAX_LINK_BYTES (8 * KIB)

static const char *const section_names[DEBUG_SECTION_COUNT] = {
	[DEBUG_LINE] = "line", [DEBUG_INFO] = "info",         [DEBUG_ABBREV] = "abbrev",
	[DEBUG_STR] = "str",   [DEBUG_LINE_STR] = "line_str", [DEBUG_STR_OFFSETS] = "str_offsets",
	[DEBUG_ADDR] = "addr", [DEBUG_RANGES] = "ranges",     [DEBUG_RNGLISTS] = "rnglists",
};

/* gcc can give each type unit of a .dwo file a .debug_info.dwo of its own. The last has the code.
 */
static const struct elf_section *find_section(const struct elf *elf, enum dwarf_section which,
                                              const char *suffix)
{
	auto_free char *name = xasprintf(".debug_%s%s", section_names[which], suffix);
	struct elf rest = *elf;
	const struct elf_section *last = NULL;

	for (const struct elf_section *next; (next = elf_find_section(&rest, name)); last = next) {
		rest.sections.len -= (size_t)(next + 1 - rest.sections.items);
		rest.sections.items += next + 1 - rest.sections.items;
	}
	return last;
}

int dwarf_file_read(struct dwarf_file *file, const struct elf *elf, const char *suffix,
                    struct error *err)
{
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		const struct elf_section *section = find_section(elf, i, suffix);

		if (section && elf_read_section(elf, section, &file->sections[i], err) < 0) {
			dwarf_file_deinit(file);
			return -1;
		}
		file->program->steps_left += STEPS_PER_BYTE * (uint64_t)file->sections[i].len;
	}
	return 0;
}

uint64_t dwarf_file_cost(const struct elf *elf, const char *suffix)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		const struct elf_section *section = find_section(elf, i, suffix);

		if (section)
			bytes += elf_section_cost(elf, section, i == DEBUG_LINE ? 2 : 1);
	}
	return bytes;
}

size_t dwarf_file_bytes(const struct dwarf_file *file)
{
	size_t bytes = 0;

	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		bytes += file->sections[i].cap;
	return bytes;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		buffer_deinit(&file->sections[i]);
}

static bool read_link_section(const struct elf *elf, const char *name, struct buffer *ret)
{
	const struct elf_section *section = elf_find_section(elf, name);

	return section && elf_read_section_start(elf, section, MAX_LINK_BYTES, ret);
}

/* A shared file has a .debug_sup too, with the same id and no path. */
void shared_link_read(const struct elf *elf, struct shared_link *ret)
{
	auto_buffer struct buffer bytes = { 0 };
	bool is_standard = read_link_section(elf, ".debug_sup", &bytes);

	*ret = (struct shared_link){ 0 };
	if (!is_standard && !read_link_section(elf, ".gnu_debugaltlink", &bytes))
		return;

	struct cursor link = buffer_cursor(&bytes);

	if (is_standard)
		cur_take(&link, 3); /* the version, and whether this is the shared file */
	ret->path = xstrdup(cur_string(&link));
	ret->id = build_id_of_bytes(is_standard ? cur_slice(&link, cur_uleb(&link)) : link);
}

bool shared_link_leads_to(const struct shared_link *link, const struct elf *elf)
{
	struct shared_link own;

	shared_link_read(elf, &own);

	bool is_shared_file = own.path && !*own.path;
	bool has_id = build_id_matches(&link->id, is_shared_file ? &own.id : &elf->build_id);

	shared_link_deinit(&own);
	return has_id;
}

void shared_link_deinit(struct shared_link *link)
{
	free(link->path);
	*link = (struct shared_link){ 0 };
}
