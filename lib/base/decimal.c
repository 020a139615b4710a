#include "base/decimal.h"

#include "base/clock.h"
#include "base/number.h"

/* About 146 years, so that adding a duration to a time cannot overflow. */
#define DURATION_MAX_NS (UINT64_MAX / 4)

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

bool parse_duration(const char *text, uint64_t *ret_ns)
{
	static const struct {
		const char *suffix;
		uint64_t ns;
	} units[] = {
		{ "", NS_PER_S },  { "us", NS_PER_US },    { "ms", NS_PER_MS },
		{ "s", NS_PER_S }, { "m", NS_PER_MINUTE }, { "h", NS_PER_HOUR },
	};
	struct cursor cur = cur_of_text(text);
	double amount;

	if (!decimal_take(&cur, &amount))
		return false;
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		double rounded = amount * (double)units[i].ns + 0.5;

		if (cur_equals(cur, units[i].suffix) && rounded < (double)DURATION_MAX_NS) {
			*ret_ns = (uint64_t)rounded;
			return true;
		}
	}
	return false;
}
