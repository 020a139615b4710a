#include "base/decimal.h"

bool decimal_take(struct cursor *cur, double *ret)
{
	double digits = 0;
	double divisor = 1;
	bool has_digit = false;
	bool has_point = false;

	for (; cur->left; cur_u8(cur)) {
		uint8_t next = cur_peek(cur);

		if (next == '.' && !has_point) {
			has_point = true;
			continue;
		}
		if (next < '0' || next > '9')
			break;
		has_digit = true;
		digits = digits * 10 + (next - '0');
		if (has_point)
			divisor *= 10;
	}
	*ret = digits / divisor;
	return has_digit && __builtin_isfinite(*ret);
}

bool decimal_parse(const char *text, double *ret)
{
	struct cursor cur = cur_of_text(text);

	return decimal_take(&cur, ret) && !cur.left;
}
