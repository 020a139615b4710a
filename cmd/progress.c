/* What a recording or a download says of itself on stderr. */
#include "cmd/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/number.h"
#include "cmd/targets.h"
#include "record/supervisor.h"

#define CLEAR_LINE "\r\033[K"
#define REDRAW_NS (100 * NS_PER_MS)
/* A line that wraps could not be cleared. */
#define SHOWN_NAME_BYTES 32

bool progress_is_wanted(void)
{
	return isatty(STDERR_FILENO) && !getenv("NO_COLOR");
}

void progress_show_download(const char *path, uint64_t received, uint64_t length)
{
	static uint64_t drawn_ns;
	auto_buffer struct buffer line = { 0 };

	if (received && path && monotonic_ns() - drawn_ns < REDRAW_NS)
		return;
	drawn_ns = received ? monotonic_ns() : 0;
	if (path) {
		auto_free char *name = xstrndup(base_name(path), SHOWN_NAME_BYTES);

		buffer_put_text(&line, "debuginfod: ");
		escape_for_terminal(&line, name);
		buffer_printf(&line, ", %.1f", (double)received / MIB);
		if (length)
			buffer_printf(&line, " of %.1f", (double)length / MIB);
		buffer_put_text(&line, " MiB");
	}
	fprintf(stderr, CLEAR_LINE "%s", buffer_text(&line));
}

static void put_progress(struct buffer *line, const struct recorder_progress *progress)
{
	buffer_printf(line, "%" PRIu64 " %s in %.1f s, ", progress->samples,
	              progress->are_branches ? "branches" : "samples",
	              (double)progress->elapsed_ns / NS_PER_S);
	if (progress->lost)
		buffer_printf(line, "%" PRIu64 " lost, ", progress->lost);
	buffer_printf(line, "%.1f KiB", (double)progress->bytes / KIB);
}

static void show_progress(const struct recorder_progress *progress)
{
	auto_buffer struct buffer line = { 0 };

	put_progress(&line, progress);
	fprintf(stderr, CLEAR_LINE "recording: %s; Ctrl-C stops", buffer_text(&line));
}

static void show_note_over_progress(const char *text)
{
	fputs(CLEAR_LINE, stderr);
	show_note(text);
}

static void show_result(const char *path, const struct recorder_progress *progress)
{
	auto_buffer struct buffer line = { 0 };

	put_progress(&line, progress);
	if (strcmp(path, "-") == 0)
		buffer_put_text(&line, "; read them with: prof report -");
	else
		buffer_printf(&line,
		              strpbrk(path, " \t\"$&;|<>()*?") ? "; next: prof report '%s'"
		                                               : "; next: prof report %s",
		              path);
	show_note(buffer_text(&line));
}

int plan_record(struct plan *plan, struct error *err)
{
	struct recorder_options *recording = &plan->recording;
	struct recorder_progress result;

	/* A COMMAND writes to the same terminal, and a line of progress would garble its output. */
	if (!recording->command && progress_is_wanted()) {
		recording->show_progress = show_progress;
		recording->show_note = show_note_over_progress;
	}

	int status = supervisor_record(recording, &result, err);

	if (recording->show_progress)
		fputs(CLEAR_LINE, stderr);
	if (status >= 0)
		show_result(recording->to.path, &result);
	return status;
}
