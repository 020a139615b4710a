#include "made_elf.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "check.h"

#define FILE_BYTES (1ULL << 40)
#define PIECE_BYTES MADE_CODE_VADDR
#define NAMES_INDEX 1
#define SEGMENTS_OFF (4 * KIB)
#define SECTIONS_OFF (64 * KIB)

void made_init(struct made_elf *made)
{
	*made = (struct made_elf){ .fd = memfd_create("elf", MFD_CLOEXEC), .section_count = 2 };
	CHECK_EQ(ftruncate(made->fd, FILE_BYTES), 0);
	buffer_put_byte(&made->names, 0);

	Elf64_Shdr *text = made_section(made, ".text", SHT_PROGBITS, MADE_BYTES(""));

	text->sh_size = MADE_CODE_BYTES;
	text->sh_flags = SHF_EXECINSTR;
	made_segment(made, PT_LOAD, MADE_CODE_VADDR, MADE_CODE_BYTES)->p_flags = PF_X;
	made_segment(made, PT_LOAD, 0, FILE_BYTES);
	made->sections[NAMES_INDEX].sh_offset = made_put(made, MADE_BYTES(""));
}

void made_deinit(struct made_elf *made)
{
	elf_deinit(&made->elf);
	buffer_deinit(&made->names);
	close_fd(&made->fd);
}

void made_write(const struct made_elf *made, uint64_t off, struct cursor bytes)
{
	CHECK_EQ(pwrite(made->fd, bytes.at, bytes.left, (off_t)off), bytes.left);
}

uint64_t made_put(struct made_elf *made, struct cursor bytes)
{
	uint64_t off = ++made->piece_count * PIECE_BYTES;

	made_write(made, off, bytes);
	return off;
}

Elf64_Phdr *made_segment(struct made_elf *made, uint32_t type, uint64_t off, uint64_t size)
{
	Elf64_Phdr *segment = &made->segments[made->segment_count++];

	*segment = (Elf64_Phdr){
		.p_type = type, .p_offset = off, .p_vaddr = off, .p_filesz = size, .p_memsz = size
	};
	return segment;
}

Elf64_Shdr *made_section(struct made_elf *made, const char *name, uint32_t type,
                         struct cursor bytes)
{
	Elf64_Shdr *section = &made->sections[made->section_count++];
	uint64_t off = made_put(made, bytes);

	*section = (Elf64_Shdr){ .sh_name = made->names.len,
		                 .sh_type = type,
		                 .sh_addr = off,
		                 .sh_offset = off,
		                 .sh_size = bytes.left };
	buffer_put(&made->names, name, strlen(name) + 1);
	return section;
}

static int read_and_count(const struct elf_source *source, void *dst, size_t len, uint64_t off)
{
	struct made_elf *made = (struct made_elf *)source->memory;

	made->bytes_read += len;
	return pread_all(made->fd, dst, len, off);
}

struct elf *made_open(struct made_elf *made)
{
	struct elf_source source = { read_and_count, made, made->fd, FILE_BYTES };
	Elf64_Ehdr header = { .e_ident = ELFMAG "\2\1\1",
		              .e_machine = EM_X86_64,
		              .e_phoff = SEGMENTS_OFF,
		              .e_phentsize = sizeof(Elf64_Phdr),
		              .e_phnum = made->segment_count,
		              .e_shoff = SECTIONS_OFF,
		              .e_shentsize = sizeof(Elf64_Shdr),
		              .e_shnum = made->section_count,
		              .e_shstrndx = NAMES_INDEX };
	struct error err;

	made->sections[NAMES_INDEX].sh_size = made->names.len;
	made_write(made, 0, cur_make(&header, sizeof(header)));
	made_write(made, SEGMENTS_OFF, cur_make(made->segments, sizeof(made->segments)));
	made_write(made, SECTIONS_OFF, cur_make(made->sections, sizeof(made->sections)));
	made_write(made, made->sections[NAMES_INDEX].sh_offset, buffer_cursor(&made->names));
	elf_deinit(&made->elf);
	CHECK_EQ(elf_init(&made->elf, source, &err), 0);
	CHECK_EQ(elf_read_sections(&made->elf, &err), 0);
	made->bytes_read = 0;
	return &made->elf;
}

void put_copies(struct buffer *buffer, struct cursor bytes, size_t count)
{
	size_t total = bytes.left * count;
	uint8_t *room = buffer_room(buffer, total);

	memcpy(room, bytes.at, min_u64(bytes.left, total));
	for (size_t done = bytes.left; done < total; done *= 2)
		memcpy(room + done, room, min_u64(done, total - done));
	buffer->len += total;
}

void put_frame_entry(struct buffer *section, uint64_t vaddr, uint64_t code_bytes,
                     size_t instruction_bytes)
{
	buffer_put_uint(section, 4 + 8 + 8 + instruction_bytes, 4);
	buffer_put_uint(section, 0, 4);
	buffer_put_uint(section, vaddr, 8);
	buffer_put_uint(section, code_bytes, 8);
}
