#include "load/input_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "foreign/foreign.h"
#include "load/directory/read_ahead.h"
#include "load/import.h"
#include "store/chunk.h"
#include "store/reader.h"
#include "view/summary.h"

#define MAX_DIRECTORY_NAMES 1000000

static int end_part(void *overlap, const char *name, struct error *err)
{
	return overlap_end_part(overlap, name, err);
}

/* Formats are told from their first bytes. prof's own reader also words the refusal of the rest. */
static int read_format(struct stream *stream, const char *name, const struct reading *reading,
                       struct error *err)
{
	if (perf_data_starts(stream))
		return import_perf_data(stream, name, &reading->places, reading->profile, err);

	foreign_reader read_foreign = foreign_reader_for(stream);

	if (read_foreign)
		return read_foreign(stream, name, reading->profile, err);
	return store_read_stream(stream, name,
	                         (struct recording_hook){ end_part, reading->overlap },
	                         reading->profile, err);
}

static int read_by_content(struct stream *stream, const char *name, const struct reading *reading,
                           struct error *err)
{
	if (read_format(stream, name, reading, err) < 0)
		return -1;
	return overlap_end_part(reading->overlap, name, err);
}

static int read_fd(int fd, const char *name, struct reading *reading, struct error *err)
{
	stream_reuse(&reading->stream, fd);
	return read_by_content(&reading->stream, name, reading, err);
}

static int read_stdin(struct reading *reading, struct error *err)
{
	if (isatty(STDIN_FILENO))
		return err_usage(err, "stdin is a terminal; pipe a recording in, or name a file");
	return read_fd(STDIN_FILENO, "stdin", reading, err);
}

static int refuse_file(const char *path, struct error *err)
{
	err_set(err, errno, "cannot open %s", path);
	if (err->errnum == EACCES)
		return err_fix(err, "run as the user who recorded it, or chown it");
	return err_fix(err, "name a recording, or make one with: prof -a -d 5");
}

static bool starts_recording(struct stream *stream)
{
	return store_is_recording(stream_peek(stream, CHUNK_MAGIC_SIZE)) ||
	       perf_data_starts(stream);
}

static void remember(struct skipped_file *file, const char *path, uint64_t start)
{
	free(file->path);
	*file = (struct skipped_file){ xstrdup(path), start };
}

static bool skips(struct reading *reading, const char *path, const struct stat *st)
{
	uint64_t start = window_start_in_name(path);

	if (!window_excludes_file(reading->window, start, path, st))
		return false;
	if (!reading->earliest.path || start < reading->earliest.start)
		remember(&reading->earliest, path, start);
	if (start >= reading->latest.start)
		remember(&reading->latest, path, start);
	return true;
}

/* Returns 1 for a recording, and 0 for anything else, or if rotation has deleted it by now. */
static int read_entry(const char *path, struct reading *reading, struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	if (fd < 0 && errno != ENOENT && cur_ends_with(cur_of_text(path), ".prof"))
		return refuse_file(path, err);
	if (fd < 0)
		return 0;
	stream_reuse(&reading->stream, fd);
	if (!starts_recording(&reading->stream))
		return 0;
	return read_by_content(&reading->stream, path, reading, err) < 0 ? -1 : 1;
}

/* Returns whether any was a recording. */
static int read_entries(const name_list *paths, struct reading *reading, struct error *err)
{
	struct read_ahead ahead = { 0 };
	int found = 0;

	for (size_t i = 0; i < paths->len && found >= 0; i++) {
		struct cursor inflated = read_ahead_take(&ahead);
		struct stream stream = stream_of_bytes(inflated);

		if (i + 1 < paths->len && cur_ends_with(cur_of_text(paths->items[i + 1]), ".prof"))
			read_ahead_start(&ahead, paths->items[i + 1]);
		if (inflated.left)
			found = read_by_content(&stream, paths->items[i], reading, err) < 0 ? -1
			                                                                    : 1;
		else
			found |= read_entry(paths->items[i], reading, err);
	}
	read_ahead_deinit(&ahead);
	return found;
}

/* Lists the files that may have samples of the window. Returns whether it skipped a recording. */
static bool choose_entries(const char *directory, const name_list *names, struct reading *reading,
                           name_list *ret)
{
	const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
	bool has_skipped = false;

	vec_each(name, names) {
		auto_free char *path = xasprintf("%s%s%s", directory, slash, *name);
		struct stat st;
		bool is_known = stat(path, &st) == 0;

		if (**name == '.' || cur_ends_with(cur_of_text(*name), ".old") ||
		    (is_known && !S_ISREG(st.st_mode)))
			continue;
		if (is_known && skips(reading, path, &st))
			has_skipped = true;
		else
			vec_push(ret, xstrdup(path));
	}
	return has_skipped;
}

static int read_directory(const char *path, struct reading *reading, struct error *err)
{
	auto_names name_list names = { 0 };
	auto_names name_list paths = { 0 };

	if (list_directory_at(AT_FDCWD, path, MAX_DIRECTORY_NAMES, &names) < 0) {
		if (errno != EFBIG)
			return refuse_file(path, err);
		return err_set(err, 0, "%s holds more than %d files; name the ones to read", path,
		               MAX_DIRECTORY_NAMES);
	}
	reading->has_directory = true;
	name_list_sort(&names);

	bool has_skipped = choose_entries(path, &names, reading, &paths);
	int found = read_entries(&paths, reading, err);

	if (found || has_skipped)
		return found < 0 ? -1 : 0;
	return err_set(err, 0, "%s holds no recording; name the directory that --rotate writes to",
	               path);
}

static int read_recording(const char *path, struct reading *reading, struct error *err)
{
	if (strcmp(path, "-") == 0)
		return read_stdin(reading, err);

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return refuse_file(path, err);
	if (S_ISDIR(st.st_mode))
		return read_directory(path, reading, err);
	if (skips(reading, path, &st))
		return 0;
	return read_fd(fd, path, reading, err);
}

int input_files_read(const word_list *paths, struct reading *reading, struct error *err)
{
	vec_each(path, paths) {
		if (read_recording(*path, reading, err) < 0)
			return -1;
	}
	return 0;
}

/* Its name has its start, even if it can no longer be read. */
static void widen_by_file(struct time_range *held, const struct skipped_file *file)
{
	struct profile profile;
	struct error ignored;

	if (!file->path)
		return;

	auto_close int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	profile_init(&profile);
	store_read(fd, file->path, &profile, &ignored);
	held->first = held->last ? min_u64(held->first, file->start) : file->start;
	held->last = max_u64(held->last, max_u64(file->start, summary_held_time(&profile).last));
	profile_deinit(&profile);
}

struct time_range input_files_held_time(const struct reading *reading, struct time_range read)
{
	widen_by_file(&read, &reading->earliest);
	widen_by_file(&read, &reading->latest);
	return read;
}

void reading_deinit(struct reading *reading)
{
	debug_places_deinit(&reading->places);
	stream_deinit(&reading->stream);
	free(reading->earliest.path);
	free(reading->latest.path);
}

static bool holds_rotated_file(const char *path)
{
	auto_names name_list names = { 0 };

	list_directory_at(AT_FDCWD, path, MAX_DIRECTORY_NAMES, &names);
	vec_each(name, &names) {
		if (cur_ends_with(cur_of_text(*name), ".prof"))
			return true;
	}
	return false;
}

bool input_file_is_recording(const char *path)
{
	struct stat st;

	if (stat(path, &st) < 0)
		return false;
	if (!S_ISREG(st.st_mode))
		return S_ISFIFO(st.st_mode) || holds_rotated_file(path);

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stream stream = { .fd = fd };
	bool is_recording = starts_recording(&stream) || foreign_has_addresses(&stream);

	stream_deinit(&stream);
	return is_recording;
}
