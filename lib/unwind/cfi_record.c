/* Every record starts with its length and an id. In a CIE the id is a fixed mark, and in an FDE
 * it leads to the CIE; .eh_frame and .debug_frame differ in both. A CIE's augmentation string
 * lists its optional fields, one of which says how its FDEs encode their addresses. */
#include "unwind/cfi_record.h"

#include "base/number.h"

#define LENGTH_IS_64_BIT UINT32_MAX
#define MAX_AUGMENTATION_BYTES 16
/* This bounds the time of one look-up. */
#define MAX_RECORD_BYTES MIB

struct record {
	bool is_cie;
	uint64_t cie_offset;
	struct cursor body;
};

static uint64_t read_number(struct cursor *cur, uint8_t encoding)
{
	switch (encoding & POINTER_FORMAT_MASK) {
	case POINTER_WORD:
	case POINTER_U64:
	case POINTER_S64:
		return cur_u64(cur);
	case POINTER_ULEB:
		return cur_uleb(cur);
	case POINTER_U16:
		return cur_u16(cur);
	case POINTER_U32:
		return cur_u32(cur);
	case POINTER_SLEB:
		return (uint64_t)cur_sleb(cur);
	case POINTER_S16:
		return (uint64_t)(int16_t)cur_u16(cur);
	case POINTER_S32:
		return (uint64_t)(int32_t)cur_u32(cur);
	default:
		cur_fail(cur);
		return 0;
	}
}

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cur, uint8_t encoding)
{
	uint64_t here = section->vaddr + cfi_offset_of(section, cur);
	uint64_t value = read_number(cur, encoding);
	unsigned relative_to = encoding & ~POINTER_FORMAT_MASK;

	/* Zero stays zero: that is how a linker marks code that it discarded. */
	if (relative_to == POINTER_FROM_HERE)
		return value ? here + value : 0;
	if (relative_to)
		cur_fail(cur);
	return value;
}

static struct cursor take_record(struct cursor *records, bool *ret_is_64)
{
	uint64_t length = cur_u32(records);

	*ret_is_64 = length == LENGTH_IS_64_BIT;
	if (*ret_is_64)
		length = cur_u64(records);
	return cur_slice(records, length);
}

bool cfi_skip_record(struct cursor *records)
{
	bool is_64;

	return take_record(records, &is_64).left > 0;
}

static bool read_record(const struct cfi_section *section, uint64_t offset, struct record *ret)
{
	struct cursor records = cur_from(buffer_cursor(&section->bytes), offset);
	bool is_64;

	ret->body = take_record(&records, &is_64);
	if (section->is_debug_frame) {
		ret->cie_offset = is_64 ? cur_u64(&ret->body) : cur_u32(&ret->body);
		ret->is_cie = ret->cie_offset == (is_64 ? UINT64_MAX : UINT32_MAX);
	} else {
		uint64_t here = cfi_offset_of(section, &ret->body);
		uint32_t distance = cur_u32(&ret->body);

		ret->cie_offset = here - distance;
		ret->is_cie = distance == 0;
	}
	return !ret->body.failed && ret->body.left <= MAX_RECORD_BYTES;
}

static bool read_augmentation(struct cursor letters, struct cursor *body, struct cie *cie)
{
	struct cursor data = { 0 };

	cie->has_augmentation_data = cur_accept(&letters, "z");
	if (cie->has_augmentation_data)
		data = cur_slice(body, cur_uleb(body));
	while (letters.left) {
		switch (cur_u8(&letters)) {
		case 'R':
			cie->pointer_encoding = cur_u8(&data);
			break;
		case 'P': /* the personality routine */
			read_number(&data, cur_u8(&data));
			break;
		case 'L': /* how exception tables are located */
			cur_u8(&data);
			break;
		case 'S':
			cie->is_signal_frame = true;
			break;
		case 'B': /* arm64: return addresses are signed with the second key */
		case 'G': /* arm64: the frame's memory is tagged */
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

static bool read_cie(const struct cfi_section *section, uint64_t offset, struct cie *cie)
{
	struct record record;
	struct cursor *body = &record.body;

	*cie = (struct cie){ .offset = offset };
	if (!read_record(section, offset, &record) || !record.is_cie)
		return false;

	uint8_t version = cur_u8(body);
	struct cursor head = cur_make(body->at, min_u64(body->left, MAX_AUGMENTATION_BYTES));
	struct cursor letters = cur_of_text(cur_string(&head));

	if (head.failed || (version != 1 && version != 3 && version != 4))
		return false;
	cur_take(body, letters.left + 1);
	/* Version 4 has a byte for the size of an address, and one for a segment selector's: 0. */
	if (version == 4 && cur_u16(body) != sizeof(uint64_t))
		return false;
	cie->code_factor = cur_uleb(body);
	cie->data_factor = cur_sleb(body);
	cie->return_register = version == 1 ? cur_u8(body) : cur_uleb(body);
	cie->is_valid = read_augmentation(letters, body, cie) && !body->failed;
	cie->instructions = *body;
	return cie->is_valid;
}

bool cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct fde *fde)
{
	struct cie *cie = &fde->cie;
	struct record record;
	struct cursor *body = &record.body;

	if (!read_record(section, offset, &record) || record.is_cie)
		return false;

	bool has_cie = cie->is_valid && cie->offset == record.cie_offset;

	if (!has_cie && !read_cie(section, record.cie_offset, cie))
		return false;
	fde->range.start = cfi_read_pointer(section, body, cie->pointer_encoding);
	fde->range.end = fde->range.start + read_number(body, cie->pointer_encoding);
	if (cie->has_augmentation_data)
		cur_take(body, cur_uleb(body));
	fde->instructions = *body;
	return !body->failed && fde->range.start < fde->range.end;
}
