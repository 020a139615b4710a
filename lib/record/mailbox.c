#include "record/mailbox.h"

void mailbox_post_note(struct mailbox *mailbox, const char *text)
{
	size_t size = strlen(text) + 1;

	if (size > MAILBOX_NOTE_BYTES - (mailbox->notes_len - mailbox->shown_len))
		return;
	for (size_t i = 0; i < size; i++)
		mailbox->notes[(mailbox->notes_len + i) % MAILBOX_NOTE_BYTES] = text[i];
	mailbox->notes_len += size;
}

void mailbox_post_progress(struct mailbox *mailbox, const struct recorder_progress *progress)
{
	mailbox->progress = *progress;
	mailbox->has_new_progress = true;
}

void mailbox_show(struct mailbox *mailbox, const struct recorder_options *options)
{
	auto_buffer struct buffer note = { 0 };

	while (mailbox->shown_len < mailbox->notes_len) {
		char next = mailbox->notes[mailbox->shown_len % MAILBOX_NOTE_BYTES];

		mailbox->shown_len++;
		buffer_put_byte(&note, (uint8_t)next);
		if (next)
			continue;
		options->show_note(buffer_text(&note));
		note.len = 0;
	}
	if (!mailbox->has_new_progress)
		return;
	mailbox->has_new_progress = false;
	options->show_progress(&mailbox->progress);
}
