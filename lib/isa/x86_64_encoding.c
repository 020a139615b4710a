#include "isa/x86_64_encoding.h"

#define MAX_LENGTH 15

/* What follows each opcode, sixteen to a row:
 *   .  nothing          m  ModRM             p  it is a prefix       r  it is REX
 *   b  1 byte           B  ModRM, 1 byte     w  2 bytes              e  3 bytes
 *   z  2 or 4 bytes     Z  ModRM, 2 or 4     d  4 bytes              q  8 bytes
 *   v  2, 4 or 8 bytes  t  ModRM, and an immediate for `test`        x  it is invalid */
/* clang-format off */
static const char shapes[2][257] = {
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"rrrrrrrrrrrrrrrr" "................" "xxxmppppzZbB...." "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmmmmm" "..........x....." "qqqq....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..tt......mm",

	"mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
	"dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm",
};
/* clang-format on */

static int32_t take_signed(struct cursor *code, size_t width)
{
	if (width == 1)
		return (int8_t)cur_u8(code);
	if (width == 4)
		return (int32_t)cur_u32(code);
	cur_take(code, width);
	return 0;
}

static void take_vector_prefix(struct cursor *code, uint8_t first, struct x86_encoding *ret)
{
	uint8_t second = cur_u8(code);

	ret->is_vector = true;
	ret->rex = (uint8_t)~second >> 5 & (first == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
	ret->map = first == 0xc5 ? 1 : second & 7;
	if (first != 0xc5)
		cur_take(code, first == 0x62 ? 2 : 1);
}

static void take_opcode(struct cursor *code, struct x86_encoding *ret)
{
	uint8_t byte = cur_u8(code);

	while (shapes[0][byte] == 'p' || shapes[0][byte] == 'r') {
		ret->has_size_prefix |= byte == 0x66;
		ret->rex = shapes[0][byte] == 'r' ? byte : 0;
		byte = cur_u8(code);
	}
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		take_vector_prefix(code, byte, ret);
		if (!ret->map)
			cur_fail(code);
		byte = cur_u8(code);
	} else if (byte == 0x0f) {
		ret->map = 1;
		byte = cur_u8(code);
		if (byte == 0x38 || byte == 0x3a) {
			ret->map = byte == 0x38 ? 2 : 3;
			byte = cur_u8(code);
		}
	}
	ret->opcode = byte;
}

static void take_modrm(struct cursor *code, struct x86_encoding *ret)
{
	uint8_t modrm = cur_u8(code);
	unsigned mode = modrm >> 6;
	unsigned base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;
	bool has_index = false;

	if (has_sib) {
		uint8_t sib = cur_u8(code);

		base = sib & 7;
		has_index = (sib >> 3 & 7) != 4 || (ret->rex & REX_X);
	}
	ret->is_memory = mode != 3;
	ret->reg = (modrm >> 3 & 7) | (ret->rex & REX_R ? 8 : 0);
	ret->rm = has_index ? X86_NO_BASE : base | (ret->rex & REX_B ? 8 : 0);
	if (mode == 0 && base == 5) {
		ret->rm = has_sib ? X86_NO_BASE : X86_RIP_BASE;
		ret->displacement = take_signed(code, 4);
	} else if (mode == 1 || mode == 2) {
		ret->displacement = take_signed(code, mode == 1 ? 1 : 4);
	}
}

static size_t immediate_width(char shape, const struct x86_encoding *encoding)
{
	size_t operand = encoding->has_size_prefix && !(encoding->rex & REX_W) ? 2 : 4;

	switch (shape) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'q':
		return 8;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return encoding->rex & REX_W ? 8 : operand;
	case 't':
		if ((encoding->reg & 7) > 1)
			return 0;
		return encoding->opcode & 1 ? operand : 1;
	default:
		return 0;
	}
}

static char shape_of(const struct x86_encoding *encoding)
{
	if (encoding->map < 2)
		return shapes[encoding->map][encoding->opcode];
	return encoding->map == 3 ? 'B' : 'm';
}

bool x86_split(struct cursor code, struct x86_encoding *ret)
{
	size_t room = code.left < MAX_LENGTH ? code.left : MAX_LENGTH;

	code.left = room;
	*ret = (struct x86_encoding){ 0 };
	take_opcode(&code, ret);

	char shape = shape_of(ret);

	if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 't')
		take_modrm(&code, ret);
	ret->immediate = take_signed(&code, immediate_width(shape, ret));
	ret->length = room - code.left;
	return shape != 'x' && !code.failed;
}

/* ModRM, SIB and the displacement, from the first bytes of a word. */
static unsigned address_length(uint32_t word)
{
	unsigned mode = word >> 6 & 3;
	unsigned has_sib = (mode != 3) & ((word & 7) == 4);
	unsigned base = word >> 8 * has_sib & 7;

	return 1 + has_sib + (mode == 1) + 4 * ((mode == 2) | ((mode == 0) & (base == 5)));
}

/* It knows only the usual shapes, without a prefix but REX. Their lengths are computed without a
 * branch, since none could be predicted. */
size_t x86_skip_plain(struct cursor code)
{
	enum {
		KNOWN = 0x10,
		HAS_MODRM = 0x20,
		IMMEDIATE_MASK = 0xf
	};
	static const uint8_t parts['z' + 1] = {
		['.'] = KNOWN,
		['b'] = KNOWN | 1,
		['d'] = KNOWN | 4,
		['z'] = KNOWN | 4,
		['v'] = KNOWN | 4,
		['m'] = KNOWN | HAS_MODRM,
		['B'] = KNOWN | HAS_MODRM | 1,
		['Z'] = KNOWN | HAS_MODRM | 4,
	};
	size_t skipped = 0;

	while (skipped + MAX_LENGTH <= code.left) {
		uint64_t word;

		__builtin_memcpy(&word, code.at + skipped, sizeof(word));

		unsigned has_rex = (word & 0xf0) == 0x40;
		unsigned is_wide = (word & 0xf8) == (0x40 | REX_W);
		unsigned map = (uint8_t)(word >> 8 * has_rex) == 0x0f;
		uint32_t rest = (uint32_t)(word >> 8 * (has_rex + map));
		uint8_t shape = (uint8_t)shapes[map][(uint8_t)rest];
		unsigned part = parts[shape];
		bool is_call = (uint8_t)rest == 0xe8;
		bool is_lea_from_rip = (rest & 0xc7ff) == 0x058d;

		if (!part || is_call || is_lea_from_rip)
			break;
		skipped += has_rex + map + 1 + (part & IMMEDIATE_MASK) +
		           4 * (is_wide & (shape == 'v')) +
		           part / HAS_MODRM * address_length(rest >> 8);
	}
	return skipped;
}
