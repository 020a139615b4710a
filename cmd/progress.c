/* What a recording says of itself on stderr. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "cmd/targets.h"
#include "record/supervisor.h"

#define CLEAR_LINE "\r\033[K"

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
	if (!recording->command && isatty(STDERR_FILENO) && !getenv("NO_COLOR")) {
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
