#include "kernel/bpf_programs.h"

#include <inttypes.h>
#include <linux/btf.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "bpf/bpf_calls.h"

/* The kernel allows 256, and adds hidden ones. */
#define MAX_FUNCTIONS 264
#define MAX_BTF_BYTES (16 * MIB)
#define MAX_PROGRAMS 65536

/* The size of what follows a type's record: once, and for each member. */
static const struct {
	uint8_t fixed;
	uint8_t each;
} btf_tails[] = {
	[BTF_KIND_INT] = { 4, 0 },
	[BTF_KIND_ARRAY] = { 12, 0 },
	[BTF_KIND_STRUCT] = { 0, 12 },
	[BTF_KIND_UNION] = { 0, 12 },
	[BTF_KIND_ENUM] = { 0, 8 },
	[BTF_KIND_FUNC_PROTO] = { 0, 8 },
	[BTF_KIND_VAR] = { 4, 0 },
	[BTF_KIND_DATASEC] = { 0, 12 },
	/* DECL_TAG and ENUM64, which older headers lack. */
	[17] = { 4, 0 },
	[19] = { 0, 12 },
};

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t lens[MAX_FUNCTIONS];
	uint64_t tags[MAX_FUNCTIONS];
	struct bpf_func_info types[MAX_FUNCTIONS];
};

/* The kernel wants every other byte of the union zero, which an initialiser does not promise. */
static union bpf_attr *attr_with_id(union bpf_attr *attr, uint32_t id)
{
	memset(attr, 0, sizeof(*attr));
	attr->start_id = id;
	return attr;
}

static int read_info(enum bpf_cmd open_by_id, uint32_t id, void *info, uint32_t size)
{
	union bpf_attr attr;
	auto_close int fd = bpf_call(open_by_id, attr_with_id(&attr, id));

	if (fd < 0)
		return -1;
	attr.info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = size;
	attr.info.info = (uintptr_t)info;
	return bpf_call(BPF_OBJ_GET_INFO_BY_FD, &attr);
}

static void read_btf(uint32_t id, struct buffer *ret)
{
	struct bpf_btf_info info = { 0 };

	if (!id || read_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)) < 0 ||
	    info.btf_size > MAX_BTF_BYTES)
		return;

	uint32_t size = info.btf_size;

	info = (struct bpf_btf_info){ .btf = (uintptr_t)buffer_room(ret, size), .btf_size = size };
	if (read_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)) == 0)
		ret->len = size;
}

static struct cursor btf_section(struct cursor body, struct cursor *header)
{
	struct cursor rest = cur_from(body, cur_u32(header));

	return cur_slice(&rest, cur_u32(header));
}

/* "" if the type is not there, or is no function. */
const char *btf_function_name(struct cursor btf, uint32_t type_id)
{
	struct cursor header = cur_from(btf, offsetof(struct btf_header, hdr_len));
	struct cursor body = cur_from(btf, cur_u32(&header));
	struct cursor types = btf_section(body, &header);
	struct cursor strings = btf_section(body, &header);

	for (uint32_t id = 1; types.left; id++) {
		struct cursor name = cur_from(strings, cur_u32(&types));
		uint32_t info = cur_u32(&types);
		uint32_t kind = BTF_INFO_KIND(info);

		if (id == type_id)
			return kind == BTF_KIND_FUNC ? cur_string(&name) : "";
		if (kind >= sizeof(btf_tails) / sizeof(*btf_tails))
			break;
		cur_take(&types, sizeof(uint32_t) + btf_tails[kind].fixed +
		                         (uint64_t)btf_tails[kind].each * BTF_INFO_VLEN(info));
	}
	return "";
}

static char *name_function(const struct program *program, struct cursor btf, size_t at)
{
	const char *name = btf_function_name(btf, program->types[at].type_id);

	if (!*name && at == 0)
		name = program->info.name;
	return xasprintf(BPF_NAME_PREFIX "%016" PRIx64 "%s%s", __builtin_bswap64(program->tags[at]),
	                 *name ? "_" : "", name);
}

void bpf_functions_of(uint32_t program_id, bpf_function_list *ret)
{
	auto_free struct program *program = xcalloc(1, sizeof(*program));
	struct bpf_prog_info *info = &program->info;
	auto_buffer struct buffer btf = { 0 };

	info->nr_jited_ksyms = MAX_FUNCTIONS;
	info->jited_ksyms = (uintptr_t)program->starts;
	info->nr_jited_func_lens = MAX_FUNCTIONS;
	info->jited_func_lens = (uintptr_t)program->lens;
	info->nr_prog_tags = MAX_FUNCTIONS;
	info->prog_tags = (uintptr_t)program->tags;
	info->nr_func_info = MAX_FUNCTIONS;
	info->func_info_rec_size = sizeof(struct bpf_func_info);
	info->func_info = (uintptr_t)program->types;
	if (read_info(BPF_PROG_GET_FD_BY_ID, program_id, info, sizeof(*info)) < 0)
		return;
	read_btf(info->btf_id, &btf);
	/* Hidden addresses stay zero, and so does the length of a program that is interpreted. */
	for (size_t at = 0; at < MAX_FUNCTIONS && program->starts[at] && program->lens[at]; at++)
		vec_push(ret,
		         (struct bpf_function){ program->starts[at], program->lens[at],
		                                name_function(program, buffer_cursor(&btf), at) });
}

void bpf_functions_of_all(bpf_function_list *ret)
{
	union bpf_attr attr;
	uint32_t id = 0;

	for (size_t count = 0; count < MAX_PROGRAMS; count++) {
		if (bpf_call(BPF_PROG_GET_NEXT_ID, attr_with_id(&attr, id)) < 0)
			return;
		id = attr.next_id;
		bpf_functions_of(id, ret);
	}
}

void bpf_function_list_deinit(bpf_function_list *functions)
{
	vec_each(function, functions)
		free(function->name);
	vec_free(functions);
}
