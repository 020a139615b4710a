/* A bound is a date and time, a time of day, or a duration before now. A time of day lacks its
 * date: --since takes the latest such time that has passed, and --until the first one after
 * --since. */
#include "load/directory/window.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/decimal.h"
#include "base/number.h"
#include "store/last_span.h"
#include "view/summary.h"

#define SECONDS_PER_DAY 86400
#define FIRST_YEAR 1971
#define LAST_YEAR 2500
/* A sample that waited for its file's names is written after the time at which it was taken. */
#define FILE_SLACK_NS (30 * NS_PER_S)

struct instant {
	uint64_t ns;
	bool lacks_date; /* `ns` then counts from midnight */
};

/* Exactly two digits, up to `highest`. Anything else fails the cursor. */
static int take_pair(struct cursor *text, int highest)
{
	int tens = cur_u8(text);
	int ones = cur_u8(text);
	int value = (tens - '0') * 10 + ones - '0';

	if (!isdigit(tens) || !isdigit(ones) || value > highest)
		cur_fail(text);
	return value;
}

/* 2026-12-25 or 20261225, in seconds since the epoch. */
static bool take_date(struct cursor *text, int64_t *ret)
{
	struct cursor rest = *text;
	int year = take_pair(&rest, 99) * 100;

	year += take_pair(&rest, 99);
	cur_accept(&rest, "-");

	int month = take_pair(&rest, 12) - 1;

	cur_accept(&rest, "-");

	struct tm date = { .tm_year = year - 1900,
		           .tm_mon = month,
		           .tm_mday = take_pair(&rest, 31) };

	*ret = timegm(&date);
	/* timegm moves 30 February into March. */
	if (rest.failed || date.tm_mon != month || year < FIRST_YEAR || year > LAST_YEAR)
		return false;
	*text = rest;
	return true;
}

static bool digit_follows(struct cursor text)
{
	return isdigit(cur_u8(&text));
}

/* 03, 03:02 or 03:02:30, with or without the colons, in seconds. */
static int take_clock(struct cursor *text)
{
	int seconds = take_pair(text, 23) * 3600;

	for (int unit = 60; unit && (cur_accept(text, ":") || digit_follows(*text)); unit /= 60)
		seconds += take_pair(text, 59) * unit;
	return seconds;
}

static uint64_t take_fraction(struct cursor *text)
{
	uint64_t ns = 0;

	if (!cur_accept(text, ".") && !cur_accept(text, ","))
		return 0;
	for (uint64_t unit = NS_PER_S / 10; digit_follows(*text); unit /= 10)
		ns += (uint64_t)(cur_u8(text) - '0') * unit;
	return ns;
}

/* In seconds east of UTC. */
static int take_zone(struct cursor *text)
{
	cur_accept(text, " ");

	bool is_west = cur_accept(text, "-");

	if (is_west || cur_accept(text, "+"))
		return take_clock(text) * (is_west ? -1 : 1);
	if (!cur_accept(text, "Z"))
		cur_accept(text, "UTC");
	return 0;
}

/* Leaves in the cursor what follows the time. */
static bool take_instant(struct cursor *text, struct instant *ret)
{
	int64_t seconds;
	uint64_t fraction = 0;

	ret->lacks_date = !take_date(text, &seconds);
	if (ret->lacks_date)
		seconds = SECONDS_PER_DAY;
	if (ret->lacks_date || cur_accept(text, "T") || cur_accept(text, " ")) {
		seconds += take_clock(text);
		fraction = take_fraction(text);
		seconds -= take_zone(text);
	}
	if (ret->lacks_date)
		seconds %= SECONDS_PER_DAY;
	ret->ns = (uint64_t)seconds * NS_PER_S + fraction;
	return !text->failed;
}

static int parse_instant(const char *text, uint64_t now, struct instant *ret, struct error *err)
{
	uint64_t ago;

	if (!text)
		return 0;

	struct cursor rest = cur_of_text(text);
	bool is_instant = take_instant(&rest, ret) && !rest.left;

	/* Of bare numbers, 20261225 is a date, but 10 is ten seconds and no hour. */
	if ((!is_instant || ret->lacks_date) && parse_duration(text, &ago)) {
		*ret = (struct instant){ .ns = now - min_u64(ago, now) };
		return 0;
	}
	if (is_instant)
		return 0;
	return err_usage(err,
	                 "'%s' is not a time; write 03:02 or '2026-12-25 03:02:30' in UTC, "
	                 "2026-12-25T04:02+01:00, or 10m for ten minutes ago",
	                 text);
}

static uint64_t latest_until(uint64_t time_of_day, uint64_t limit)
{
	return limit - min_u64(limit, (limit + NS_PER_DAY - time_of_day) % NS_PER_DAY);
}

int window_parse(const char *since, const char *until, struct window *ret, struct error *err)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);
	struct instant begin = { 0 };
	struct instant end = { .ns = UINT64_MAX };

	if (parse_instant(since, now, &begin, err) < 0 || parse_instant(until, now, &end, err) < 0)
		return -1;
	if (begin.lacks_date)
		begin.ns = latest_until(begin.ns, end.lacks_date ? now : min_u64(now, end.ns));
	if (end.lacks_date)
		end.ns = latest_until(end.ns, since ? begin.ns + NS_PER_DAY - 1 : now);
	*ret = (struct window){ begin.ns, end.ns };
	if (begin.ns >= end.ns)
		return err_usage(err,
		                 "no time lies between --since and --until; give a later --until");
	return 0;
}

uint64_t window_start_in_name(const char *path)
{
	const char *dash = strrchr(path, '-');
	const char *name = dash ? dash + 1 : "";
	struct cursor stamp = cur_of_text(name);
	struct instant start;

	if (!take_instant(&stamp, &start) || start.lacks_date || !strstr(name, "Z.prof"))
		return 0;
	return start.ns;
}

bool window_excludes_file(struct window window, uint64_t start, const char *path,
                          const struct stat *st)
{
	uint64_t begin = window.begin - min_u64(window.begin, FILE_SLACK_NS);
	uint64_t modified = timespec_ns(st->st_mtim);

	if (!start || !S_ISREG(st->st_mode))
		return false;
	if (start >= begin)
		return start - FILE_SLACK_NS > window.end;
	/* An archive may have put any older time on the file, and a copy has a later one. */
	if (modified >= start && modified < begin)
		return true;

	uint64_t end = last_span_end_in_file(path, (uint64_t)st->st_size);

	return end >= start && end < begin;
}

static void put_bound(struct buffer *out, const char *word, uint64_t time)
{
	if (!time || time == UINT64_MAX)
		return;
	buffer_printf(out, " %s ", word);
	name_date(time, out);
}

int window_refuse_empty(struct window window, struct time_range held, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	put_bound(&text, "since", window.begin);
	put_bound(&text, "until", window.end);
	buffer_put_text(&text, "; the files hold ");
	summary_put_held_time(&text, held);
	return err_set(err, 0, "nothing was recorded%s%s", buffer_text(&text),
	               held.first < window.begin && window.end < held.last
	                       ? ", with a gap there"
	                       : ", so check the date and the zone");
}
